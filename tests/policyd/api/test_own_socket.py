"""How api.sock differs from TCP, over real sockets and on a virtual clock."""

import socket

import pytest
import trio
from starlette.responses import Response, StreamingResponse

from policyd.api.connection import HEAD_SECONDS, MAX_WAITING, WRITE_SECONDS
from policyd.api.gate import Gate
from policyd.api.own_socket import serve_own_socket
from tests.policyd.api.replies import rest_of

GET = b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"
LARGE = 2**23


async def routes(scope, receive, send):
    async def chunks():
        yield bytes(LARGE)

    reply = StreamingResponse(chunks()) if scope["path"] == "/stream" else Response("fine")
    await reply(scope, receive, send)


@pytest.fixture
async def connect(nursery):
    listener, clients = socket.socket(socket.AF_UNIX), []
    listener.bind("")
    listener.listen(2 * MAX_WAITING)
    address = listener.getsockname()
    nursery.start_soon(serve_own_socket, listener, Gate(routes, tokens=None))

    async def connect(sent=b""):
        clients.append(client := trio.SocketStream(trio.socket.socket(socket.AF_UNIX)))
        await client.socket.connect(address)
        await client.send_all(sent)
        return client

    yield connect
    for client in clients:
        client.socket.close()


async def test_a_connection_carries_requests_until_it_is_left_idle(connect, autojump_clock):
    post = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n{}"
    client = await connect(GET.replace(b"GET", b"HEAD") + post)
    await trio.sleep(1)
    await client.send_all(GET)
    replies = await rest_of(client)
    assert replies.count(b"HTTP/1.1 200") == 3 and replies.count(b"fine") == 2
    assert trio.current_time() == pytest.approx(1 + HEAD_SECONDS)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET / HTTP/1.0\r\n\r\n", b"200"),
        (GET.replace(b"Host", b"Connection: close\r\nHost"), b"200"),
        (b"PUT / HTTP/1.1\r\nHost: x\r\nAuthorization: no\r\nContent-Length: 9\r\n\r\n", b"401"),
        (b"nonsense\r\n\r\n", b"400"),
    ],
    ids=["HTTP/1.0", "asked for", "a body left unread", "nonsense"],
)
async def test_a_last_reply_says_so_and_ends_at_once(connect, autojump_clock, sent, status):
    reply = await rest_of(await connect(sent))
    assert reply.split()[1] == status and b"connection: close" in reply.lower()
    assert trio.current_time() == 0


async def test_a_stream_waits_for_its_reader_for_any_time(connect, autojump_clock):
    client = await connect(GET.replace(b"/ ", b"/stream "))
    await trio.sleep(10 * WRITE_SECONDS)
    reply = await rest_of(client)
    assert reply.count(0) == LARGE and reply.endswith(b"\r\n0\r\n\r\n")


async def test_no_silent_client_is_put_out_for_newer_ones(connect, autojump_clock):
    oldest, *_ = [await connect() for _ in range(MAX_WAITING + 1)]
    await trio.sleep(1)
    await oldest.send_all(GET)
    assert (await rest_of(oldest)).endswith(b"fine")
