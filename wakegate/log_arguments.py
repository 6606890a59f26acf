from argparse import ArgumentParser


def log(parser: ArgumentParser) -> None:
    pass
