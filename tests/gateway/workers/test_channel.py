import socket

import pytest

from gateway.workers.channel import Channel, Port, port_in


@pytest.mark.parametrize(
    "garbled", [b"{", b'["\xff"]', b"[" * 60_000], ids=["cut short", "not text", "deep"]
)
def test_a_garbled_message_has_no_words_and_the_next_is_heard(garbled):
    near, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with near, far:
        far.send(garbled)
        Channel(far).send("borrow", port := Port("::1", 80, False))
        assert Channel(near).receive() == ([], None)
        (verb, words), _ = Channel(near).receive()
    assert (verb, port_in(words)) == ("borrow", port)


@pytest.mark.parametrize(
    "words", [1, ["", 80], [0, 80, False], ["", "80", False], ["", 65536, False], ["\0", 80, False]]
)
def test_what_could_not_be_bound_is_no_port(words):
    assert port_in(words) is None
