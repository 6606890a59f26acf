"""What all the tables of the file have in common."""

from collections.abc import Set
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr


class Table(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        strict=True,
        extra="forbid",
        validate_default=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    def as_table(self, keys: Set[str] | None = None) -> dict[str, Any]:
        """What is set, as a file would have it."""
        only = None if keys is None else self.model_fields_set & keys
        return self.model_dump(mode="json", include=only, exclude_unset=True, exclude_none=True)


class Startable(Table):
    """A table that copies are started from. It stays in force even when they cannot be."""

    _fault: str | None = PrivateAttr(default=None)

    @property
    def fault(self) -> str | None:
        """Why no copy may be started, as a clause. Its `env` and fingerprint are then not known."""
        return self._fault

    def failing(self, fault: str) -> Self:
        failing = self.model_copy()
        failing._fault = fault
        return failing
