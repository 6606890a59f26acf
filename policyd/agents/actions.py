"""The record of actions. Each is brought up to date when it is read, so none needs a timer."""

from typing import Any

from msgspec.structs import replace

from policyd.bell import Bell
from policyd.projects.projects import Projects
from policyd.store.approvals import Action, ActionStatus, ActionStore
from policyd.store.projects import Kind, Operation, Status
from policyd.tokens import Role, Tokens


class Actions:
    """Each call may raise StoreError. Nothing that it gives may be kept across an await."""

    def __init__(self, projects: Projects, tokens: Tokens) -> None:
        self.store = ActionStore(projects.store.journal)
        self.changed = Bell()
        self._projects, self._tokens = projects, tokens

    def get(self, identity: str) -> Action | None:
        """None if it is forgotten, or its project is no more."""
        action = self.store.with_id(identity)
        return self._current(action) if action else None

    def settle(self, identity: str) -> None:
        """Stores its verdict, if there is one by now."""
        self.get(identity)

    def newest(
        self, project: str | None, agent: str | None, only_pending: bool, most: int = -1
    ) -> list[Action]:
        every = map(self._current, self.store.newest(project, agent, only_pending, most))
        return [action for action in every if action and (action.is_pending or not only_pending)]

    def add(self, action: Action, deed: str) -> None:
        with self._projects.store.journal.transaction():
            self.store.add(action)
            self._projects.by_name[action.project].note(action.agent.actor, deed)

    def update(
        self, action: Action, actor: str, deed: str, operation: Operation | None = None
    ) -> Action:
        with self._projects.store.journal.transaction():
            self.store.update(action)
            self._projects.by_name[action.project].note(actor, deed, operation)
        self.changed.ring()
        return action

    def end(
        self,
        action: Action,
        status: ActionStatus,
        message: str,
        actor: str = "policyd",
        operation: Operation | None = None,
    ) -> Action:
        at = operation.finished_at if operation else self._tokens.clock()
        ended = replace(action, status=status, message=message, finished_at=at)
        ties: dict[str, Any] = {"approval": action.approval, "operation": operation}
        told = ", ".join(f"{kind} {each.id}" for kind, each in ties.items() if each)
        deed = f"action {action.id}{f' ({told})' if told else ''} {status}: {message}"
        return self.update(ended, actor, deed.removesuffix(": "), operation)

    def _current(self, action: Action) -> Action | None:
        if action.project not in self._projects.by_name:
            return None
        if not action.is_pending:
            return action
        store = self._projects.store
        if operation := store.operation_with_key(action.project, action.operation_key):
            return self._following(action, operation)
        if lapse := self._lapse(action):
            return self.end(action, *lapse)
        return action

    def _following(self, action: Action, operation: Operation) -> Action:
        """From now on only its operation decides, whatever becomes of tokens and revisions."""
        receipt = action.approval
        assert receipt
        if not action.operation:
            action = replace(action, operation=operation.id)
            self.store.update(action)
        if not operation.finished:
            return action
        status = ActionStatus(operation.status)
        if status is ActionStatus.CANCELLED and receipt.revoked_by:
            status = ActionStatus.REVOKED
        undone = operation.kind is Kind.RESIZE and operation.status is Status.FAILED
        stays = not undone and operation.status is not Status.SUCCEEDED
        message = "it had begun, and what it set stays in force; " * stays + operation.message
        return self.end(action, status, message, action.agent.actor, operation)

    def _lapse(self, action: Action) -> tuple[ActionStatus, str] | None:
        """What keeps one that has not begun from ever beginning."""
        receipt, now = action.approval, self._tokens.clock()
        revision = self._projects.by_name[action.project].record.revision
        if receipt and receipt.revoked_by:
            return ActionStatus.REVOKED, f"{receipt.revoked_by} withdrew the approval"
        if not receipt and now >= action.expires_at:
            return ActionStatus.EXPIRED, "nobody approved it in time"
        if receipt and now >= receipt.expires_at:
            return ActionStatus.EXPIRED, "its approval ran out before it could be begun"
        if revision != action.revision:
            since = f"it is for revision {action.revision}, and {action.project} is at {revision}"
            return ActionStatus.STALE, since
        agent = self._tokens.with_id(action.agent.token or "")
        if not agent or action.tool not in agent.grants:
            gone = "the agent's token, and so its grant, is revoked or expired"
            return ActionStatus.REVOKED, gone
        if receipt and receipt.by.token:
            approver = self._tokens.with_id(receipt.by.token)
            if not approver or not approver.role.covers(Role.ADMIN):
                return ActionStatus.REVOKED, "the approver's token is revoked or expired"
        if receipt and receipt.digest != action.digest:
            return ActionStatus.REFUSED, "it is not the request that was approved"
        return None
