from argparse import ArgumentParser


def status(parser: ArgumentParser) -> None:
    pass


def wakes(parser: ArgumentParser) -> None:
    pass
