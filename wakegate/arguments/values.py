"""What a flag's value may be. Each is a `type` for argparse."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from protocols.address import Address
from protocols.preview_names import why_no_name


def filled(text: str) -> str:
    if not text:  # Most likely an unset variable.
        raise ArgumentTypeError("it is empty")
    return text


def path(text: str) -> Path:
    if not text:  # Most likely an unset variable, which must not come to mean "here".
        raise ArgumentTypeError("the path is empty")
    return Path(text)


def whole(text: str) -> int:
    """policyd knows the bounds."""
    if not _is_number(text):
        raise ArgumentTypeError(f"found {text!r}; allowed a whole number, with no unit")
    return int(text)


def whole_or_none(text: str) -> int | None:
    return None if text.lower() == "none" else whole(text)


def between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not _is_number(text) or not low <= int(text) <= high:
            raise ArgumentTypeError(f"found {text!r}; allowed {low} to {high}")
        return int(text)

    return number


def service_name(text: str) -> str:
    if not text or "/" in text:
        raise ArgumentTypeError(f"{text!r} cannot be the name of a service")
    return text


def preview_name(text: str) -> str:
    if reason := why_no_name(text):
        raise ArgumentTypeError(f"found {text!r}; {reason}")
    return text


def address(text: str) -> Address:
    name = r"(?:[\w-]{1,63}\.)*[\w-]{1,63}"
    match = re.fullmatch(
        rf"(?:\[([0-9a-fA-F:.]{{2,45}})\]|({name})):([0-9]{{1,5}})", text, re.ASCII
    )
    if not match or not 0 < int(match[3]) < 2**16:
        raise ArgumentTypeError("allowed a host and a port, such as policyd.example.com:7443")
    return Address(match[1] or match[2], int(match[3]))


def moment(text: str) -> str:
    from datetime import UTC, datetime  # Every other verb would wait for it.

    is_month = len(text) == len("2027-01") and text[-2:].isdecimal()
    try:
        when = datetime.fromisoformat(f"{text}-01" if is_month else text)
    except ValueError:
        forms = "such as 2027-01, 2027-01-31 or 2027-01-31T14:00"
        raise ArgumentTypeError(f"found {text!r}; allowed a time {forms}") from None
    return when.replace(tzinfo=when.tzinfo or UTC).isoformat()


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 20
