from typing import Generic, TypeVar

_Item = TypeVar("_Item")

class HostTable(Generic[_Item]):
    def get(self, host: bytes) -> tuple[_Item, ...]:
        """Empty for a host that is not there."""
    def put(self, host: bytes, value: tuple[_Item, ...]) -> None:
        """An empty one removes the host."""
