"""Runs the verb that was asked for, and turns its outcome into an exit code."""

import gc
import importlib
import signal
import sys

from wakegate import arguments, terminal
from wakegate.failures import BadFile, Failure


def main() -> int:
    terminal.prepare_streams()
    try:
        options = arguments.parse(sys.argv[1:])
        gc.collect()  # The parser is cycles, whose room a daemon's imports can have.
        importlib.import_module(f"wakegate.verbs.{options.module}").run(options)
        sys.stdout.flush()
    except Failure as failure:
        terminal.complain(str(failure), prefix="" if isinstance(failure, BadFile) else "wakegate: ")
        return failure.code
    except KeyboardInterrupt:
        return _die_of(signal.SIGINT)
    except BrokenPipeError:
        return _die_of(signal.SIGPIPE)
    except OSError as error:
        terminal.complain(str(error))
        terminal.drop_unwritten()
        return Failure.code
    return 0


def _die_of(number: signal.Signals) -> int:
    """A shell stops its script or loop only if the signal itself ended the command."""
    signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)
    return 128 + number  # The first process of a container cannot be ended that way.
