"""Real ports, on a virtual clock."""

import socket
from types import SimpleNamespace

import pytest
import trio

from policyd.api.listeners import Listeners
from policyd.dashboard.door import LOOK_SECONDS, Door
from policyd.dashboard.sessions import LIFE_SECONDS, Kind
from policyd.settings import Settings
from policyd.tokens import Tokens
from tests.support.ports import free_port


@pytest.fixture
async def door(journal, nursery):
    world = SimpleNamespace(journal=journal, nursery=nursery)
    projects = SimpleNamespace(world=world, services=SimpleNamespace(settings=Settings()))
    return Door(projects, Tokens(journal, trio.current_time), Listeners(None, nursery))


def is_taken(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return True
    return False


async def test_a_port_stays_open_for_a_session_and_closes_soon_after_it(door, autojump_clock):
    port = door.open(free_port())
    door.sessions.issue(Kind.SESSION, "", port)
    assert door.open(None) == door.open(port) == port
    await trio.sleep(LIFE_SECONDS[Kind.SESSION] + LOOK_SECONDS - 1)
    assert is_taken(port)
    await trio.sleep(LOOK_SECONDS + 2)
    assert not is_taken(port) and not door.ports


async def test_sessions_end_if_another_program_has_their_port_after_a_restart(door):
    with socket.create_server(("127.0.0.1", 0)) as other:
        _, exposed = door.sessions.issue(Kind.SESSION, "", other.getsockname()[1])
        _, safe = door.sessions.issue(Kind.SESSION, "", port := free_port())
        door.reopen()
    assert not door.sessions.with_secret(exposed)
    assert door.sessions.with_secret(safe) and is_taken(port)
