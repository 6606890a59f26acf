"""The flags of the verbs that scale and release."""

from argparse import SUPPRESS, ArgumentParser

from wakegate.arguments.parser import Menu
from wakegate.arguments.shared import as_json, last, state_dir
from wakegate.arguments.values import filled, preview_name, whole, whole_or_none

_CONFIRMATIONS = {
    "--stateless": "a copy keeps nothing that another needs",
    "--singleton-schedules": "it runs its own timers only where WAKEGATE_SCHEDULES_ENABLED is true",
    "--concurrent-workers": "for a worker: several copies may run at once",
    "--acknowledged-jobs": "for a worker: a job that a stopped copy leaves is given to another",
}
_COST = "needed to resize a database, which keeps what it is given"


def scale(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("by a request", argument_default=SUPPRESS).add_argument
    text = "the JSON body for PUT /api/v1/projects/NAME/scaling; - is standard input"
    add("-f", "--file", metavar="FILE", type=filled, help=text)

    text = "More than one needs these confirmations, here or from before."
    add = parser.add_argument_group("copies", text, argument_default=SUPPRESS).add_argument
    add("--copies", metavar="N", type=whole, help="how many copies to run")
    for flag, meaning in _CONFIRMATIONS.items():
        add(flag, action="store_true", help=meaning)

    add = parser.add_argument_group("the size of each copy", argument_default=SUPPRESS).add_argument
    add("--memory-mb", metavar="N", type=whole_or_none, help="its memory, or `none` for no limit")
    text = "its CPU (1000 is a core), or `none`"
    add("--cpu-millicores", metavar="N", type=whole_or_none, help=text)
    add("--acknowledge-disruption", action="store_true", help="needed: a copy may be restarted")
    add("--acknowledge-cost", action="store_true", help=_COST)


def apply(parser: ArgumentParser) -> None:
    parser.epilog = (
        "A new size in a manifest stands for the acknowledgement that copies may restart."
    )
    text = "YAML or JSON; - is standard input"
    parser.add_argument("-f", "--file", metavar="MANIFEST", type=filled, required=True, help=text)
    parser.add_argument("--acknowledge-cost", action="store_true", help=_COST)


def deploy(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--image", type=filled, help="the image to run from now on")
    text = "set a variable; with no =VALUE, to what it is here. May be repeated"
    add("--env", metavar="KEY=VALUE", action="append", default=[], help=text)
    text = "take a variable away. May be repeated"
    add("--unset", metavar="KEY", type=filled, action="append", default=[], help=text)


def cancel(parser: ArgumentParser) -> None:
    parser.add_argument("--kill", action="store_true", help="kill a release command that runs")


def activity(parser: ArgumentParser) -> None:
    last(parser, "entries", default=50, least=1, most=1000)


def preview(parser: ArgumentParser) -> None:
    actions = Menu(parser, as_json, state_dir, metavar="up|down|list", required=True)
    summary = "Make or update a preview, wait until it is ready, and print its URL"
    up = actions.add("up", summary, _project, _preview)
    up.add_argument("--image", type=filled, required=True, help="the image to run")
    actions.add("down", "Retire a preview, if there is one", _project, _preview)
    actions.add("list", "Show a project's previews", _project)


def _project(parser: ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT", type=filled, help="the service")


def _preview(parser: ArgumentParser) -> None:
    text = "the preview, such as pr-12"
    parser.add_argument("name", metavar="NAME", type=preview_name, help=text)
