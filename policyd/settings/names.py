"""The names of services, and of what systemd and the engines keep, checked for their form."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from policyd.settings.network import OneOrMore, listed
from policyd.settings.values import Word, matching
from protocols.pasted import trimmed

_LONGEST = 255
_OBJECT = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
_UNIT_STEM = r"[A-Za-z0-9:_.\\-]+(@[A-Za-z0-9:_.@\\-]*)?"
_OTHER_UNITS = r".*\.(socket|target|timer|path|mount|automount|swap|slice|scope|device)"
_REGISTRY = r"(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = rf"(?:{_REGISTRY}/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@\w+:[0-9a-f]{{32,}})?"
_VOLUME_FORMS = '"data:/var/lib/data", or "./site:/srv:ro" for a folder that is only read'


def _fits(pattern: str, text: str) -> bool:
    return len(text) <= _LONGEST and bool(re.fullmatch(pattern, text, re.ASCII))


def _shaped(pattern: str, allowed: str) -> AfterValidator:
    return matching(rf"(?=.{{0,{_LONGEST}}}\Z)(?:{pattern})", allowed)


def _unit(text: str) -> str:
    if _fits(rf"{_UNIT_STEM}\.service", text):
        return text
    if _fits(_UNIT_STEM, text) and not _fits(_OTHER_UNITS, text):
        return f"{text}.service"
    raise ValueError('allowed a service unit such as "blog.service", or a template "blog@.service"')


def volume(text: str, info: ValidationInfo) -> str:
    """A path is made absolute, which is how the engine tells it from a volume's name."""
    if not (found := re.fullmatch(r"([^:]+):(/[^:]*)(?::rw|(:ro))?", text)):
        raise ValueError(f"allowed a source and a full path inside, such as {_VOLUME_FORMS}")
    source, target = trimmed(found[1]), os.path.normpath("/" + trimmed(found[2]).lstrip("/"))
    if source.startswith("~"):
        raise ValueError("~ is not expanded, so give the full path")
    if "/" in source or source.startswith("."):
        source = os.path.normpath(Path(info.context or Path.cwd(), source))
        if ":" in source:
            raise ValueError(f'allowed a source with no ":" in its full path, unlike {source}')
    elif not _fits(_OBJECT, source):
        raise ValueError('allowed a volume named with letters, digits, "_", "." and "-", or a path')
    if target == "/":
        raise ValueError('allowed any path inside but "/"')
    return f"{source}:{target}{found[3] or ''}"


def _only_names(value: object) -> object:
    if not all(isinstance(name, str) for name in listed(value)):
        raise ValueError('allowed a list of service names, such as ["db"]')
    return value


ServiceNames = Annotated[OneOrMore[Word], BeforeValidator(_only_names)]
UnitName = Annotated[Word, AfterValidator(_unit)]
EngineName = Annotated[
    Word, _shaped(_OBJECT, 'a name of letters, digits, "_", "." and "-", such as "blog-db"')
]
ImageName = Annotated[
    Word, _shaped(_IMAGE, 'a name in lower case, with any tag or digest, such as "team/blog:3"')
]
Volume = Annotated[Word, AfterValidator(volume)]
Gpu = Annotated[
    Word,
    _shaped(r"all|[0-9]+(:[0-9]+)?|(GPU|MIG)-[\w/-]+", '"all", an index such as "0", or a UUID'),
]
