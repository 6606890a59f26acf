import os
import subprocess
import threading
from contextlib import nullcontext

import pytest
import trio
import trio.testing

from policyd.runtimes.sweep import sweep


def pids(answers):
    return [process.pid for process, yes in answers.items() if yes]


async def test_those_who_ask_together_share_a_pass_and_get_their_own_answers():
    looks_at_us = []

    async def find(pid):
        def has_pid(process, marks):
            if process.pid == os.getpid():
                looks_at_us.append(marks)
            return process.pid == pid

        assert pids(await sweep(has_pid)) == [pid]

    async with trio.open_nursery() as nursery:
        for pid in 25 * [os.getpid(), os.getppid()]:
            nursery.start_soon(find, pid)
    assert len(looks_at_us) == 50 and len(set(looks_at_us)) <= 2


@pytest.mark.parametrize("first_fails", [False, True])
async def test_one_who_asks_during_a_pass_gets_a_new_one(first_fails):
    begun, go_on = threading.Event(), threading.Event()

    def slowly(*_):
        begun.set()
        go_on.wait()
        if first_fails:
            raise OSError("too many open files")
        return False

    async def ask_first():
        with pytest.raises(OSError) if first_fails else nullcontext():
            await sweep(slowly)

    async def let_it_end():
        await trio.testing.wait_all_tasks_blocked()
        go_on.set()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask_first)
        await trio.to_thread.run_sync(begun.wait)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as newcomer:
            nursery.start_soon(let_it_end)
            answers = await sweep(lambda process, _: process.pid == newcomer.pid)
    assert pids(answers) == [newcomer.pid]
