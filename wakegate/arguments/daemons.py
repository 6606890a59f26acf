"""The flags of the verbs that run the daemons."""

from argparse import SUPPRESS, ArgumentParser

from wakegate.arguments.shared import config
from wakegate.arguments.values import address, path, whole
from wakegate.log_format import FORMAT_VARIABLE, FORMATS

_RUN_USAGE = """%(prog)s [-c FILE]
       %(prog)s --listen ADDR --idle TIME [--tcp] [--wake TIME] [--ready PATH]
                    [--port N] -- CMD..."""


def run(parser: ArgumentParser) -> None:
    parser.usage = _RUN_USAGE
    parser.set_defaults(command=[])
    config(parser)
    _log_format(parser)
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
    add("--port", metavar="N", type=whole, help="where CMD listens, if it ignores $PORT")


def policyd(parser: ArgumentParser) -> None:
    config(parser)
    _log_format(parser)
    _from_run(parser)
    add = parser.add_argument_group("for the systemd units").add_argument
    add("--control", metavar="PATH", type=path, help="where to put the control socket")
    add("--gateway-user", metavar="NAME", help="the only user who may open the control socket")
    add("--copies-user", metavar="NAME", help="the user of a service that names none")
    add("--copies-unit", metavar="UNIT", help="a delegated unit to keep the copies in")
    add("--stop-copies", action="store_true", help="stop the copies that were left, and exit")


def gateway(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    text = "policyd's control socket (default: control.sock in the state folder)"
    add("--control", metavar="PATH", type=path, help=text)
    text = "the control.listen of a policyd on another machine, by the name in its certificate"
    add("--join", metavar="HOST:PORT", type=address, help=text)
    text = "have the running gateway replace its workers with the code now installed"
    add("--upgrade", action="store_true", help=text)
    for flag, text in (
        ("--cert", "with --join, this gateway's certificate"),
        ("--key", "with --join, its private key"),
        ("--ca", "with --join, the authority of policyd's certificate"),
    ):
        parser.add_argument(flag, metavar="FILE", type=path, help=text)
    # From `run`: it is ready only once policyd's ports are open.
    parser.add_argument("--first-start", action="store_true", help=SUPPRESS)
    _log_format(parser)


def install(parser: ArgumentParser) -> None:
    parser.add_argument("--user", action="store_true", help="in your own systemd, without root")


def _log_format(parser: ArgumentParser) -> None:
    text = f"json is one object a line (default: ${FORMAT_VARIABLE}, or text)"
    parser.add_argument("--log-format", choices=FORMATS, help=text)


def _from_run(parser: ArgumentParser) -> None:
    """What only `run` says to policyd."""
    parser.set_defaults(command=[])
    for flag in ("--listen", "--idle", "--wake", "--ready"):
        parser.add_argument(flag, help=SUPPRESS)
    parser.add_argument("--port", type=whole, help=SUPPRESS)
    for flag in ("--tcp", "--first-start", "--no-services"):
        parser.add_argument(flag, action="store_true", help=SUPPRESS)


def backup(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=path, help="the backup, a .tar.gz")
