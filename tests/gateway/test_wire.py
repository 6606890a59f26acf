import asyncio
import socket

from gateway.entrance import Entrance
from gateway.http1_client import serve_http1
from gateway.poller import Poller
from gateway.visitor import Visitor
from gateway.wire import Wire


class CountingLoop(asyncio.SelectorEventLoop):
    asked = 0

    def call_soon(self, *args, **options):
        self.asked += 1
        return super().call_soon(*args, **options)

    def turn(self):
        self.stop()
        self.run_forever()


def test_a_wire_that_always_has_work_gets_no_growing_share_of_the_loop():
    loop, entrance = CountingLoop(), Entrance()
    entrance.head_seconds = 60
    client, ours = socket.socketpair()
    serve_http1(Visitor(Wire(poller := Poller(loop), ours.detach(), True), entrance, b""))
    try:
        client.sendall(b"\r\n" * 20_000)
        for _ in range(50):
            client.sendall(b"\r\n")
            loop.turn()
        assert 0 < loop.asked <= 50
    finally:
        poller.abort()
        client.close()
        loop.close()
