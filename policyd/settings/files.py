"""Reading the configuration file and the env files that it names."""

import errno
import io
import re
import tomllib
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream

from policyd.settings.problems import BadSettings, Problem
from policyd.settings.wording import tilde_hint
from protocols.pasted import CURLY_QUOTES, is_in_curly_quotes, slip_in, trimmed

_MAX_PROBLEMS = 20
_NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"
_TOML_SLIPS = {
    r"^Cannot overwrite": "the key is given twice",
    r"^Invalid initial.*\n.*,\s*}": "remove the comma before }",
    r"^(Invalid initial|Unclosed inline).*\n[^}]*\{[^}]*$": "keep all of { ... } on one line",
    r"^Invalid value.*\n.*= *(?i:true|false|yes|no|on|off)\b": "write true or false, in lower case",
    r"^(Invalid value|Expected newline).*\n.*=": 'text needs quotes, as does a time such as "5m"',
}
"""By tomllib's words and, below them, the line."""
_VARIABLE_NAME = rf"""(?!\$)[^="'{CURLY_QUOTES}]+(?<![+:?])"""
"""Not another language's `$env:NAME=`, `"NAME"=` or `NAME+=`."""


def read_text(path: Path) -> str:
    """Raises OSError, or BadSettings for what is not UTF-8."""
    if path.is_fifo() or path.is_char_device():  # Reading one might never end.
        raise OSError(errno.EINVAL, "Not a regular file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem(str(path), line, "", _NOT_UTF8)
        raise BadSettings([problem]) from None


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    line = None
    try:
        text = read_text(path)
        return text, tomllib.loads(text)
    except OSError as error:
        message = f"cannot be read: {error.strerror}{tilde_hint(path)}"
    except RecursionError:
        message = "not valid TOML: nested too deeply"
    except ValueError as error:
        line, message = _why_no_toml(text, str(error))
    raise BadSettings([Problem(str(path), line, "", message)])


def _why_no_toml(text: str, error: str) -> tuple[int, str]:
    # Before Python 3.14, only the text of tomllib's error tells the line.
    place = re.search(r" \(at line (\d+), (column \d+)\)$", error)
    line = int(place[1]) if place else text.rstrip().count("\n") + 1
    written = text.split("\n")[line - 1][:1000]
    if "\0" in written:
        return line, _NOT_UTF8
    cause = error.replace(place[0], f" ({place[2]})") if place else error
    mends = (mend for slip, mend in _TOML_SLIPS.items() if re.search(slip, f"{error}\n{written}"))
    mend = slip_in(written) or next(mends, "")
    return line, f"not valid TOML: {cause}; {mend}".removesuffix("; ")


def read_env(path: Path) -> dict[str, str]:
    """Raises OSError or BadSettings. `dotenv_values` would only log a bad line, and go on."""
    # Files that were joined have a BOM at each seam.
    text = read_text(path).replace("\n\ufeff", "\n")
    variables, problems = dict[str, str](), []
    for name, value, (written, line), failed in parse_stream(io.StringIO(text)):
        if name is None and not failed:
            continue
        try:
            variables |= _variable(trimmed(name or ""), value, written)
        except ValueError as error:
            # The parser counts from the blank lines before the entry.
            line += written.removesuffix(written.lstrip()).count("\n")
            problems.append(Problem(str(path), line, "", str(error)))
    if problems:
        raise BadSettings(problems[:_MAX_PROBLEMS])
    return variables


def _variable(name: str, value: str | None, written: str) -> dict[str, str]:
    """No refusal shows the line, which may hold a secret."""
    if "\0" in written:
        raise ValueError(_NOT_UTF8)
    if value is None or not re.fullmatch(_VARIABLE_NAME, name):
        mend = slip_in(written) or "allowed NAME=value, with any quote closed"
        raise ValueError(f"cannot be parsed; {mend}")
    if is_in_curly_quotes(value) and not re.match(r"""[^=]*=\s*["']""", written):
        raise ValueError("has curly quotes; type straight ones, or put those around them")
    return {name: value}
