"""Reads a manifest. JSON is read as the YAML that it is, so that both get line numbers.

Only the keys below are looked at, and nothing is built from tags. So an alias is never expanded.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

import yaml

from protocols.pasted import slip_in
from wakegate import documents
from wakegate.client import Document
from wakegate.failures import BadFile

SCALING = "scaling."
KEYS = {
    "name": "name",
    "memoryMB": "memory_mb",
    "cpuMillicores": "cpu_millicores",
    "scaling.copies": "copies",
    "scaling.enabled": "enabled",
    "scaling.vertical": "vertical",
    "scaling.horizontal": "horizontal",
    "scaling.minCopies": "min_copies",
    "scaling.maxCopies": "max_copies",
    "scaling.maxMemoryMB": "max_memory_mb",
    "scaling.maxCpuMillicores": "max_cpu_millicores",
    "scaling.stateless": "stateless",
    "scaling.singletonSchedules": "singleton_schedules",
    "scaling.concurrentWorkers": "concurrent_workers",
    "scaling.acknowledgedJobs": "acknowledged_jobs",
}
"""With the API's name for each."""

_SPELLINGS = {name: key for key, name in KEYS.items()}
_LIMITS = {"memory_mb", "cpu_millicores", "max_copies", "max_memory_mb", "max_cpu_millicores"}
_NUMBERS = _LIMITS | {"copies", "min_copies"}
_NULL = "tag:yaml.org,2002:null"
_LONGEST_VALUE = 80


class Manifest:
    """Raises BadFile, with every problem."""

    def __init__(self, file: str) -> None:
        self.values: Document = {}
        """By the API's names."""
        self._label = documents.label(file)
        self._lines: dict[str, int] = {}
        if problems := list(self._read_table(self._parse(documents.read_text(file)), "")):
            raise BadFile("\n".join(problems))

    def refusal(self, faults: Iterable[tuple[str, str]]) -> BadFile:
        """Puts the API's fields and sentences into the manifest's words."""

        def respelt(word: re.Match[str]) -> str:
            return _SPELLINGS.get(word[0], word[0]).removeprefix(SCALING)

        lines = []
        for field, message in faults:
            text = re.sub(r"(?<![\w.])\w+", respelt, message)
            if key := _SPELLINGS.get(re.sub(r"^(policy|safety|scaling)\.", "", field)):
                lines.append(self._problem(self._lines.get(key), key, text))
            else:
                elsewhere = f"{field.removeprefix('policy.')} (not a key of a manifest)"
                lines.append(self._problem(None, elsewhere, text))
        return BadFile("\n".join(lines))

    def _parse(self, text: str) -> yaml.Node:
        text = text.replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
        # JSON may be indented with tabs, and YAML may not. PyYAML trips on harmless ones too.
        is_json = text.lstrip().startswith("{")
        text = re.sub(r"\t" if is_json else r"(?<=\S)[ \t]+", " ", text)
        try:
            every = yaml.compose_all(text, yaml.SafeLoader)
            roots: list[yaml.Node] = [root for root in every if root.tag != _NULL]
        except yaml.MarkedYAMLError as error:
            assert error.problem_mark
            cause = ", ".join(filter(None, (error.context, error.problem)))
            if text[error.problem_mark.index :].startswith("\t"):
                cause = "found a tab; use spaces"
            line = error.problem_mark.line + 1
            # A // comment is read as the start of a key, so a later line is refused for it.
            lines = text.split("\n")[:line]
            suspects = lines[-1:] + [each for each in lines if each.lstrip().startswith("/")]
            mends = filter(None, map(slip_in, suspects))
            message = f"not valid YAML or JSON: {cause}; {next(mends, '')}".removesuffix("; ")
        except yaml.reader.ReaderError as error:
            line, message = text.count("\n", 0, error.position) + 1, "has a control character"
        except RecursionError:
            line, message = None, "is nested too deeply"
        except (ValueError, OverflowError):
            line, message = None, "has an escape that stands for no character"
        else:
            if len(roots) == 1:
                return roots[0]
            line = _line(roots[1]) if roots else None
            message = "a second document begins; allowed one to a file" if roots else "is empty"
        raise BadFile(self._problem(line, "", message))

    def _read_table(self, table: yaml.Node, prefix: str) -> Iterator[str]:
        """Yields the problems."""
        if not isinstance(table, yaml.MappingNode):
            text = f"found {_shown(table)}; allowed `key: value` for {_names(prefix)}"
            yield self._problem(_line(table), prefix.rstrip("."), text)
            return
        for written, node in table.value:
            name = written.value if isinstance(written, yaml.ScalarNode) else _shown(written)
            key, line = prefix + name, _line(written)
            if key in self._lines:
                yield self._problem(line, key, f"is already given on line {self._lines[key]}")
                continue
            self._lines[key] = line
            if key == "scaling":
                yield from self._read_table(node, SCALING)
            elif key not in KEYS or "." in name:
                yield self._problem(line, key, f"unknown key; {_hint(name, prefix)}")
            else:
                try:
                    self.values[KEYS[key]] = _value(KEYS[key], node)
                except ValueError as allowed:
                    yield self._problem(line, key, f"found {_shown(node)}; allowed {allowed}")

    def _problem(self, line: int | None, key: str, message: str) -> str:
        place = f"{self._label}:{line}" if line else self._label
        return ": ".join(filter(None, (place, key, message))).replace("\n", r"\n")


def _value(name: str, node: yaml.Node) -> object:
    """Read from the text, quoted or not: YAML's own reading makes 8 of 010, and 90 of 1:30."""
    text = node.value if isinstance(node, yaml.ScalarNode) else ""
    if name == "name":
        if node.tag == _NULL or not re.fullmatch(r"[\w-]+", text):
            raise ValueError("the name of a service")
        return text
    if name not in _NUMBERS:
        if text.lower() not in yaml.SafeLoader.bool_values:
            raise ValueError("true or false")
        return yaml.SafeLoader.bool_values[text.lower()]
    if name in _LIMITS and node.tag == _NULL and text:  # A blank is more likely a slip.
        return None
    if not (number := re.fullmatch(r"(0|[1-9][0-9]{0,17})(\.0)?", text)):
        raise ValueError("a plain whole number" + ", or null for no limit" * (name in _LIMITS))
    return int(number[1])


def _hint(name: str, prefix: str) -> str:
    known = {key.removeprefix(SCALING).lower(): key for key in (*KEYS, "scaling")}
    nearest = get_close_matches(re.sub(r"[-_]|^scaling\.", "", name.lower()), known, 1, 0.7)
    if not nearest:
        return f"allowed {_names(prefix)}"
    meant = known[nearest[0]]
    home = SCALING if meant.startswith(SCALING) else ""
    where = "" if home == prefix else " under scaling" if home else " at the top level"
    return f"did you mean {meant.removeprefix(home)}{where}?"


def _names(prefix: str) -> str:
    within = (key.removeprefix(prefix) for key in KEYS if key.startswith(prefix))
    return ", ".join(dict.fromkeys(key.partition(".")[0] for key in within))


def _shown(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        return "a list" if isinstance(node, yaml.SequenceNode) else "a mapping"
    return repr(node.value[:_LONGEST_VALUE]) if node.value else "nothing"


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
