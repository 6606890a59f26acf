"""The flags of `wakegate dashboard`."""

from argparse import ArgumentParser

from wakegate.project_arguments import between


def dashboard(parser: ArgumentParser) -> None:
    parser.epilog = "The link has your rights: the operator's, or those of $WAKEGATE_TOKEN."
    either = parser.add_mutually_exclusive_group()
    text = "serve it on this port of 127.0.0.1, as for `ssh -L N:127.0.0.1:N`"
    either.add_argument("--port", metavar="N", type=between(1, 65535), help=text)
    text = "make no link, but end all your sessions and unused links, in every browser"
    either.add_argument("--sign-out", action="store_true", help=text)
