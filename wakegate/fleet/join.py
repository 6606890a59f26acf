"""`wakegate fleet join`: what a host runs for as long as it is in the fleet."""

import os
import re
import signal
import socket
import sys
import time
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from protocols.pasted import unquoted
from wakegate.arguments.fleet import slot_count
from wakegate.client import Client, Document
from wakegate.endpoints import Remote, setting
from wakegate.failures import BadInput, Failure, Invalid, Unauthorized
from wakegate.fleet import engine, use
from wakegate.fleet.membership import Membership, Record
from wakegate.state import StateFolder
from wakegate.terminal import complain, printable

FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.25, 10
REFUSED_HOURS = 24
"""For which it bears being unknown: policyd may be running on the wrong state for a while."""


def run(options: Namespace) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Taken away, so that the command does not inherit it.
    token = unquoted(os.environ.pop("WAKEGATE_JOIN_TOKEN", ""))
    url = setting("WAKEGATE_JOIN_URL")
    if not re.fullmatch(r"[!-~]*", token):
        raise BadInput("$WAKEGATE_JOIN_TOKEN: allowed only the secret that `fleet invite` printed")
    if options.used is not None and options.command:
        raise BadInput("--used and a command each give the use; leave one out")
    options.slots = _slots_in_environment() if options.slots is None else options.slots
    record = Record.of(StateFolder(options.state_dir).path, token)
    if not (url := url or (record.load() or Membership("")).url):
        raise BadInput("$WAKEGATE_JOIN_URL is not set; give it the address of policyd's API")
    policyd = Remote(url, "$WAKEGATE_JOIN_URL")
    with record.held():
        membership = record.load() or Membership(url)
        membership.url = url
        _Host(options, policyd, record, membership).serve(token)


def _slots_in_environment() -> int | None:
    try:
        return slot_count(text) if (text := setting("WAKEGATE_SLOTS")) else None
    except ArgumentTypeError as error:
        raise BadInput(f"$WAKEGATE_SLOTS: {error}") from None


class _Host:
    def __init__(self, options: Namespace, policyd: Remote, record: Record, me: Membership) -> None:
        self._options, self._policyd, self._record, self._me = options, policyd, record, me
        self._troubles: dict[str, str] = {}
        self._node = me.own_node
        self._beat: float = MAX_PAUSE_SECONDS

    def serve(self, token: str) -> None:
        self._record.save(self._me)
        if not self._me.host:
            self._enter(token)
        complain(f"this is host {self._me.host}")
        if not (self._me.in_swarm or self._options.command or self._options.used is not None):
            complain("nothing reports this host's use, so it is never given back; see --help")
        while True:
            try:
                answer = self._insist("heartbeat", self._me.credential, REFUSED_HOURS)
            except Unauthorized:
                complain(f"policyd has not known this host for {REFUSED_HOURS} h")
                answer = {"dismissed": True}
            if answer["dismissed"]:
                self._cordon(True)
                self._measure()
                complain("this host has left the fleet")
                return
            self._beat = answer["heartbeat_seconds"]
            if answer["cordoned"] == self._me.cordoned:
                time.sleep(self._beat)
            self._cordon(answer["cordoned"])

    def _enter(self, token: str) -> None:
        if not token:
            raise Failure("this host has not joined yet, so it still needs $WAKEGATE_JOIN_TOKEN")
        # Whoever typed a wrong token wants to know at once. A bought host was given the right one.
        is_bought = bool(os.environ.get("WAKEGATE_HOST_ID"))
        try:
            answer = self._insist("join", token, REFUSED_HOURS if is_bought else 0)
        except Unauthorized:
            self._record.remove()
            raise BadInput(
                "$WAKEGATE_JOIN_TOKEN is unknown, used or expired;"
                " `wakegate fleet invite` makes another"
            ) from None
        me = self._me
        me.host, me.registry, me.invitation = answer["host"], answer["registry"], answer["swarm"]
        me.in_swarm, me.stale_nodes = bool(me.invitation), self._record.clear_predecessors()
        self._record.save(me)

    def _insist(self, route: str, secret: str, refused_hours: int) -> Document:
        """Outlasts a policyd that is away. Each try is made afresh, so no report is stale."""
        pause, gives_up = FIRST_PAUSE_SECONDS, None
        while True:
            body = self._introduction() if route == "join" else self._report()
            with self._bearing("reporting to policyd"):
                try:
                    return Client(self._policyd, secret).call("POST", f"fleet/{route}", body=body)
                except Unauthorized:
                    gives_up = gives_up or time.monotonic() + refused_hours * 3600
                    if time.monotonic() >= gives_up:
                        raise
                    limit = f"it gives up after {refused_hours} h"
                    raise Failure(f"policyd does not know this host; {limit}") from None
            time.sleep(min(pause, self._beat))
            pause = min(pause * 2, MAX_PAUSE_SECONDS)

    def _introduction(self) -> Document:
        name = self._options.name or printable(socket.gethostname())[:100]
        return {"credential": self._me.credential, "name": name}

    def _report(self) -> Document:
        if self._me.in_swarm:
            with self._bearing("being in the swarm"):
                self._node = self._be_a_node()
        return {**self._measure()._asdict(), "node": self._node, "cordoned": self._me.cordoned}

    def _measure(self) -> use.Use:
        """Tells of the cordon first, so that no work can come after a count of none."""
        options, me = self._options, self._me
        with self._bearing("measuring the use"):
            if file := options.cordon_file:
                try:
                    file.touch() if me.cordoned else file.unlink(missing_ok=True)
                except OSError as error:
                    raise Failure(f"cannot change {file}: {error.strerror}") from None
            if not options.command:
                return use.Use(options.used, options.slots)
            variables = {"WAKEGATE_CORDONED": str(me.cordoned).lower()}
            variables |= {"WAKEGATE_HOST_ID": me.host or ""}
            variables |= {"WAKEGATE_REGISTRY": me.registry} if me.registry else {}
            return use.ask(options.command, variables, options.slots)
        return use.Use(None, options.slots)

    def _be_a_node(self) -> str | None:
        me, node = self._me, engine.node()
        if not me.invitation:
            return node
        if node in me.stale_nodes:
            engine.leave()
            node = None
        if node:
            complain(f"the engine is in a swarm already, as node {node}, and stays there")
        else:
            engine.join(me.invitation["token"], me.invitation["managers"])
            node = me.own_node = engine.node()
            complain(f"the engine joined the swarm as node {node}")
        me.invitation = None
        self._record.save(me)
        return node

    def _cordon(self, cordoned: bool) -> None:
        if cordoned != self._me.cordoned:
            self._me.cordoned = cordoned
            complain("cordoned: take no new work" if cordoned else "no longer cordoned")
            with self._bearing("storing the cordon"):
                self._record.save(self._me)

    @contextmanager
    def _bearing(self, doing: str) -> Iterator[None]:
        """Goes on after a failure that may pass, and logs only what has changed."""
        try:
            yield
        except (Unauthorized, Invalid):
            raise
        except Failure as failure:
            if self._troubles.get(doing) != str(failure):
                complain(f"{doing} failed, and will be tried again: {failure}")
            self._troubles[doing] = str(failure)
        else:
            if self._troubles.pop(doing, None):
                complain(f"{doing} works again")
