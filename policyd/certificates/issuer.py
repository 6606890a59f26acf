"""Runs orders, and puts their proofs where the authority will look."""

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from subprocess import DEVNULL, PIPE

import msgspec
import trio

from policyd.bell import Bell
from policyd.certificates import dns_hook
from policyd.certificates.messages import Failed, Issued, Order, OrderFailed, Proofs, Reply
from policyd.certificates.pem import BadPem, Certificate, parse_certificate
from policyd.certificates.renewal import Subject
from policyd.certificates.vault import Vault
from policyd.child import child
from policyd.gateways.roster import Roster
from policyd.settings import Settings

MAX_ORDERS = 4
MAX_REPLY_BYTES = 2**20
MAX_REASON_LENGTH = 500
REPLY_SECONDS = 600
GATEWAY_SECONDS = 120

_COMMAND = (sys.executable, "-P", "-X", "utf8", "-m", "policyd.certificates.order")


class Issuer:
    def __init__(self, vault: Vault, roster: Roster) -> None:
        self.settings = Settings()
        self._vault = vault
        self._roster = roster
        self._tokens: dict[str, str] = {}
        self._under_way: list[set[str]] = []
        self._finished = Bell()
        self._signing_in = trio.Lock()  # Or two first orders might each open an account.

    async def issue(self, subject: Subject) -> Certificate:
        """Raises OrderFailed."""
        if self.settings.gateway.http:
            await self._roster.changed.until(lambda: self._roster.connected)
        try:
            async with self._turn(set(subject.names)):
                issued = await self._order(subject)
            pem = issued.chain.encode(), issued.private.encode()
            return await trio.to_thread.run_sync(parse_certificate, *pem, "the reply", "our key")
        except (OSError, BadPem, msgspec.DecodeError, trio.BrokenResourceError) as error:
            raise OrderFailed(str(error)) from None

    @asynccontextmanager
    async def _turn(self, names: set[str]) -> AsyncIterator[None]:
        """Orders with a name in common may be given the same challenge, so they take turns."""
        others = self._under_way
        await self._finished.until(
            lambda: len(others) < MAX_ORDERS and all(map(names.isdisjoint, others))
        )
        others.append(names)
        try:
            yield
        finally:
            others.remove(names)
            self._finished.ring()

    async def _order(self, subject: Subject) -> Issued:
        acme, by_http = self.settings.acme, bool(self.settings.gateway.http)
        async with AsyncExitStack() as stack:
            process = await stack.enter_async_context(
                child(_COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            )
            async with self._signing_in:
                key = await trio.to_thread.run_sync(self._vault.account_key, subject.directory)
                ca = str(acme.ca) if acme.ca else None
                order = Order(subject.directory, ca, acme.email, key, subject.names, by_http)
                proofs = await _ask(process, msgspec.json.encode(order))
            assert isinstance(proofs, Proofs)
            await stack.enter_async_context(dns_hook.published(acme, proofs.records))
            if proofs.tokens:
                await stack.enter_async_context(self._answering(proofs.tokens))
            issued = await _ask(process, b"")
        assert isinstance(issued, Issued)
        return issued

    @asynccontextmanager
    async def _answering(self, tokens: dict[str, str]) -> AsyncIterator[None]:
        roster = self._roster
        self._tokens |= tokens
        roster.table.set_challenges(self._tokens)
        try:
            with trio.move_on_after(GATEWAY_SECONDS) as waiting:
                await roster.changed.until(lambda: roster.connected and roster.routes_in_force)
            if waiting.cancelled_caught:
                raise OrderFailed("no gateway was there to answer the challenge")
            yield
        finally:
            self._tokens = {key: text for key, text in self._tokens.items() if key not in tokens}
            roster.table.set_challenges(self._tokens)


async def _ask(process: trio.Process, line: bytes) -> Proofs | Issued:
    assert process.stdio
    answer = b""
    with trio.move_on_after(REPLY_SECONDS):
        await process.stdio.send_all(line + b"\n")
        while not answer.endswith(b"\n"):
            if len(answer) > MAX_REPLY_BYTES or not (more := await process.stdio.receive_some()):
                raise OrderFailed("the process of the order broke off")
            answer += more
        reply: Reply = msgspec.json.decode(answer, type=Reply)
        if isinstance(reply, Failed):
            words = "".join(filter(str.isprintable, " ".join(reply.reason.split())))
            raise OrderFailed(words[:MAX_REASON_LENGTH], rate_limited=reply.rate_limited)
        return reply
    raise OrderFailed(f"the authority did not answer within {REPLY_SECONDS} s")
