"""What a peer's configuration is made from."""

from dataclasses import dataclass
from pathlib import Path

from bench.works import Work


@dataclass(frozen=True)
class Site:
    work: Work
    folder: Path
    port: int
    app_port: int

    @property
    def most_connections(self) -> int:
        """With plenty to spare: a proxy near its limit closes idle connections."""
        return self.work.traffic.connections + 1500

    def file(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return str(self.folder / name)
