"""The rules for more than one copy, and the caps of a plan."""

from policyd.settings.rules.keys import UNOBSERVED, ServiceKeys
from policyd.settings.service import LIMITS
from policyd.settings.wording import suggestion

_CONFIRMATIONS = {
    "stateless": "copies share nothing, and any may be stopped; if none keeps data",
    "scaling.singleton_schedules": "each copy would run the app's own timers; if it has none,"
    " or runs them only where WAKEGATE_SCHEDULES_ENABLED is true",
}
_OF_A_WORKER = {
    "scaling.concurrent_workers": "its copies would take jobs side by side; if that is safe",
    "scaling.acknowledged_jobs": "a copy may be stopped in the middle of a job;"
    " if such a job is given to another",
}


class CopyRules(ServiceKeys):
    def check(self) -> None:
        if key := self._multiplied_by:
            self._check_several(key)
        if self._service.plan:
            self._check_plan(self._service.plan)

    def _check_several(self, key: str) -> None:
        if why := self._why_single:
            self._refuse(key, f"allowed 1, since {why}")
            return
        asked = _CONFIRMATIONS | (_OF_A_WORKER if self._service.kind == "worker" else {})
        for confirmation, reason in asked.items():
            if self._lacks(confirmation):
                self._refuse(confirmation, f"with more than one copy, {reason}, set it to true")

    def _check_plan(self, name: str) -> None:
        if self._draft.doubts("plans", name):
            return
        plans = self._draft.settings.every_plan
        if name not in plans:
            mend = suggestion(name, plans) or f"allowed {', '.join(plans)}"
            self._refuse("plan", f"no such plan; {mend}")
            return
        if self.runtime == "upstream":
            return
        for key in ("copies",) if self.runtime in UNOBSERVED else ("copies", *LIMITS):
            if cap := getattr(plans[name], key):
                self._check_cap(key, cap, f"on the plan {name}")

    def _check_cap(self, key: str, cap: int, where: str) -> None:
        value, policy = getattr(self._service, key), self._service.scaling
        most = getattr(policy, f"max_{key}") if policy.enabled else None
        if key == "copies" and self._why_single:  # That has been said.
            return
        if value is None and not self._doubts(key):
            self._refuse(key, f"each copy needs a limit {where}; set it to at most {cap}")
        for place, asked in ((key, value), (f"scaling.max_{key}", most)):
            if asked and asked > cap:
                self._refuse(place, f"allowed at most {cap} {where}; lower it, or change the plan")
