from contextlib import asynccontextmanager, closing

import pytest
import trio
from msgspec.structs import replace
from pydantic import ValidationError

from policyd.agents import approvals
from policyd.agents.approvals import Approvals
from policyd.agents.requests import REQUESTS
from policyd.lifecycle.verbs import Refused
from policyd.runtimes.interface import NeedsNewCopy
from policyd.settings import BadSettings, CapacitySettings
from policyd.store import Journal, StoreError
from policyd.store.approvals import MAX_ENDED, Party
from policyd.store.database import IN_MEMORY
from policyd.store.projects import MAX_OPERATIONS
from policyd.tokens import Grant, Role, Tokens
from tests.policyd.lifecycle.world import open_site, settings, several, with_room
from tests.policyd.projects.asking import SAFE, done, pool, project, resizing, scaling


class Desk:
    """An agent and an owner of the project "app"."""

    def __init__(self, site, settings):
        self.site, self.settings = site, settings
        self.tokens = Tokens(site.projects.store.journal, site.wall_clock)
        self.approvals = Approvals(site.projects, self.tokens)
        self.agent, self.owner = self.party(Role.AGENT, Grant), self.party(Role.OWNER)

    def party(self, role, grants=()):
        return Party(f"the {role}", self.tokens.make(role, role, "app", None, grants)[0].id)

    def __getitem__(self, identity):
        return self.approvals.actions.get(identity)

    def told(self, identity):
        return f"{self[identity].status}: {self[identity].message}"

    @property
    def operations(self):
        return self.site.projects.store.operations("app")

    async def ask(self, tool=Grant.SCALE, by=None, **keys):
        plain = (scaling if tool is Grant.SCALE else resizing)(self.site, **keys)
        request = REQUESTS[tool].model_validate(plain.model_dump(exclude_unset=True))
        return await self.approvals.request("app", by or self.agent, tool, request)

    async def approve(self, identity):
        await self.approvals.approve(self[identity], self.owner, self[identity].digest)
        return identity

    async def ended(self, identity):
        await self.approvals.ended(identity)
        return self[identity]

    async def restart(self, away_seconds=0):
        await self.site.kill_policyd()
        await trio.sleep(away_seconds)
        await self.site.start_policyd(self.settings)
        self.approvals = Approvals(self.site.projects, self.tokens)
        await self.approvals.run()

    def fail_to(self, write):
        """As a full disk would."""
        trigger = f"CREATE TRIGGER full BEFORE {write} BEGIN SELECT RAISE(FAIL, 'full'); END"
        self.site.projects.store.journal.run(trigger)

    def mend(self):
        self.site.projects.store.journal.run("DROP TRIGGER full")

    def forget_token(self, party):
        self.tokens.revoke(self.tokens.with_id(party.token))


@asynccontextmanager
async def desk_at(settings, **machine):
    with closing(Journal(IN_MEMORY)) as journal:
        async with open_site(journal, settings, **machine) as site:
            await trio.sleep(30)
            yield Desk(site, settings)


async def test_nothing_happens_until_approval_and_it_is_pending_until_verified(autojump_clock):
    async with desk_at(pool(1), start_seconds=5) as desk:
        action = await desk.ask(copies=3)
        await trio.sleep(600)
        assert (desk.operations, len(desk.site.machine.running)) == ([], 1)
        await desk.approve(action)
        await trio.sleep(4)
        assert (desk[action].status, desk[action].operation) == ("pending", desk.operations[0].id)
        ended = await desk.ended(action)
        assert (ended.status, ended.finished_at) == ("succeeded", desk.operations[0].finished_at)
        assert sum(process.ready for process in desk.site.machine.running) == 3
        last = desk.site.projects.store.activity("app")[0]
        assert last.operation == ended.operation
        assert all(tie in last.text for tie in (action, ended.approval.id, ended.operation))


async def test_a_success_outlasts_later_changes_its_tokens_and_its_operation(autojump_clock):
    async with desk_at(pool(1)) as desk:
        action = await desk.approve(await desk.ask(copies=2))
        await trio.sleep(10)
        desk.forget_token(desk.agent), desk.forget_token(desk.owner)
        for _ in range(MAX_OPERATIONS):
            await done(desk.site, scaling(desk.site, copies=1))
        assert desk[action].status == "succeeded"
        assert desk[action].operation not in {operation.id for operation in desk.operations}


async def test_a_key_gives_one_action_and_an_approval_is_neither_replayed_nor_moved(autojump_clock):
    async with desk_at(pool(1)) as desk:
        same = {"idempotency_key": "k", "expected_revision": 1}
        action, twin = await desk.ask(copies=2, **same), await desk.ask(copies=2)
        with pytest.raises(Refused, match="another digest"):
            await desk.approvals.approve(desk[twin], desk.owner, desk[action].digest)
        await desk.approve(action)
        with pytest.raises(Refused, match="already approved, by the owner"):
            await desk.approve(action)
        await desk.ended(action)
        assert await desk.ask(copies=2, **same) == action
        with pytest.raises(BadSettings, match="used for another request"):
            await desk.ask(copies=3, **same)
        with pytest.raises(Refused, match=r"already ended \(succeeded\)"):
            await desk.approve(action)
        with pytest.raises(Refused, match="stale: it is for revision 1, and app is at 2"):
            await desk.approve(twin)
        assert len(desk.operations) == 1
        with pytest.raises(ValidationError):
            scaling(desk.site, idempotency_key=desk[twin].operation_key)


async def test_an_action_that_nobody_approves_expires(autojump_clock):
    async with desk_at(pool(1)) as desk:
        action = await desk.ask(copies=2)
        desk.site.epoch += approvals.ACTION_SECONDS
        with pytest.raises(Refused, match="expired: nobody approved it in time"):
            await desk.approve(action)


async def alter(desk, action):
    stored = desk[action]
    desk.approvals.actions.store.update(replace(stored, request=stored.request | {"copies": 4}))


async def lose_agent(desk, _):
    desk.forget_token(desk.agent)


async def lose_approver(desk, _):
    desk.forget_token(desk.owner)


async def revoke(desk, action):
    await desk.approvals.revoke(desk[action], Party("an admin", None))


async def cancel(desk, action):
    await desk.approvals.cancel(desk[action], desk.agent)


async def outwait(desk, _):
    desk.site.epoch += approvals.APPROVAL_SECONDS


async def change(desk, _):
    await done(desk.site, scaling(desk.site, policy={"max_copies": 9}))


async def take_room(desk, _):
    small = {"capacity": CapacitySettings(memory_mb=150)}
    await desk.site.declare(desk.settings.model_copy(update=small))


@pytest.mark.parametrize(
    ("mishap", "told"),
    [
        (alter, "refused: it is not the request that was approved"),
        (lose_agent, "revoked: the agent's token"),
        (lose_approver, "revoked: the approver's token"),
        (revoke, "revoked: an admin withdrew the approval"),
        (cancel, "cancelled: by the agent"),
        (outwait, "expired: its approval ran out"),
        (change, "stale: it is for revision 1"),
        (take_room, "refused: "),
    ],
)
async def test_what_has_changed_since_the_approval_stops_it_and_is_named(
    autojump_clock, mishap, told
):
    async with desk_at(pool(1, memory_mb=100)) as desk:
        action = await desk.ask(copies=2)
        desk.fail_to("INSERT ON operations")
        await desk.approve(action)
        await trio.sleep(1)
        desk.mend()
        await mishap(desk, action)
        await trio.sleep(60)
        assert desk.told(action).startswith(told)
        assert len(desk.site.machine.running) == 1
        assert all(operation.actor != desk.agent.actor for operation in desk.operations)


@pytest.mark.parametrize("turns", [*range(6), 200])
async def test_it_is_dispatched_once_whenever_policyd_is_killed(autojump_clock, turns):
    async with desk_at(pool(1), start_seconds=5) as desk:
        action = await desk.approve(await desk.ask(copies=2))
        for _ in range(turns):
            await trio.lowlevel.checkpoint()
        await desk.restart()
        await desk.restart()
        assert (await desk.ended(action)).status == "succeeded"
        assert (len(desk.operations), len(desk.site.machine.running)) == (1, 2)


async def test_an_operation_that_was_stored_but_not_yet_linked_is_found_again(autojump_clock):
    async with desk_at(pool(1), start_seconds=5) as desk:
        action = await desk.ask(copies=2)
        await desk.approve(action)
        desk.fail_to("UPDATE ON actions")
        await trio.sleep(1)
        with pytest.raises(StoreError):
            desk[action]
        desk.mend()
        await desk.restart(away_seconds=approvals.APPROVAL_SECONDS)
        assert (await desk.ended(action)).status == "succeeded"
        assert len(desk.operations) == 1


@pytest.mark.parametrize(("halt", "status"), [(cancel, "cancelled"), (revoke, "revoked")])
async def test_a_cancel_waits_for_starts_and_keeps_the_copies_and_the_policy(
    autojump_clock, halt, status
):
    async with desk_at(pool(1), start_seconds=5) as desk:
        policy = {"enabled": True, "horizontal": True, "max_copies": 4}
        action = await desk.approve(await desk.ask(copies=3, policy=policy))
        await trio.sleep(1)
        await halt(desk, action)
        assert [process.ready for process in desk.site.machine.running] == [True] * 3
        assert (desk[action].status, desk.operations[0].status) == (status, "cancelled")
        await trio.sleep(60)
        assert len(desk.site.machine.running) == 3 and project(desk.site).in_force.scaling.enabled


async def test_a_cancelled_resize_replaces_no_further_copy(autojump_clock):
    async with desk_at(pool(3, memory_mb=64), start_seconds=5) as desk:
        machine = desk.site.machine
        machine.resize_trouble, before = NeedsNewCopy(), set(machine.running)
        action = await desk.approve(await desk.ask(Grant.RESIZE, memory_mb=96))
        await trio.sleep(1)
        await cancel(desk, action)
        after = set(machine.running)
        assert (len(after), len(after - before)) == (3, 1)
        await trio.sleep(60)
        assert set(machine.running) == after


async def test_the_changes_include_the_confirmations_that_a_request_withdraws(autojump_clock):
    async with desk_at(pool(1)) as desk:
        action = desk[await desk.ask(safety={"stateless": True}, policy={"min_copies": 1})]
        assert [(c.field, c.before, c.after) for c in action.changes] == [
            ("safety.singleton_schedules", True, False)
        ]


BOUNDED = {"memory_mb": 64, "scaling": {"min_copies": 2, "max_copies": 3, "max_memory_mb": 128}}
DATABASE = {"copies": 1, "memory_mb": 64, "kind": "database"}


@pytest.mark.parametrize(
    ("service", "tool", "keys", "told"),
    [
        (BOUNDED, Grant.SCALE, {"copies": 4}, "at most policy.max_copies, which is 3"),
        (BOUNDED, Grant.SCALE, {"copies": 1}, "at least policy.min_copies, which is 2"),
        (BOUNDED, Grant.SCALE, {"copies": 3, "safety": SAFE}, "nothing to approve"),
        (BOUNDED, Grant.SCALE, {"copies": 2, "expected_revision": 7}, "is at revision 1"),
        (BOUNDED, Grant.RESIZE, {"memory_mb": 129}, "at most policy.max_memory_mb"),
        (BOUNDED, Grant.RESIZE, {"memory_mb": None}, "may not lift a limit"),
        (BOUNDED, Grant.RESIZE_DATABASE, {"memory_mb": 96}, "is not a database"),
        ({"copies": 1, "plan": "free"}, Grant.SCALE, {"copies": 2}, "free"),
        (DATABASE, Grant.RESIZE, {"memory_mb": 96}, "only by database.scaling.request"),
        (DATABASE, Grant.RESIZE_DATABASE, {"memory_mb": 96}, "acknowledge_cost"),
        (DATABASE, Grant.SCALE, {"policy": {"vertical": True}}, "changes only policy.idle"),
    ],
)
async def test_nobody_is_asked_about_what_is_not_allowed(autojump_clock, service, tool, keys, told):
    async with desk_at(pool(**service)) as desk:
        with pytest.raises((Refused, BadSettings), match=told):
            await desk.ask(tool, **keys)
        assert desk.approvals.actions.store.newest() == []


async def test_a_database_is_resized_under_its_own_grant(autojump_clock):
    async with desk_at(pool(**DATABASE)) as desk:
        action = await desk.ask(Grant.RESIZE_DATABASE, memory_mb=96, acknowledge_cost=True)
        assert (await desk.ended(await desk.approve(action))).status == "succeeded"
        assert [process.size.memory_mb for process in desk.site.machine.running] == [96]


async def test_pending_actions_their_rate_and_their_history_are_bounded(autojump_clock):
    async with desk_at(pool(1)) as desk:
        oldest = await desk.ask(copies=2, by=desk.party(Role.AGENT, Grant))
        mine = [await desk.ask(copies=2) for _ in range(approvals.MAX_PENDING)]
        with pytest.raises(Refused, match="this agent has 10 actions pending"):
            await desk.ask(copies=2)
        for action in mine:
            await cancel(desk, action)
        for _ in range(approvals.MAX_AN_HOUR - approvals.MAX_PENDING):
            await cancel(desk, await desk.ask(copies=2))
        with pytest.raises(Refused, match="30 actions within an hour"):
            await desk.ask(copies=2)
        desk.site.epoch += 3600
        for _ in range(MAX_ENDED):
            desk.site.epoch += 150
            await cancel(desk, await desk.ask(copies=2))
        await cancel(desk, oldest)
        assert len(desk.approvals.actions.store.newest()) == MAX_ENDED
        assert (desk[mine[-1]], desk[oldest].status) == (None, "cancelled")
        with pytest.raises(Refused, match="app has 50 actions pending"):
            for _ in range(approvals.MAX_PENDING_FOR_A_PROJECT + 1):
                await desk.ask(copies=2, by=desk.party(Role.AGENT, Grant))


async def test_a_copy_that_has_not_come_is_not_started_after_a_cancel(autojump_clock):
    app = {"memory_mb": 100, "idle": {}, "scaling": {"singleton_schedules": True}}
    file = with_room(several(app=app, pr={"tier": "preview", "memory_mb": 100}), memory_mb=300)
    async with desk_at(file, start_seconds=5) as desk:
        desk.site.gateway.request(25, "pr")
        await trio.sleep(6)
        action = await desk.approve(await desk.ask(copies=3))
        await trio.sleep(1)
        await desk.approvals.cancel(desk[action], desk.agent)
        await trio.sleep(600)
        assert "cancelled: it had begun, and what it set stays in force" in desk.told(action)
        assert [process.name for process in desk.site.machine.started] == ["app", "pr", "app"]
        assert len(desk.site.machine.running) == project(desk.site).in_force.copies == 2


async def test_a_success_with_no_copy_to_verify_says_so(autojump_clock):
    async with desk_at(settings(memory_mb=100)) as desk:
        action = await desk.approve(await desk.ask(Grant.RESIZE, memory_mb=200))
        await desk.ended(action)
        assert desk.told(action) == "succeeded: no copy runs, so it is stored for the next start"


async def test_an_agent_cannot_take_the_owners_bounds_away(autojump_clock):
    async with desk_at(pool(1, scaling={"max_copies": 4})) as desk:
        with pytest.raises(BadSettings, match="max_copies: an agent may not lift a limit"):
            await desk.ask(policy={"max_copies": None})
