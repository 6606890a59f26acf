"""Traffic for end-to-end tests, and the checks that none of it was lost."""

import http.client
import itertools
import selectors
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.support.needs import require
from tests.support.service import CLIENT_SECONDS, Reply
from tests.support.waiting import until


def output_of(*command, typed=""):
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=typed, capture_output=True, text=True, timeout=CLIENT_SECONDS
    )
    assert done.returncode == 0, (words, done.stdout, done.stderr)
    return done.stdout


def url(service, path="/", scheme="http"):
    return f"{scheme}://127.0.0.1:{service.port}{path}"


def curl(service, path, *options):
    plain = ["--disable", "--noproxy", "*", "--silent", "--show-error", "--fail"]
    return output_of(require("curl"), *plain, *options, url(service, path))


def send(service, path="/", method="GET", over=None):
    """Sends a request, and gives the socket on which its reply will come."""
    client = over or service.socket()
    client.sendall(f"{method} {path} HTTP/1.1\r\nHost: {service.host}\r\n\r\n".encode())
    return client


def reply_on(client):
    """Reads the reply, and closes the socket."""
    with client, http.client.HTTPResponse(client) as response:
        response.begin()
        return Reply(response.status, response.headers, response.read())


def hold(service, path="/", method="POST", behind=0):
    """Sends a request, and gives its socket once policyd knows that it is held `behind` so many.

    Something must keep it held until the test goes on.
    """
    service.until(held=behind)  # An earlier request may still be in the count.
    client = send(service, path, method)
    service.until(held=behind + 1)
    return client


def fill_the_queue(service):
    """As `hold` with no policyd to ask, if `max_requests` is 1: of two writes, one is refused."""
    clients = [send(service, method="POST") for _ in range(2)]
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client, selectors.EVENT_READ)
        refused = until(lambda: selector.select(0))[0][0].fileobj
    clients.remove(refused)
    assert "queue is full" in reply_on(refused).headers["Proxy-Status"]
    return clients[0]


def occupy(service, until_file):
    """Keeps a write open in the recording app until the file exists, and gives its socket."""
    path = f"/?wait_for={until_file}"
    client = send(service, path, "POST")
    until(lambda: path in paths_seen(service))
    return client


def pid_in(reply):
    return reply.json()["pid"]


def was_held(reply):
    return "Server-Timing" in reply.headers


def paths_seen(*services):
    return [event["path"] for service in services for event in service.events("request")]


class Writes:
    """Constant numbered POSTs. At the end, each must have succeeded and been seen exactly once.

    Of the clients, one connects anew for each write, and the others keep their connection.
    """

    CLIENTS = 3
    PAUSE_SECONDS = 0.005

    def __init__(self, service, seen_by=None):
        self._service = service
        self._seen_by = seen_by or [service]
        self._numbers = itertools.count()
        self._replies = [{} for _ in range(self.CLIENTS)]
        self._over = threading.Event()
        self._threads = ThreadPoolExecutor(self.CLIENTS)

    def __enter__(self):
        self._clients = [self._threads.submit(self._write, n) for n in range(self.CLIENTS)]
        return self

    def __exit__(self, failure, *_):
        self._over.set()
        self._threads.shutdown(wait=not failure)
        if not failure:
            for client in self._clients:
                client.result()
            sent = [path for replies in self._replies for path in replies]
            assert sorted(paths_seen(*self._seen_by)) == sorted(sent)

    @property
    def replies(self):
        return [reply for replies in self._replies for reply in list(replies.values())]

    @property
    def pids(self):
        return set(map(pid_in, self.replies))

    def go_on(self, count=10):
        """Waits until every client has made so many more."""
        goals = [len(replies) + count for replies in self._replies]
        for client, replies, goal in zip(self._clients, self._replies, goals, strict=True):
            until(lambda: len(replies) >= goal or (client.done() and client.result()))  # noqa: B023

    def _write(self, client):
        with ExitStack() as stack:
            kept = stack.enter_context(self._service.connection()) if client else None
            while not self._over.wait(self.PAUSE_SECONDS):
                path = f"/write/{next(self._numbers)}"
                reply = self._service.request(path, "POST", b"x" * 100, over=kept)
                assert (reply.json()["path"], reply.json()["length"]) == (path, 100)
                self._replies[client][path] = reply
