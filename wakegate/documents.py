"""Reads the small files that commands are given."""

import json
from collections import Counter
from pathlib import Path

from protocols.pasted import slip_in
from wakegate.failures import BadFile

MAX_BYTES = 65536
STDIN = "-"
_NOT_UTF8 = "not UTF-8 text (UTF-16, perhaps); save it as UTF-8"


def label(file: str) -> str:
    return "standard input" if file == STDIN else file


def read_text(file: str, max_bytes: int = MAX_BYTES) -> str:
    try:
        with open(0, "rb", closefd=False) if file == STDIN else Path(file).open("rb") as stream:
            data = stream.read(max_bytes + 1)
    except OSError as error:
        raise BadFile(f"{label(file)}: cannot be read: {error.strerror}") from None
    if len(data) > max_bytes:
        raise BadFile(f"{label(file)}: is longer than {max_bytes // 1024} KiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadFile(f"{label(file)}: {_NOT_UTF8}") from None
    if "\0" in text:
        raise BadFile(f"{label(file)}: {_NOT_UTF8}")
    if not text.strip():
        raise BadFile(f"{label(file)}: is empty")
    return text


def read_json(file: str) -> bytes:
    """As it was written, once it is known to mean one thing."""

    def no_key_twice(pairs: list[tuple[str, object]]) -> None:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise BadFile(f"{label(file)}: {key}: is given twice")

    text = read_text(file)
    try:
        json.loads(text, object_pairs_hook=no_key_twice, parse_int=str)
    except json.JSONDecodeError as error:
        raise BadFile(f"{label(file)}:{error.lineno}: {_why_no_json(error)}") from None
    except RecursionError:
        raise BadFile(f"{label(file)}: is nested too deeply") from None
    return text.encode()


def _why_no_json(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    mend = slip_in(error.doc.split("\n")[error.lineno - 1])
    if before.endswith(",") and after.startswith(("}", "]")):
        mend = f"remove the comma before {after[0]}"
    return f"not valid JSON: {error.msg} (column {error.colno}); {mend}".removesuffix("; ")
