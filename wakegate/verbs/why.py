"""`wakegate why`"""

from argparse import Namespace

from wakegate.client import Client
from wakegate.sentences import sentence, warn_about_gateway
from wakegate.terminal import print_json
from wakegate.wake_words import story

_KEYS = "name", "state", "why", "since", "sleeps_at", "last_wake"


def run(options: Namespace) -> None:
    status = Client.of(options).status(options.name)
    (service,) = status["services"]
    if options.json:
        keepers = service.get("keepers", [])  # A policyd from before an upgrade has fewer keys.
        print_json({key: service.get(key) for key in _KEYS} | {"keepers": keepers})
    else:
        more = (f"  {label.capitalize()} {text}." for label, text in story(service))
        print(sentence(service), *more, sep="\n", flush=True)
        warn_about_gateway(status)
