"""Prometheus's text format, a piece at a time, so that what has not changed can be kept."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from protocols.preview_names import is_preview, project_of

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Family(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str

    @property
    def head(self) -> str:
        return f"# HELP {self.name} {self.help}\n# TYPE {self.name} {self.kind}\n"

    def line(self, value: float, *labels: str, suffix: str = "") -> str:
        """`labels` are from `label`."""
        braces = f"{{{','.join(labels)}}}" if labels else ""
        return f"{self.name}{suffix}{braces} {value}\n"

    def alone(self, value: float) -> str:
        return self.head + self.line(value)

    def by(self, name: str, values: Mapping[str, float]) -> str:
        own = self.name
        lines = [f"{own}{{{label(name, key)}}} {value}\n" for key, value in values.items()]
        return self.head + "".join(lines)


def label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'


def folded(service: str) -> str:
    """Previews come and go by the thousand, so those of a project share their series."""
    return f"{project_of(service)}.*" if is_preview(service) else service
