"""`wakegate fleet invite` and `wakegate fleet forget`"""

from argparse import Namespace

from wakegate.client import Client, Document, segment
from wakegate.failures import Invalid
from wakegate.sentences import local_time
from wakegate.terminal import complain, print_json, printable

_FLAGS = {"name": "NAME", "expires_in": "--expires-in"}


def run(options: Namespace) -> None:
    client = Client.of(options)
    if options.action == "invite":
        answer, show = _invite(client, options), _print_token
    else:
        answer, show = client.call("DELETE", f"fleet/hosts/{segment(options.id)}"), _print_forgotten
    (print_json if options.json else show)(answer)


def _invite(client: Client, options: Namespace) -> Document:
    request = {key: value for key in _FLAGS if (value := getattr(options, key))}
    try:
        return client.call("POST", "fleet/hosts", body=request)
    except Invalid as invalid:
        raise invalid.in_flags(_FLAGS) from None


def _print_token(answer: Document) -> None:
    """Alone on standard output, for a script to take."""
    url = answer["join_url"] or "the API's address (set api.listen first)"
    complain(
        f"host {answer['host']} may join once, until {local_time(answer['expires_at'])}\n"
        f"there, set WAKEGATE_JOIN_TOKEN to this token and WAKEGATE_JOIN_URL to {url},"
        " and run `wakegate fleet join`"
    )
    print(printable(answer["token"]))


def _print_forgotten(answer: Document) -> None:
    print(printable(f"Host {answer['id']} is forgotten. Its machine was not touched."))
