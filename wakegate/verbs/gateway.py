"""`wakegate gateway`"""

import os
import resource
import socket
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from wakegate.daemon import Manager
from wakegate.failures import BadInput, Failure
from wakegate.logs import logging_as
from wakegate.state import CONTROL_SOCKET, StateFolder
from wakegate.supervision.gateway.crew import UPGRADE_SECONDS
from wakegate.supervision.gateway.supervisor import UPGRADED, GatewaySupervisor

UPGRADE_SOCKET = "gateway/upgrade.sock"
ANSWER_SECONDS = 2 * UPGRADE_SECONDS + 5
"""Another upgrade may have to end first."""
_FILES = ("cert", "key", "ca")


def run(options: Namespace) -> None:
    if options.upgrade:
        _upgrade(StateFolder(options.state_dir).to_reach("gateway"))
    else:
        with logging_as("gateway", options.log_format):
            _serve(StateFolder(options.state_dir), options)


def _serve(state: StateFolder, options: Namespace) -> None:
    policyd = _remote(options) if options.join else _local(options, state)
    # Only here: policyd's limit is inherited by the copies, and a high one breaks select().
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with state.locked_for("gateway"), state.listening(UPGRADE_SOCKET) as callers:
        supervisor = GatewaySupervisor(state.gateway, policyd, Manager())
        supervisor.run(callers, awaits_policyd=options.first_start)


def _local(options: Namespace, state: StateFolder) -> Sequence[str]:
    if given := [flag for flag in _FILES if getattr(options, flag)]:
        raise BadInput(f"--{given[0]} is for a policyd on another machine; add --join HOST:PORT")
    control: Path = (options.control or state.path / CONTROL_SOCKET).absolute()
    if control.is_dir():
        raise BadInput(f"--control: {control} is a folder; name policyd's {CONTROL_SOCKET}")
    return [os.fspath(control)]


def _remote(options: Namespace) -> Sequence[str]:
    from gateway.remote.joining import BadCredentials, Joining

    if missing := [f"--{flag}" for flag in _FILES if not getattr(options, flag)]:
        raise BadInput(f"--join needs {', '.join(missing)} too, since policyd takes only TLS")
    files = (os.fspath(getattr(options, flag).absolute()) for flag in _FILES)
    joining = Joining(options.join.host, str(options.join.port), *files)
    try:
        joining.context()
    except BadCredentials as bad:
        raise BadInput(str(bad)) from None
    return joining


def _upgrade(state: StateFolder) -> None:
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(ANSWER_SECONDS)
        try:
            line.connect(state.address(UPGRADE_SOCKET))
            answer = line.recv(4096).decode()
        except (FileNotFoundError, ConnectionRefusedError):
            raise Failure(f"no gateway is running on {state.path}") from None
        except TimeoutError:
            raise Failure(f"the gateway did not answer within {ANSWER_SECONDS} s") from None
        except ConnectionResetError:
            answer = ""
        except OSError as error:
            raise Failure(f"cannot reach the gateway on {state.path}: {error.strerror}") from None
    if not answer:
        raise Failure("the gateway went away during the upgrade")
    if answer != UPGRADED:
        raise Failure(f"the upgrade failed, and the old workers serve on: {answer}")
    print("New workers have taken over. The old ones exit once their connections have ended.")
