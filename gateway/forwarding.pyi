from collections.abc import Callable

def client_of(peer: bytes, claimed: bytes | None, trusts: Callable[[bytes], bool]) -> bytes:
    """Nothing for an untrusted proxy: a rule for its address would cover all who can reach it."""

def client_behind(claimed: bytes, trusts: Callable[[bytes], bool]) -> bytes:
    """The last hop that is no trusted proxy: all before it are that hop's own word."""

def says_https(claimed: bytes) -> bool: ...
def carried_on(claimed: bytes, peer: bytes, scheme: bytes, authority: bytes) -> bytes:
    """A trusted proxy's forwarding lines, with itself added and what it left out filled in."""
