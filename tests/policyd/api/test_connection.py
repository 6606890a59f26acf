"""The bounds on a client, over real sockets and on a virtual clock."""

import pytest
import trio
from starlette.responses import Response, StreamingResponse

from policyd.api.connection import HEAD_SECONDS, MAX_WAITING, WRITE_SECONDS, Connection, Lobby
from policyd.api.gate import BODY_SECONDS, Gate
from tests.policyd.api.replies import rest_of

POST = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n"


async def fine(scope, receive, send):
    await Gate(Response("fine"), tokens=None)(scope | {"own_socket": True}, receive, send)


@pytest.fixture
async def connect(nursery):
    lobby, clients = Lobby(), []

    def connect(app=fine):
        ours, theirs = trio.socket.socketpair()
        nursery.start_soon(Connection(theirs, None, lobby).serve, app)
        clients.append(trio.SocketStream(ours))
        return clients[-1]

    yield connect
    for client in clients:
        client.socket.close()


async def test_a_head_that_trickles_is_cut_off_at_its_deadline(connect, autojump_clock):
    client = connect()
    with pytest.raises(trio.BrokenResourceError):
        for byte in POST:
            await client.send_all(bytes([byte]))
            await trio.sleep(0.9)
    assert HEAD_SECONDS <= trio.current_time() < HEAD_SECONDS + 1


async def test_a_body_that_does_not_come_is_answered_at_its_deadline(connect, autojump_clock):
    client = connect()
    await client.send_all(POST + b"\r\n{")
    assert (await client.receive_some()).startswith(b"HTTP/1.1 408")
    assert trio.current_time() == pytest.approx(BODY_SECONDS, abs=1)


@pytest.mark.parametrize(
    ("sent", "status"),
    [(b"nonsense\r\n\r\n", b"400"), (POST + b"X: " + b"y" * 40_000, b"431")],
    ids=["nonsense", "an endless head"],
)
async def test_what_is_no_request_gets_a_problem(connect, sent, status):
    client = connect()
    await client.send_all(sent)
    reply = await rest_of(client)
    assert reply.split()[1] == status and b"application/problem+json" in reply


async def test_a_client_that_expects_100_is_told_to_go_on(connect, autojump_clock):
    client = connect()
    await client.send_all(POST + b"Expect: 100-continue\r\n\r\n")
    assert (await client.receive_some()).startswith(b"HTTP/1.1 100")
    await client.send_all(b"{}")
    assert (await rest_of(client)).endswith(b"\r\n\r\nfine")


async def test_the_reply_to_head_has_no_body(connect, autojump_clock):
    client = connect()
    await client.send_all(b"HEAD / HTTP/1.1\r\nHost: x\r\n\r\n")
    reply = await rest_of(client)
    assert reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"\r\n\r\n")


async def test_a_client_that_does_not_read_is_dropped(connect, autojump_clock):
    ended = trio.Event()

    class Endless:
        def __aiter__(self):
            return self

        async def __anext__(self):
            return bytes(65536)

    async def app(*asgi):
        await StreamingResponse(Endless())(*asgi)
        ended.set()

    await connect(app).send_all(POST + b"\r\n{}")
    await ended.wait()
    assert trio.current_time() == pytest.approx(WRITE_SECONDS, abs=1)


async def test_the_oldest_silent_client_makes_room(connect, autojump_clock):
    oldest = connect()
    await trio.sleep(1)
    newest = [connect() for _ in range(MAX_WAITING)][-1]
    assert await rest_of(oldest) == b"" and trio.current_time() < HEAD_SECONDS
    await newest.send_all(POST + b"\r\n{}")
    assert (await rest_of(newest)).endswith(b"fine")
