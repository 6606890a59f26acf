"""The actions and flags of `wakegate fleet`."""

from argparse import ArgumentParser

from wakegate.arguments.parser import Menu
from wakegate.arguments.shared import as_json, last, state_dir
from wakegate.arguments.values import between, filled, path

MAX_SLOTS = 100_000
FAULTS = {
    "refusals": "orders that the provider refuses",
    "lost-replies": "calls whose reply is lost",
    "never-join": "hosts that never join",
    "go-silent": "hosts that go silent within a day",
    "failed-releases": "releases that fail",
    "restarts": "calls to the provider or the cluster in which policyd is killed",
}

slot_count = between(0, MAX_SLOTS)


def fleet(parser: ArgumentParser) -> None:
    as_json(parser)
    last(parser, "decisions", default=10, most=200)
    add = Menu(parser, metavar="[invite|forget|join|simulate]").add
    add("invite", "Print a token with which one host can join", _invite, as_json, state_dir)
    add("forget", "Drop a host from the fleet, and leave its machine", _id, as_json, state_dir)
    add("join", "Join a fleet, and report to it until dismissed", _join, state_dir)
    add("simulate", "Compare settings by cost and waiting, on a trace", _simulate, as_json)


def _id(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", type=filled, help="as `wakegate fleet` shows it")


def _invite(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", type=filled, nargs="?", help="what to call the host")
    add("--expires-in", metavar="TIME", type=filled, help="such as 2d (default: 1h)")


def _join(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [--name NAME] [--slots N] [--cordon-file FILE] [--used N | -- CMD...]"
    parser.epilog = (
        "It reads $WAKEGATE_JOIN_URL, $WAKEGATE_JOIN_TOKEN and $WAKEGATE_CA. CMD runs before each"
        " heartbeat and prints USED [SLOTS [WAITING]]; while $WAKEGATE_CORDONED is true, it must"
        " first stop new work. A swarm's node needs neither CMD nor --used."
    )
    parser.set_defaults(command=[])
    add = parser.add_argument
    add("--name", type=filled, help="what to call this host (default: its host name)")
    add("--slots", metavar="N", type=slot_count, help="its room (default: $WAKEGATE_SLOTS)")
    add("--used", metavar="N", type=slot_count, help="its use, if that never changes")
    add("--cordon-file", metavar="FILE", type=path, help="exists while it must take no new work")


def _simulate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    text = "a CSV of time and slots wanted; - is standard input (default: a bursty week)"
    add("trace", metavar="TRACE", type=filled, nargs="?", help=text)
    text = "the file whose [fleet] is the starting point (default: ./wakegate.toml, if any)"
    add("-c", "--config", metavar="FILE", type=path, help=text)
    text = "change a key in every run, such as max=50. May be repeated"
    add("--set", metavar="KEY=VALUE", action="append", default=[], help=text)
    text = "one more run, with these keys changed, such as floor=2,idle_timeout=1h. May be repeated"
    add("--try", metavar="KEY=VALUE,...", dest="tries", action="append", default=[], help=text)
    add("--plot", metavar="FILE", type=path, help="draw the runs as an SVG")

    add = parser.add_argument_group("the demand").add_argument
    add("--column", metavar="HEADING", type=filled, help="that of TRACE which has the slots")
    add("--day-first", action="store_const", const=True, help="01/02 is 1 February")
    add("--month-first", action="store_const", const=False, dest="day_first", help="2 January")
    add("--peak", metavar="N", type=between(1, MAX_SLOTS), help="the week's slots (default: 200)")
    text = "for the week, the boot times and the faults (default: %(default)s)"
    add("--seed", metavar="N", type=between(0, 2**32), default=1, help=text)
    text = "new work goes to the emptiest host, as in a swarm, or the fullest (default: spread)"
    add("--placement", choices=("spread", "pack"), default="spread", help=text)

    add = parser.add_argument_group("the provider", "A SHARE is such as 5% or 0.05.").add_argument
    text = "from an order until the host joins, or a range such as 1m-4m (default: %(default)s)"
    add("--boot", metavar="TIME", default="90s", help=text)
    add("--lag", metavar="TIME", default="0", help="the longest that a new machine goes unlisted")
    for flag, meaning in FAULTS.items():
        add(f"--{flag}", metavar="SHARE", default="0", help=f"of {meaning}")
