"""`wakegate run`

policyd reads the file, so that this process stays small: it loads neither daemon's code.
"""

import logging
import shlex
import sys
from argparse import Namespace
from contextlib import suppress

from wakegate.arguments import DEFAULT_FILE
from wakegate.client import Client, Document
from wakegate.daemon import Manager
from wakegate.endpoints import Local
from wakegate.failures import BadInput, Failure, Unreachable
from wakegate.logs import is_json, logging_as
from wakegate.outlet import unblocked
from wakegate.state import StateFolder
from wakegate.supervision.supervisor import Supervisor
from wakegate.terminal import printable

log = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    with logging_as("run", options.log_format):
        _run(options)


def _run(options: Namespace) -> None:
    source = _source(options)
    state, manager = StateFolder(options.state_dir), Manager()

    def when_up() -> None:
        with suppress(Unreachable):  # It died this very moment, and will be restarted.
            flag = f" --state-dir {shlex.quote(str(state.path))}" if options.state_dir else ""
            _print_banner(Client(Local(state)).call("GET", "services?previews=false"), flag)
        manager.notify("READY=1")

    with state.locked_for("run"):
        # Asked now, or a daemon that runs alone would be mistaken for a stranger on the port.
        with state.locked_for("policyd"), state.locked_for("gateway"):
            pass
        Supervisor(state, source).run(when_up)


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


def _print_banner(status: Document, state_flag: str) -> None:
    if problems := status["gateway"]["problems"]:
        raise Failure("\n".join(problems))
    shared = ", ".join(status["gateway"]["http"])
    lines = [f"Wakegate is listening on {shared}." if shared else "Wakegate is listening."]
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
