"""Every verb, in the order of the help. Each has a module of its name under `wakegate.verbs`."""

from argparse import ArgumentParser

from wakegate import __version__
from wakegate.arguments import access, daemons, fleet, projects, services
from wakegate.arguments.parser import Flags, Menu, Parser
from wakegate.arguments.shared import as_json, config, name, optional_name, state_dir

_ACTS = {
    "wake": "Wake a service, and wait until it is ready",
    "sleep": "Put a service to sleep without waiting for its idle time",
    "stop": "Stop a service until `start`; traffic does not wake it",
    "start": "Undo `stop`, and wait until the service is ready",
    "restart": "Replace a service's copies, holding traffic meanwhile",
}
"""These share one module."""


def build() -> tuple[Parser, dict[str, ArgumentParser]]:
    parser = Parser(
        prog="wakegate",
        description="Lets idle services sleep, and wakes them when traffic comes.",
        epilog="Exit codes: 0 done, 1 failed, 2 bad usage or file, 3 policyd unreachable.",
    )
    parser.add_argument("--version", action="version", version=f"wakegate {__version__}")
    state_dir(parser)
    menu = Menu(parser, state_dir, dest="verb", metavar="COMMAND", title="commands")

    def verb(word: str, summary: str, *flags: Flags) -> None:
        menu.add(word, summary, *flags).set_defaults(module="act" if word in _ACTS else word)

    def verb_on_one(word: str, summary: str, *flags: Flags) -> None:
        verb(word, summary, name, *flags, as_json)

    verb("demo", "Watch a bundled app sleep and wake")
    verb("run", "Run both daemons, for a file or for one command", daemons.run)
    verb("policyd", "Run only the daemon that starts and stops services", daemons.policyd)
    verb("gateway", "Run only the daemon that carries traffic", daemons.gateway)
    verb("check", "Report every error in a file", config, as_json)
    verb("status", "Show the services, or one in detail", optional_name, services.status, as_json)
    verb_on_one("why", "Say why a service is in its state")
    verb_on_one("wakes", "Show what woke a service, and where the time went", services.wakes)
    summary = "Print a link that signs you in to the dashboard"
    verb("dashboard", summary, services.dashboard, as_json)
    verb_on_one("logs", "Print a service's output", services.logs)
    for word, summary in _ACTS.items():
        verb_on_one(word, summary)
    verb("hold", "Keep a service awake while a command runs", name, services.hold)
    verb("reload", "Apply the file again; a bad file changes nothing", as_json)
    verb_on_one("scaling", "Show a service's copies, limits and automation")
    verb_on_one("scale", "Change a service's copies, policy or size", projects.scale)
    verb("apply", "Bring a service to what a manifest says", optional_name, projects.apply, as_json)
    verb_on_one("deploy", "Make a new release, and switch to it if it works", projects.deploy)
    verb_on_one("cancel", "Cancel the operation that is under way", projects.cancel)
    verb_on_one("activity", "Show who changed a service, and how it went", projects.activity)
    verb_on_one("retire", "Drain and remove a service for good")
    verb("token", "Make, list and revoke the API's tokens", access.token)
    verb("preview", "Bring a project's previews up and down", projects.preview)
    verb("usage", "Show awake time, wakes, charges and savings", services.usage)
    verb("approvals", "Approve or deny what agents ask for", access.approvals)
    verb("mcp", "Serve an AI agent over MCP, under $WAKEGATE_TOKEN", access.mcp)
    verb("fleet", "Show the fleet of hosts, join it, or simulate it", fleet.fleet)
    verb("install", "Run both daemons under systemd, or upgrade them there", daemons.install)
    verb("backup", "Write the state to a file, also while Wakegate runs", daemons.backup)
    verb("restore", "Put a backup in the state's place, while policyd is stopped", daemons.backup)
    return parser, menu.parsers
