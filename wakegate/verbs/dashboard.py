"""`wakegate dashboard`"""

from argparse import Namespace

from wakegate.client import Client
from wakegate.failures import BadInput, Failure, Invalid
from wakegate.sentences import local_time
from wakegate.terminal import complain, print_json, printable


def run(options: Namespace) -> None:
    client = Client.of(options)
    try:
        answer = (
            client.call("DELETE", "sessions") if options.sign_out else client.link(options.port)
        )
    except Invalid as invalid:
        raise invalid.in_flags({"port": "--port"}) from None
    except BadInput:  # It has no such route.
        raise Failure(
            "the running policyd is older than this command, and has no dashboard;"
            " upgrade it if need be, and restart it"
        ) from None
    if options.json:
        print_json(answer)
    elif options.sign_out:
        print(f"Signed out. Sessions ended: {answer['sessions']}; unused links: {answer['links']}.")
    else:
        complain(f"this link signs one browser in, until {local_time(answer['expires_at'])}")
        print(printable(answer["url"]))
