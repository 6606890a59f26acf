"""The flags of `wakegate status` and `wakegate wakes`."""

from argparse import ArgumentParser

from wakegate.project_arguments import between

MAX_WAKES = 100


def status(parser: ArgumentParser) -> None:
    text = "keep it up to date; when piped, or with --json, print a line for each change"
    parser.add_argument("-w", "--watch", action="store_true", help=text)


def wakes(parser: ArgumentParser) -> None:
    text = "how many of the latest to show (default: %(default)s)"
    count = between(1, MAX_WAKES)
    parser.add_argument("-n", "--lines", metavar="N", type=count, default=20, help=text)
