"""The flags of the verbs that look at services, or hold one."""

from argparse import ArgumentParser

from wakegate.arguments.shared import last
from wakegate.arguments.values import between, filled, moment


def status(parser: ArgumentParser) -> None:
    text = "keep it up to date; when piped, or with --json, print a line for each change"
    parser.add_argument("-w", "--watch", action="store_true", help=text)


def wakes(parser: ArgumentParser) -> None:
    last(parser, "wakes", default=20, least=1, most=100)


def logs(parser: ArgumentParser) -> None:
    parser.add_argument("-f", "--follow", action="store_true", help="go on as more is written")
    last(parser, "lines", default=100, most=100_000)


def hold(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s NAME -- CMD..."
    parser.set_defaults(command=[])


def dashboard(parser: ArgumentParser) -> None:
    parser.epilog = "The link has your rights: the operator's, or those of $WAKEGATE_TOKEN."
    either = parser.add_mutually_exclusive_group()
    text = "serve it on this port of 127.0.0.1, as for `ssh -L N:127.0.0.1:N`"
    either.add_argument("--port", metavar="N", type=between(1, 65535), help=text)
    text = "make no link, but end all your sessions and unused links, in every browser"
    either.add_argument("--sign-out", action="store_true", help=text)


def usage(parser: ArgumentParser) -> None:
    parser.epilog = (
        "TIME is such as 2027-01, 2027-01-31 or 2027-01-31T14:00, in UTC unless it says."
    )
    add = parser.add_argument
    add("name", metavar="NAME", type=filled, nargs="?", help="a service, with its previews")
    add("--since", metavar="TIME", type=moment, help="the first hour")
    add("--until", metavar="TIME", type=moment, help="the first hour that is left out")
    add("--ledger", action="store_true", help="print what was billed, hour by hour")
    text = "print only the ledger's lines after this one"
    add("--after", metavar="SERIAL", type=between(0, 2**53), help=text)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print JSON")
    add("--csv", action="store_true", help="print CSV")
