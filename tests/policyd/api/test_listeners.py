import socket
from contextlib import ExitStack
from types import SimpleNamespace

import trio
from pytest import approx
from starlette.responses import Response

from policyd.api.listeners import ACCEPT_PAUSE, BURST, BURST_PAUSE, Listeners, listening
from policyd.bell import Bell
from policyd.settings import Settings
from protocols.address import Address


async def test_a_burst_of_clients_is_taken_quickly_and_the_rest_at_a_pace(nursery, autojump_clock):
    accepted = []
    with listening(Address("127.0.0.1", 0)) as listener, ExitStack() as clients:
        for _ in range(BURST + 30):
            clients.enter_context(socket.create_connection(listener.getsockname()))
        listeners = Listeners(SimpleNamespace(settings=Settings(), changed=Bell()), nursery)
        await nursery.start(listeners.serve, Response())
        nursery.start_soon(listeners.accept, listener, lambda: accepted.append(trio.current_time()))
        while len(accepted) < BURST + 30:
            await trio.sleep(0.1)
    assert accepted[BURST] - accepted[0] == approx(BURST * BURST_PAUSE)
    assert accepted[-1] - accepted[-11] == approx(10 * ACCEPT_PAUSE)
