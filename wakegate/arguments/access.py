"""The flags of the verbs that give access, serve agents, and decide what they ask for."""

from argparse import SUPPRESS, ArgumentParser

from wakegate.arguments.parser import Menu
from wakegate.arguments.shared import as_json, state_dir
from wakegate.arguments.values import filled

GRANTS = ("project.scaling.request", "project.scaling.resize", "database.scaling.request")

_ROLES = ("operator", "owner", "admin", "member", "previews", "agent")
_DECISIONS = {
    "show": "Show exactly what an action would change, and how far it has come",
    "approve": "Approve an action, and follow it to its end",
    "deny": "Turn down an action that awaits approval",
    "revoke": "Withdraw an approval, and cancel what is left of its work",
}


def token(parser: ArgumentParser) -> None:
    actions = Menu(parser, as_json, state_dir, metavar="create|list|revoke", required=True)
    add = actions.add("create", "Make a token, and print its secret").add_argument
    add("name", metavar="NAME", help="whose it is, as the activity log will say")
    add("--role", required=True, choices=_ROLES, help="what it may do")
    add("--project", metavar="NAME", help="the service that it is for; an operator's has none")
    text = f"what an agent may ask for: {', '.join(GRANTS)}. May be repeated"
    add("--grant", metavar="GRANT", dest="grants", choices=GRANTS, action="append", help=text)
    add("--expires-in", metavar="TIME", help="such as 30d (default: never)")
    actions.add("list", "Show the tokens, without their secrets")
    add = actions.add("revoke", "End a token at once, and those that it made").add_argument
    add("id", metavar="ID", type=filled, help="as `wakegate token list` shows it")
    add("--keep-made", action="store_true", help="leave the tokens that it made valid")


def approvals(parser: ArgumentParser) -> None:
    actions = Menu(parser, as_json, state_dir, metavar="list|show|approve|deny|revoke")
    parser.set_defaults(action="list", project=None)
    for flag in ("--all", "--json"):  # Those of `list`, which may be left out.
        parser.add_argument(flag, action="store_true", help=SUPPRESS)
    add = actions.add("list", "Show the actions that are pending (the default)").add_argument
    add("project", metavar="NAME", type=filled, nargs="?", help="only those of this service")
    add("--all", action="store_true", default=SUPPRESS, help="those that have ended, too")
    for name, summary in _DECISIONS.items():
        add = actions.add(name, summary).add_argument
        add("id", metavar="ID", type=filled, help="as `wakegate approvals` shows it")
        if name == "approve":
            add("--yes", action="store_true", help="do not ask; needed where there is no terminal")
        if name == "deny":
            add("--reason", metavar="TEXT", default="", help="what to tell the agent")


def mcp(parser: ArgumentParser) -> None:
    text = "name the tools with _ in place of each dot, for a client that refuses dots"
    parser.add_argument("--no-dots", action="store_true", help=text)
