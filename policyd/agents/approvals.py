"""An agent asks, a person approves, and only then does policyd act."""

import logging
import secrets

import trio
from msgspec.structs import replace
from pydantic import ValidationError

from policyd.agents.actions import Actions
from policyd.agents.checks import vet
from policyd.agents.halting import halt
from policyd.agents.requests import REQUESTS, AgentRequest
from policyd.lifecycle.verbs import Refused
from policyd.projects.projects import Projects
from policyd.projects.runner import STORE_RETRY_SECONDS
from policyd.settings import BadSettings
from policyd.settings.values import DAY
from policyd.store import StoreError
from policyd.store.approvals import Action, ActionStatus, Party, Receipt
from policyd.tokens import Grant, Tokens

ACTION_SECONDS = DAY
APPROVAL_SECONDS = 15 * 60
MAX_PENDING = 10
MAX_AN_HOUR = 30
"""Both for each agent, so that none wears out an approver or floods the activity log."""
MAX_PENDING_FOR_A_PROJECT = 50

log = logging.getLogger(__name__)


class Approvals:
    """Its caller knows who may call what. Each call returns when its effect is on disk."""

    def __init__(self, projects: Projects, tokens: Tokens) -> None:
        self.actions = Actions(projects, tokens)
        self._projects, self._clock = projects, tokens.clock

    async def run(self) -> None:
        """Goes on with what was approved before a restart."""
        try:
            for action in self.actions.store.newest(only_pending=True):
                if action.approval:
                    self._projects.world.nursery.start_soon(self._carry_out, action.id)
        except StoreError as error:
            log.error("%s", error)

    async def request(self, name: str, agent: Party, tool: Grant, request: AgentRequest) -> str:
        """Gives the action's id. Raises BadSettings, Refused or StoreError."""
        body = request.model_dump(mode="json", exclude_unset=True)
        action = self.actions.store.with_key(agent.token or "", request.idempotency_key)
        if action and (action.tool, action.request) != (tool, body):
            raise BadSettings.about(
                "idempotency_key",
                f"it was used for another request (action {action.id}), and an approval holds only"
                " for that one; choose a new key",
            )
        if not action:
            changes, now = vet(self._projects, name, tool, request), self._clock()
            self._check_allowance(name, agent)
            identity = secrets.token_hex(8)
            action = Action(identity, name, agent, tool, body, changes, now, now + ACTION_SECONDS)
            fields = ", ".join(change.field for change in changes)
            self.actions.add(action, f"asked for approval of action {identity}, to change {fields}")
        await self._projects.store.flush()
        return action.id

    async def approve(self, action: Action, by: Party, digest: str) -> None:
        """`digest` is that of what the approver saw. Raises Refused or StoreError."""
        _check_undecided(action)
        if digest != action.digest:
            raise Refused(f"action {action.id} has another digest; look at it again")
        self._confirmed(action)
        now, identity = self._clock(), secrets.token_hex(8)
        receipt = Receipt(identity, by, digest, action.revision, now, now + APPROVAL_SECONDS)
        deed = f"gave approval {identity} to action {action.id}, at revision {action.revision}"
        self.actions.update(replace(action, approval=receipt), by.actor, deed)
        self._projects.world.nursery.start_soon(self._carry_out, action.id)
        await self._projects.store.flush()

    async def deny(self, action: Action, by: Party, reason: str) -> None:
        _check_undecided(action)
        why = f"by {by.actor}" + (f", who says {reason!r}" if reason else "")
        self.actions.end(action, ActionStatus.DENIED, why, by.actor)
        await self._projects.store.flush()

    async def revoke(self, action: Action, by: Party) -> None:
        _check_pending(action)
        if not action.approval:
            raise Refused(f"action {action.id} has no approval to revoke; deny it instead")
        revoked = replace(action, approval=replace(action.approval, revoked_by=by.actor))
        deed = f"revoked approval {action.approval.id} of action {action.id}"
        await self._halt(self.actions.update(revoked, by.actor, deed), by.actor)

    async def cancel(self, action: Action, by: Party) -> None:
        """One that has ended stays as it is."""
        if action.is_pending and not action.operation:
            self.actions.end(action, ActionStatus.CANCELLED, f"by {by.actor}", by.actor)
        if action.is_pending or action.status is ActionStatus.CANCELLED:
            await self._halt(action, by.actor)

    async def ended(self, identity: str) -> None:
        await self.actions.changed.until(
            lambda: not (action := self.actions.get(identity)) or not action.is_pending
        )

    def _check_allowance(self, name: str, agent: Party) -> None:
        pending = self.actions.newest(name, None, only_pending=True)
        if len(pending) >= MAX_PENDING_FOR_A_PROJECT:
            raise Refused(f"{name} has {len(pending)} actions pending; wait until some have ended")
        if sum(action.agent == agent for action in pending) >= MAX_PENDING:
            raise Refused(f"this agent has {MAX_PENDING} actions pending; cancel one, or wait")
        last, now = self.actions.store.newest(agent=agent.token, most=MAX_AN_HOUR), self._clock()
        if sum(0 <= now - action.created_at < 3600 for action in last) >= MAX_AN_HOUR:
            raise Refused(f"this agent has asked for {MAX_AN_HOUR} actions within an hour; wait")

    def _confirmed(self, action: Action) -> AgentRequest:
        """Its request, if the project's policy, plan and room still allow it. Raises Refused."""
        try:
            request = REQUESTS[action.tool].model_validate(action.request)
            changes = vet(self._projects, action.project, action.tool, request)
        except (BadSettings, ValidationError) as error:
            raise Refused(f"it is not allowed any more: {error}") from None
        if {c.field: c for c in changes} != {c.field: c for c in action.changes}:
            raise Refused("it would now change something other than what it shows")
        return request

    async def _carry_out(self, identity: str) -> None:
        while True:
            try:
                await self._projects.store.flush()  # The receipt, before anything is done on it.
                await self._dispatch(identity)
                await self._see_out(identity)
                return
            except StoreError as error:
                log.error("action %s waits for the disk: %s", identity, error)
                await trio.sleep(STORE_RETRY_SECONDS)

    async def _dispatch(self, identity: str) -> None:
        """Nothing is awaited between the checks, which `get` begins, and the act."""
        action = self.actions.get(identity)
        if not action or not action.is_pending or action.operation:
            return
        if self._projects.services.shutting_down:
            return  # The next policyd goes on with it.
        assert action.approval
        why = f"action {identity} has approval {action.approval.id} by {action.approval.by.actor}"
        try:
            keyed = self._confirmed(action).model_copy(
                update={"idempotency_key": action.operation_key}
            )
            await self._projects.ask(action.project, keyed, action.agent.actor, why)
        except (Refused, BadSettings) as refusal:
            self.actions.end(action, ActionStatus.REFUSED, str(refusal))

    async def _see_out(self, identity: str) -> None:
        """Stores the verdict as soon as there is one, since operations are not kept for ever."""
        action = self.actions.get(identity)
        if action and action.approval and action.operation:
            if by := action.approval.revoked_by:  # Just before a crash.
                await self._projects.cancel(action.project, action.operation, by)
            else:
                await self._projects.finished(action.project, action.operation)
            self.actions.settle(identity)
        self.actions.changed.ring()

    async def _halt(self, action: Action, actor: str) -> None:
        await halt(self._projects, action, actor)
        self.actions.settle(action.id)
        await self._projects.store.flush()


def _check_pending(action: Action) -> None:
    if not action.is_pending:
        ending = f"{action.status}: {action.message}".removesuffix(": ")
        raise Refused(f"action {action.id} has already ended ({ending})")


def _check_undecided(action: Action) -> None:
    _check_pending(action)
    if action.approval:
        raise Refused(f"action {action.id} is already approved, by {action.approval.by.actor}")
