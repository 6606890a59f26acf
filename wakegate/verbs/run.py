"""`wakegate run`

policyd reads the file, so that this process stays small: it loads neither daemon's code.
"""

import json
import logging
import shlex
import socket
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any

from wakegate.arguments import DEFAULT_FILE
from wakegate.daemon import Manager
from wakegate.failures import BadInput, Failure
from wakegate.logs import is_json, logging_as
from wakegate.outlet import unblocked
from wakegate.state import API_SOCKET, StateFolder
from wakegate.supervision.supervisor import Supervisor
from wakegate.terminal import printable

ANSWER_SECONDS = 10

log = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    with logging_as("run", options.log_format):
        _run(options)


def _run(options: Namespace) -> None:
    source = _source(options)
    state, manager = StateFolder(options.state_dir), Manager()

    def when_up() -> None:
        if status := _status(state):
            flag = f" --state-dir {shlex.quote(str(state.path))}" if options.state_dir else ""
            _print_banner(status, flag)
        manager.notify("READY=1")

    with state.locked_for("run"):
        # Asked now, or a daemon that runs alone would be mistaken for a stranger on the port.
        with state.locked_for("policyd"), state.locked_for("gateway"):
            pass
        Supervisor(state, source, manager).run(when_up)


def _source(options: Namespace) -> list[str]:
    """The arguments that tell policyd what to run."""
    names = ("listen", "idle", "wake", "ready", "port")
    values = {f"--{name}": getattr(options, name) for name in names}
    flags = [f"{flag}={value}" for flag, value in values.items() if value is not None]
    if options.tcp:
        flags.append("--tcp")
    if not flags and not options.command:
        if not options.config and not DEFAULT_FILE.exists():
            raise BadInput(
                f"there is no {DEFAULT_FILE} here; name a file with -c, or run one command with"
                " `wakegate run --listen ADDR --idle 5m -- CMD`"
            )
        return [f"--config={options.config or DEFAULT_FILE}"]
    if options.config:
        raise BadInput("give either -c FILE, or --listen and a command, but not both")
    needed = {"--listen ADDR": options.listen, "--idle TIME": options.idle}
    needed["a command after --"] = options.command or None
    if missing := [what for what, given in needed.items() if given is None]:
        raise BadInput(f"to run with no file, also give {' and '.join(missing)}")
    return [*flags, "--", *options.command]


def _status(state: StateFolder) -> Any:
    """None if policyd died this very moment. Asked by hand, as http.client would stay in memory."""
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as api:
        api.settimeout(ANSWER_SECONDS)
        api.connect(state.address(API_SOCKET))
        api.sendall(b"GET /api/v1/services?previews=false HTTP/1.0\r\n\r\n")
        with api.makefile("rb") as answer:
            head, _, body = answer.read().partition(b"\r\n\r\n")
        status = json.loads(body)
        if not head.startswith(b"HTTP/1.1 200 "):
            raise Failure(status["detail"])
        return status
    return None


def _print_banner(status: dict[str, Any], state_flag: str) -> None:
    if problems := status["gateway"]["problems"]:
        raise Failure("\n".join(problems))
    http, https = (", ".join(status["gateway"][scheme]) for scheme in ("http", "https"))
    places = filter(None, [http and f" on {http}", https and f" for HTTPS on {https}"])
    lines = [f"Wakegate is listening{', and'.join(places)}."]
    for service in status["services"]:
        routes = ", ".join(service["routes"]) or "no route"
        name, state = service["name"], service["state"]
        mend = f"; run `wakegate start {name}{state_flag}`" if state == "stopped" else ""
        lines.append(f"  {name}: {routes} ({state}{mend})")
    if is_json():
        for line in lines:
            log.info("%s", line.strip())
        return
    lines.append(
        f"`wakegate why NAME{state_flag}` explains a service's state,"
        f" and `wakegate logs NAME{state_flag}` shows its output."
    )
    unblocked(sys.stdout).write("".join(f"{printable(line)}\n" for line in lines))
