"""The flags that many verbs take.

Those that may stand before an action or after it have no default, which would undo the earlier.
"""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path

from wakegate.arguments.values import between, path, service_name

DEFAULT_FILE = Path("wakegate.toml")


def state_dir(parser: ArgumentParser) -> None:
    text = "the state folder (default: $WAKEGATE_STATE_DIR, else ~/.local/state/wakegate)"
    parser.add_argument("--state-dir", metavar="DIR", type=path, default=SUPPRESS, help=text)


def as_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", default=SUPPRESS, help="print JSON")


def config(parser: ArgumentParser) -> None:
    text = f"the configuration file (default: ./{DEFAULT_FILE})"
    parser.add_argument("-c", "--config", metavar="FILE", type=path, help=text)


def name(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=service_name, help="the service")


def optional_name(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=service_name, nargs="?", help="the service")


def last(parser: ArgumentParser, what: str, default: int, most: int, least: int = 0) -> None:
    text = f"how many of the last {what} to print (default: {default})"
    count = between(least, most)
    parser.add_argument("-n", "--lines", metavar="N", type=count, default=default, help=text)
