from collections.abc import Iterable

def packed_address(host: bytes) -> bytes | None:
    """4 bytes for IPv4, mapped or not, and 16 for IPv6, whose zone is dropped."""

class Networks:
    def __init__(self, networks: Iterable[str]) -> None: ...
    def cover(self, host: bytes) -> bool:
        """What is no address is in none."""
