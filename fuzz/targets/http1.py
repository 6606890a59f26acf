"""HTTP/1.1 from clients and from copies, through the scanner, both codecs and the relay."""

from collections.abc import Iterator

from fuzz.script import Act, Setting, Step, Who, play, written
from tests.protocols.http1.differences import LENIENT, STRICTER

IS_PLAIN_PYTHON = False
QUICK_INPUTS = 600

GET = b"GET /in?a=b HTTP/1.1\r\nHost: a\r\nUser-Agent: b\r\nAccept: text/html\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nKeep-Alive: 1\r\n\r\nok"
CHUNKS = b"Transfer-Encoding: chunked\r\n\r\n2;a=b\r\nab\r\nA\r\n0123456789\r\n0\r\nA: b\r\n\r\n"
BULK = b"Content-Length: 102400\r\n\r\n"
UPGRADE = b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
REQUESTS = (
    GET,
    b"\r\nHEAD /up HTTP/1.1\r\nHost: B.a.:80\r\nTE: trailers\r\n"
    b"Connection: a, close\r\nA: b\r\n\r\n",
    b"GET http://[::1]:8/in/%2e./ HTTP/1.0\r\nConnection: keep-alive\r\n"
    b"Proxy-Connection: a\r\n\r\n",
    b"OPTIONS * HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: [::1]:2, 192.0.2.9:1\r\nX_Real_IP: a\r\n"
    b"X-Forwarded-Proto: https\r\nX-Forwarded-Host: b\r\nForwarded: a\r\n\r\n",
    b"PUT / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\nhello",
    b"POST / HTTP/1.1\r\nHost: a\r\ngrpc-timeout: 5S\r\n" + CHUNKS,
    b"GET / HTTP/1.1\r\nHost: a\r\n" + UPGRADE,
    b"GET / HTTP/1.1\r\nHost: a\r\nSec-Fetch-Mode: navigate\r\n"
    + UPGRADE.replace(b"websocket", b"h2c"),
    b"OPTIONS / HTTP/1.1\r\nHost: a\r\nWakegate-Ready: ?1\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: a\r\nA: " + b"b" * 990 + b"\r\n\r\n",
)
REPLIES = (
    OK,
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 \r\n" + CHUNKS,
    b"HTTP/1.0 404 No\nConnection: close\nProxy-Authenticate: a\n\nuntil the close",
    b"HTTP/1.1 304 \r\nContent-Length: 9\r\n\r\n",
    b"HTTP/1.1 204 \r\n\r\n",
    b"HTTP/1.1 101 \r\n" + UPGRADE + b"tunnel",
)
MISHAPS = (
    *(Step(who, act) for who in (Who.CLIENT, Who.COPY) for act in (Act.SHUT, Act.CLOSE)),
    *(Step(Who.CLIENT, Act.POOL, number) for number in (0, 2, 3)),
    Step(Who.CLIENT, Act.WAIT, 120),
    Step(Who.CLIENT, Act.CLOSE_PORT, 0),
    Step(Who.CLIENT, Act.CLOSE_PORT, 1),
)
WAKE = Step(Who.CLIENT, Act.POOL, 1)


def check(data: bytes) -> None:
    play(data, Act.CLOSE_PORT, Setting.ASLEEP | Setting.SCREENED)


def ask(text: bytes, act: Act = Act.SAY) -> Step:
    return Step(Who.CLIENT, act, 4, 0, text)


def answer(text: bytes, act: Act = Act.SAY) -> Step:
    return Step(Who.COPY, act, 4, 0, text)


def seeds() -> Iterator[bytes]:
    for request in REQUESTS:
        for reply in REPLIES:
            yield written(0, ask(request + GET), answer(reply), answer(OK), MISHAPS[2])
        slowly = ask(request, Act.DRIBBLE), WAKE, answer(REPLIES[1], Act.DRIBBLE)
        yield written(Setting.ASLEEP | Setting.SCREENED, *slowly)
    for example in (each.example for each in (STRICTER | LENIENT).values()):
        is_reply = example.startswith(b"HTTP/")
        yield written(0, ask(GET if is_reply else example), answer(example if is_reply else OK))
    again = ask(GET), answer(OK), Step(Who.CLIENT, Act.CONNECT), ask(GET)
    for mishap in MISHAPS:
        yield written(0, *again, mishap, answer(OK[:-1]), mishap, ask(GET))
    deaf, wait = Step(Who.CLIENT, Act.LISTEN, 1), Step(Who.CLIENT, Act.WAIT, 80)
    yield written(0, ask(GET), answer(OK), ask(GET[:20]), wait)
    yield written(Setting.ASLEEP | Setting.SCREENED, ask(REQUESTS[7]), wait)
    for opening in (b"", b"0\r\n"):  # An endless size line, and endless trailers.
        yield written(
            0, ask(REQUESTS[5].partition(b"2;")[0] + opening), Step(Who.CLIENT, Act.POUR, 17)
        )
    yield written(0, ask(GET), *[Step(Who.COPY, Act.POUR, 129)] * 2)
    long_head = (
        answer(b"HTTP/1.1 200 OK\r\nA: "),
        Step(Who.COPY, Act.POUR, 100),
        answer(b"\r\n\r\n"),
    )
    yield written(0, ask(GET), deaf, *long_head, MISHAPS[0], wait)
    upload = ask(b"PUT / HTTP/1.1\r\nHost: a\r\n" + BULK), Step(Who.CLIENT, Act.POUR, 100)
    download = answer(b"HTTP/1.1 200 OK\r\n" + BULK), Step(Who.COPY, Act.POUR, 100)
    yield written(Setting.ASLEEP, *upload, WAKE, deaf, *download)
