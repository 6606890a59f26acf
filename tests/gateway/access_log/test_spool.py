import os
import resource

import pytest

from gateway.access_log.spool import MAX_BYTES, Spool
from tests.gateway.peers import PATIENCE
from tests.support.waiting import until


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


def test_a_file_that_was_rotated_away_is_made_again(path):
    spool = Spool(str(path), pytest.fail)
    spool.put(b"old\n")
    until(lambda: path.exists() and path.read_text())
    older = path.rename(path.with_suffix(".1"))
    spool.put(b"new\n")
    spool.close(PATIENCE)
    assert (older.read_text(), path.read_text()) == ("old\n", "new\n")
    assert not path.stat().st_mode & 0o007


def test_a_full_disk_is_told_once_and_every_lost_line_is_counted(caplog):
    dropped = []
    spool = Spool("/dev/full", dropped.append)
    spool.put(b"a\nb\n")
    until(lambda: dropped)
    spool.put(b"c\n")
    spool.close(PATIENCE)
    assert dropped == [2, 1]
    assert caplog.messages == [
        "the access log loses lines: cannot write /dev/full: No space left on device"
    ]


def test_a_line_that_was_torn_does_not_spoil_the_next(path):
    dropped, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    spool, room = Spool(str(path), dropped.append), 2**32  # Far above any other file of the tests.
    path.touch()
    os.truncate(path, room - len("one\ntw"))
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        spool.put(b"one\ntwo\n")
        until(lambda: dropped)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    spool.put(b"three\n")
    spool.close(PATIENCE)
    with path.open("rb") as file:
        file.seek(room - len("one\ntw"))
        assert (file.read(), dropped) == (b"one\ntw\nthree\n", [1])
    path.unlink()


def test_writers_to_a_stuck_pipe_keep_a_bounded_amount_and_then_write_whole_lines(path):
    os.mkfifo(path)
    lines, dropped = [b"a" * 999 + b"\n", b"b" * 999 + b"\n"], []
    with os.fdopen(os.open(path, os.O_RDWR), "rb") as reader:
        spools = [Spool(str(path), dropped.append) for _ in lines]
        for spool, line in zip(spools, lines, strict=True):
            for _ in range(10):
                spool.put(line * 1000)
        kept = 20_000 - sum(dropped)
        assert kept == 2 * 1000 * (MAX_BYTES // 10**6)
        assert {reader.readline() for _ in range(kept)} == set(lines)
        for spool in spools:
            spool.close(PATIENCE)
