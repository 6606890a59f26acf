"""Blind and repeatable damage, for the quick form."""

from collections.abc import Sequence
from random import Random


def damaged(seeds: Sequence[bytes], chance: Random) -> bytes:
    data = bytearray(chance.choice(seeds))
    for _ in range(chance.randint(1, 3)):
        donor, at = chance.choice(seeds), chance.randrange(len(data) + 1)
        start, size = chance.randrange(len(donor)), chance.choice((1, 1, 2, 8, 40))
        patch = chance.choice((b"", chance.randbytes(1), donor[start : start + size]))
        data[at : at + chance.choice((0, len(patch), size))] = patch
    return bytes(data)
