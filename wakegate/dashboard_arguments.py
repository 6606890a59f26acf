from argparse import ArgumentParser


def dashboard(parser: ArgumentParser) -> None:
    pass
