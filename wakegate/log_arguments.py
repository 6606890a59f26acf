"""The flag that the daemons share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A worker reads the names below, and has no other use for argparse.
    from argparse import ArgumentParser

FORMATS = ("text", "json")
FORMAT_VARIABLE = "WAKEGATE_LOG_FORMAT"


def log(parser: "ArgumentParser") -> None:
    text = f"json is one object a line (default: ${FORMAT_VARIABLE}, or text)"
    parser.add_argument("--log-format", choices=FORMATS, help=text)
