"""`wakegate dashboard`"""

from argparse import Namespace

from wakegate.client import Client
from wakegate.failures import Invalid
from wakegate.sentences import local_time
from wakegate.terminal import complain, print_json, printable


def run(options: Namespace) -> None:
    try:
        link = Client.of(options).link(options.port)
    except Invalid as invalid:
        raise invalid.in_flags({"port": "--port"}) from None
    if options.json:
        print_json(link)
    else:
        complain(f"this link signs one browser in, until {local_time(link['expires_at'])}")
        print(printable(link["url"]))
