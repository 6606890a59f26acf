"""Plain values. A refusal is a ValueError whose text can follow "found X; "."""

import math
import os
import re
import signal
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
)

from protocols.pasted import is_in_curly_quotes, trimmed

DAY = 86400
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": DAY}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_TERM = rf"({_NUMBER})\s*(ms|s|m|h|d)\s*"


def _seconds(value: object) -> float:
    total = math.nan
    if isinstance(value, str):
        text = trimmed(value).lower()
        if re.fullmatch(_NUMBER, text):
            total = float(text)
        elif re.fullmatch(f"(?:{_TERM})+", text):
            total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text))
    elif type(value) in (int, float):
        # By way of text, an integer too large for a float is infinite and no OverflowError.
        total = float(str(value))
    if not math.isfinite(total):
        raise ValueError('allowed a number of seconds, or text such as "90s", "10m" or "1h30m"')
    return total


Duration = Annotated[
    float, BeforeValidator(_seconds), WithJsonSchema({"type": ["number", "string"]})
]


def lasting(low: float, high: float) -> AfterValidator:
    def check(value: float) -> float:
        if not low <= value <= high:
            raise ValueError(f"allowed {low:.10g} to {high:.10g} seconds")
        return value

    return AfterValidator(check)


def whole(low: int, high: int) -> PlainValidator:
    span = f"a whole number, {low} to {high}"

    def check(value: object) -> int:
        if type(value) is not int or not low <= value <= high:
            is_quoted = isinstance(value, str) and value.strip().isdecimal()
            raise ValueError(f"allowed {span}" + ", without quotes" * is_quoted)
        return value

    return PlainValidator(check, json_schema_input_type=Annotated[int, Field(ge=low, le=high)])


Port = Annotated[int, whole(1, 65535)]


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("allowed text with no NUL character")
    return text


def _filled(text: str) -> str:
    if not text:
        raise ValueError("allowed text that is not empty")
    if is_in_curly_quotes(text):
        raise ValueError("remove the curly quotes")
    return text


Text = Annotated[str, AfterValidator(_no_nul)]
"""Passed on exactly as it is written."""
Trimmed = Annotated[Text, AfterValidator(trimmed)]
"""Looked up or compared, so that a stray space would quietly make it another."""
Word = Annotated[Trimmed, AfterValidator(_filled)]


def matching(pattern: str, allowed: str) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(pattern, revealed(value), re.ASCII):
            raise ValueError(f"allowed {allowed}")
        return value

    return AfterValidator(check)


def revealed(value: str | SecretStr) -> str:
    return value if isinstance(value, str) else value.get_secret_value()


def _arguments(value: object) -> tuple[object, ...]:
    if not isinstance(value, list | tuple) or not value or value[0] == "":
        raise ValueError(
            'allowed a list of the program and its arguments, such as ["python3", "app.py"],'
            ' or ["sh", "-c", "..."] for a shell'
        )
    return tuple(value)


def _argument(word: str) -> str:
    if word in ("$PORT", "${PORT}"):
        raise ValueError('there is no shell to expand it; write "{port}"')
    if word != "{port}" and re.fullmatch(r"\{ *port *}", word, re.IGNORECASE):
        raise ValueError('it would be passed on as it is; write "{port}"')
    return word


Command = Annotated[
    tuple[Annotated[Text, AfterValidator(_argument)], ...], BeforeValidator(_arguments)
]


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[^=\0\s]+", name) or name != trimmed(name):
        raise ValueError('allowed a variable whose name has no space or "="')
    return name


def _variable_value(value: object) -> str:
    if isinstance(value, int):
        return str(value).lower()
    if not isinstance(value, str):
        raise ValueError("allowed text in quotes, a whole number, true or false")
    return _no_nul(value)


VariableName = Annotated[str, AfterValidator(_variable_name)]
VariableValue = Annotated[
    str, PlainValidator(_variable_value, json_schema_input_type=str | int | bool)
]
Environment = dict[VariableName, VariableValue]


def _signal(value: object) -> signal.Signals:
    if isinstance(value, signal.Signals):
        return value
    try:
        return signal.Signals["SIG" + str(value).upper().removeprefix("SIG")]
    except KeyError:
        raise ValueError('allowed the name of a signal, such as "TERM", "INT" or "QUIT"') from None


Signal = Annotated[
    signal.Signals,
    PlainValidator(_signal, json_schema_input_type=str),
    PlainSerializer(lambda stop: stop.name),
]


def _absolute(value: object, info: ValidationInfo) -> Path:
    """The context of a validation is the folder of the file."""
    if not isinstance(value, str | Path) or value == "":
        raise ValueError("allowed a path in quotes")
    # Links are kept, so that each start follows one such as /srv/app/current afresh.
    return Path(os.path.normpath(Path(info.context or Path.cwd(), _no_nul(str(value)))))


Place = Annotated[Path, PlainValidator(_absolute, json_schema_input_type=str), PlainSerializer(str)]


def _switch_or_place(value: object, info: ValidationInfo) -> bool | str:
    if isinstance(value, bool):
        return value
    # Each of these words would silently make a file of that name.
    words = ("", "-", "true", "false", "on", "off", "stdout", "stderr")
    if not isinstance(value, str) or (value := trimmed(value)).lower() in words:
        raise ValueError("allowed true or false with no quotes, or a file's path in quotes")
    if value.startswith("~"):
        raise ValueError("~ is not expanded, so give the full path")
    return str(_absolute(value, info))


SwitchOrPlace = Annotated[
    bool | str, PlainValidator(_switch_or_place, json_schema_input_type=bool | str)
]
