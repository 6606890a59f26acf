"""`wakegate reload`"""

from argparse import Namespace

from wakegate.client import Client
from wakegate.sentences import warn_about_gateway, warn_about_services
from wakegate.terminal import print_json, printable
from wakegate.waiting import showing_progress


def run(options: Namespace) -> None:
    client = Client.of(options)
    with showing_progress(client, None) as tick:
        status = client.call("POST", "reload", tick)
    if options.json:
        print_json(status)
    else:
        changes = (f"  {printable(line)}" for line in status.get("changes", []))
        print("Reloaded.", *changes, sep="\n", flush=True)
        warn_about_services(status)
        warn_about_gateway(status)
