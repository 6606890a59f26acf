"""`wakegate token`"""

from argparse import Namespace

from wakegate.client import Client, Document, segment
from wakegate.failures import Invalid
from wakegate.sentences import local_time
from wakegate.terminal import complain, print_json, print_table, printable

_FLAGS = {"name": "NAME", "project": "--project", "expires_in": "--expires-in", "grants": "--grant"}


def run(options: Namespace) -> None:
    client = Client.of(options)
    if options.action == "create":
        answer, show = _create(client, options), _print_secret
    elif options.action == "list":
        answer, show = client.call("GET", "tokens"), _print_list
    else:
        path = f"tokens/{segment(options.id)}" + "?keep_made=true" * options.keep_made
        answer, show = client.call("DELETE", path), _print_revoked
    (print_json if options.json else show)(answer)


def _create(client: Client, options: Namespace) -> Document:
    keys = ("name", "role", "project", "expires_in", "grants")
    request = {key: value for key in keys if (value := getattr(options, key)) is not None}
    try:
        return client.call("POST", "tokens", body=request)
    except Invalid as invalid:
        raise invalid.in_flags(_FLAGS) from None


def _print_secret(answer: Document) -> None:
    """Alone on standard output, for a script to take."""
    complain(f"made token {answer['token']['id']}; its secret is shown only now")
    print(printable(answer["secret"]))


def _print_list(answer: Document) -> None:
    rows = [
        (
            *(token["id"], token["name"], token["role"], token["project"] or "-"),
            local_time(token["created_at"]),
            token.get("made_by") or "-",
            local_time(token["expires_at"]) if token["expires_at"] else "never",
            ", ".join(token.get("grants", [])) or "-",
        )
        for token in answer["tokens"]
    ]
    if rows:
        print_table(("ID", "NAME", "ROLE", "PROJECT", "MADE", "BY", "EXPIRES", "GRANTS"), rows)
    else:
        print("There are no tokens.")


def _print_revoked(answer: Document) -> None:
    print(printable(f"Token {answer['id']} is revoked."))
    for token in answer.get("also_revoked", []):  # An older policyd revokes no others.
        print(printable(f"So is {token['id']} ({token['name']}), which came from it."))
