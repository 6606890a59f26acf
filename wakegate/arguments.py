"""The command line. Each verb names the module under `verbs` that carries it out."""

import argparse
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from wakegate import (
    __version__,
    agent_arguments,
    dashboard_arguments,
    fleet_arguments,
    gateway_arguments,
    log_arguments,
    preview_arguments,
    sight_arguments,
    usage_arguments,
)
from wakegate import project_arguments as flags
from wakegate.failures import BadInput

DEFAULT_FILE = Path("wakegate.toml")
MAX_LOG_LINES = 100_000

_ACTS = {
    "wake": "Wake a service, and wait until it is ready",
    "sleep": "Put a service to sleep without waiting for its idle time",
    "stop": "Stop a service until `start`; traffic does not wake it",
    "start": "Undo `stop`, and wait until the service is ready",
    "restart": "Replace a service's copies, holding traffic meanwhile",
}
_RUN_USAGE = """%(prog)s [-c FILE]
       %(prog)s --listen ADDR --idle TIME [--tcp] [--wake TIME] [--ready PATH]
                    [--port N] -- CMD..."""


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # To ask the terminal for its width loads shutil and three compressors, so only help does.
        super().__init__(formatter_class=partial(argparse.HelpFormatter, width=80), **options)

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message} (see `{self.prog} --help`)")


def parse(words: list[str]) -> argparse.Namespace:
    # argparse would drop a further `--` from the command, so it never sees the command.
    cut = words.index("--") if "--" in words else len(words)
    parser, verbs = _build()
    options, unknown = parser.parse_known_args(words[:cut], argparse.Namespace(state_dir=None))
    if options.verb is None:
        parser.print_help()
        raise BadInput("name a command; `wakegate demo` is a good first one")
    takes_command = "command" in options
    if not takes_command:
        unknown += words[cut:]
    if unknown:
        verbs[options.verb].error(f"unexpected {unknown[0]!r}{_hint(unknown[0], options)}")
    options.command = words[cut + 1 :]
    return options


def _hint(stray: str, options: argparse.Namespace) -> str:
    if stray.startswith("-"):
        return ""
    if "config" in options and (stray.endswith(".toml") or options.verb != "run"):
        return "; put -c before the file"
    return "; put -- before the command" if "command" in options else ""


def _build() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(
        prog="wakegate",
        description="Lets idle services sleep, and wakes them when traffic comes.",
        epilog="Exit codes: 0 done, 1 failed, 2 bad usage or file, 3 policyd unreachable.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"wakegate {__version__}")
    _state_dir(parser)
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", title="commands")

    def verb(name: str, summary: str, *parts: Callable[[ArgumentParser], None]) -> _Parser:
        added = verbs.add_parser(name, help=summary, description=f"{summary}.", allow_abbrev=False)
        added.set_defaults(module="act" if name in _ACTS else name)
        for part in (*parts, _state_dir):
            part(added)
        return added

    log = log_arguments.log
    verb("demo", "Watch a bundled app sleep and wake")
    run = verb("run", "Run both daemons, for a file or for one command", _file, _one_liner, log)
    run.usage = _RUN_USAGE
    verb(
        "policyd",
        "Run only the daemon that starts and stops services",
        _file,
        _supervised,
        _in_unit,
        log,
    )
    verb("gateway", "Run only the daemon that carries traffic", gateway_arguments.gateway, log)
    verb("check", "Report every error in a file", _file, _json)
    verb(
        "status",
        "Show the services, or one in detail",
        _optional_name,
        sight_arguments.status,
        _json,
    )
    verb("why", "Say why a service is in its state", _name, _json)
    verb(
        "wakes",
        "Show what woke a service, and where the time went",
        _name,
        sight_arguments.wakes,
        _json,
    )
    verb(
        "dashboard",
        "Print a link that signs you in to the dashboard",
        dashboard_arguments.dashboard,
        _json,
    )
    verb("logs", "Print a service's output", _name, _log_range, _json)
    for name, summary in _ACTS.items():
        verb(name, summary, _name, _json)
    hold = verb("hold", "Keep a service awake while a command runs", _name)
    hold.usage = "%(prog)s NAME -- CMD..."
    hold.set_defaults(command=[])
    verb("reload", "Apply the file again; a bad file changes nothing", _json)
    verb("scaling", "Show a service's copies, limits and automation", _name, _json)
    verb("scale", "Change a service's copies, policy or size", _name, flags.scale, _json)
    verb("apply", "Bring a service to what a manifest says", _optional_name, flags.apply, _json)
    verb("deploy", "Make a new release, and switch to it if it works", _name, flags.deploy, _json)
    cancel = verb("cancel", "Cancel the operation that is under way", _name, _json)
    cancel.add_argument("--kill", action="store_true", help="kill a release command that runs")
    verb("activity", "Show who changed a service, and how it went", _name, flags.activity, _json)
    verb("retire", "Drain and remove a service for good", _name, _json)
    flags.token(verb("token", "Make, list and revoke the API's tokens"), _json, _state_dir)
    preview = verb("preview", "Bring a project's previews up and down")
    preview_arguments.preview(preview, _json, _state_dir)
    verb("usage", "Show awake time, wakes, charges and savings", usage_arguments.usage)
    approvals = verb("approvals", "Approve or deny what agents ask for")
    agent_arguments.approvals(approvals, _json, _state_dir)
    verb("mcp", "Serve an AI agent over MCP, under $WAKEGATE_TOKEN", agent_arguments.mcp)
    fleet = verb("fleet", "Show the fleet of hosts, join it, or simulate it")
    fleet_arguments.fleet(fleet, _json, _state_dir)
    install = verb("install", "Run both daemons under systemd, or upgrade them there")
    install.add_argument("--user", action="store_true", help="in your own systemd, without root")
    return parser, verbs.choices


def _state_dir(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--state-dir",
        metavar="DIR",
        type=flags.path,
        default=argparse.SUPPRESS,
        help="the state folder (default: $WAKEGATE_STATE_DIR, else ~/.local/state/wakegate)",
    )


def _file(parser: ArgumentParser) -> None:
    text = f"the configuration file (default: ./{DEFAULT_FILE})"
    parser.add_argument("-c", "--config", metavar="FILE", type=flags.path, help=text)


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _name(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=_service_name, help="the service")


def _optional_name(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=_service_name, nargs="?", help="the service")


def _log_range(parser: ArgumentParser) -> None:
    parser.add_argument("-f", "--follow", action="store_true", help="go on as more is written")
    text = "how many of the last lines to print (default: %(default)s)"
    count = flags.between(0, MAX_LOG_LINES)
    parser.add_argument("-n", "--lines", metavar="N", type=count, default=100, help=text)


def _one_liner(parser: ArgumentParser) -> None:
    parser.set_defaults(command=[])
    add = parser.add_argument_group(
        "one service, with no file",
        "CMD becomes the service `app`. It must listen on $PORT, also written {port} in CMD.",
    ).add_argument
    add("--listen", metavar="ADDR", help="where clients connect, such as 127.0.0.1:8080")
    add(
        "--idle",
        metavar="TIME",
        help="sleep after this long with no traffic, such as 5m. Stands for the confirmations that"
        " a file asks for: the app loses no data when stopped, and does no background work",
    )
    add("--tcp", action="store_true", help="pass on raw TCP in place of HTTP")
    add("--wake", metavar="TIME", help="how long traffic may wait for a start (default: 30s)")
    add("--ready", metavar="PATH", help="the app is ready when GET PATH gives 200 to 399")
    add("--port", metavar="N", type=int, help="where CMD listens, if it ignores $PORT")


def _supervised(parser: ArgumentParser) -> None:
    """What only `run` says to policyd."""
    parser.set_defaults(command=[])
    for flag in ("--listen", "--idle", "--wake", "--ready"):
        parser.add_argument(flag, help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    for flag in ("--tcp", "--first-start", "--no-services"):
        parser.add_argument(flag, action="store_true", help=argparse.SUPPRESS)


def _in_unit(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("for the systemd units").add_argument
    add("--control", metavar="PATH", type=flags.path, help="where to put the control socket")
    add("--gateway-user", metavar="NAME", help="the only user who may open the control socket")
    add("--copies-user", metavar="NAME", help="the user of a service that names none")
    add("--copies-unit", metavar="UNIT", help="a delegated unit to keep the copies in")
    add("--stop-copies", action="store_true", help="stop the copies that were left, and exit")


def _service_name(text: str) -> str:
    if not text or "/" in text:
        raise argparse.ArgumentTypeError(f"{text!r} cannot be the name of a service")
    return text
