"""The benchmark's figures are only as good as its load's checks."""

import socket
import time
from contextlib import contextmanager, suppress
from threading import Thread

import pytest

from bench import client, load
from bench.apps import fast
from bench.failure import Failure
from bench.load import Traffic
from bench.programs import LOOPBACK, free_port, serving

ONE_AT_A_TIME = Traffic("http1", "/", down=4, connections=1, at_once=1)
HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"


@pytest.fixture
def app_port():
    with serving(fast.command(), port := free_port()):
        yield port


@pytest.fixture
def body(app_port):
    return client.get(app_port, "/bytes/4")


@contextmanager
def answering(reply, *, stall=0.0, hang_up=False):
    def serve():
        with suppress(ConnectionError), listener.accept()[0] as connection:
            pause = stall
            while connection.recv(4096):
                time.sleep(pause)
                pause = 0
                connection.sendall(reply)
                if hang_up:
                    return

    with socket.create_server((LOOPBACK, 0)) as listener:
        server = Thread(target=serve, daemon=True)
        server.start()
        with load.towards(listener.getsockname()[1], ONE_AT_A_TIME) as run:
            yield run
        server.join()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda reply: reply.replace(b"200 OK", b"502 No"), "head is wrong"),
        (lambda reply: reply.replace(b"Length: 4", b"Length: 3"), "head is wrong"),
        (lambda reply: reply[:-1] + bytes([reply[-1] ^ 1]), "body is wrong"),
        (lambda reply: reply[:-1], "closed a connection"),
    ],
)
def test_a_wrong_reply_gives_no_figure(body, spoil, complaint):
    with (
        answering(spoil(HEAD + body), hang_up=True) as run,
        pytest.raises(Failure, match=complaint),
    ):
        run.exactly(1)


def test_an_http2_reply_of_the_wrong_size_gives_no_figure(app_port):
    with load.towards(app_port, Traffic("http2", "/")) as run:
        assert run.exactly(100).requests == 100
    with (
        load.towards(app_port, Traffic("http2", "/", down=1025)) as run,
        pytest.raises(Failure, match="ended after 1024 bytes"),
    ):
        run.exactly(1)


def test_a_stall_counts_for_every_request_that_fell_due_during_it(body):
    with answering(HEAD + body, stall=0.4) as run:
        assert run.at_rate(100, 0.5).p50_ms > 100
