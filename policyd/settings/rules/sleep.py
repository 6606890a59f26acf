"""The rules for who may sleep, and how. Only the consent is not asked for while sleep is off."""

from policyd.settings.rules.keys import UNOBSERVED, ServiceKeys
from policyd.settings.values import DAY

MAX_IGNORE_RULES = 64
_MATCHERS = ("path", "user_agent", "method", "source")
_VETOES = ("http", "command", "cpu_millicores")


class SleepRules(ServiceKeys):
    def check(self) -> None:
        self._check_limits()
        if self._service.idle.enabled:
            self._check_consent()
        self._check_freeze()
        self._check_busy()
        self._check_ignore()
        if not self._doubts("protocol"):
            self._check_waiting_page()
            if self._service.protocol != "tcp":
                reason = 'allowed only with protocol = "tcp"; remove it'
                self._forbid(("idle.wake_on", "idle.close_quiet_after"), reason)

    def _check_consent(self) -> None:
        if self._service.kind == "worker":
            self._refuse("idle.enabled", "no traffic would wake a worker; remove it")
            return
        if self.runtime == "upstream":
            self._refuse(
                "idle.enabled",
                "an upstream cannot be stopped or started; remove it, or add hooks that can",
            )
            return
        if self._service.schedules and self.runtime not in UNOBSERVED:
            reason = "its schedules would not run while it sleeps; turn it off, or remove them"
            self._refuse("idle.enabled", reason)
            return
        self._check_scaled()
        if self._lacks("idle.no_background_work"):
            self._refuse(
                "idle.no_background_work",
                "sleep cuts off timers and jobs; if the app has none that matter, set it to true",
            )
        if not self._lacks("idle.stateful"):
            return
        if self._service.kind == "database":
            self._refuse(
                "idle.stateful",
                "a database keeps data; if it is safe to stop when idle, set it to true",
            )
        elif self._service.volumes and self.runtime == "image":
            self._refuse(
                "idle.stateful",
                "a volume keeps data; if the app is safe to stop when idle, set it to true",
            )
        elif self._lacks("stateless") and not self._multiplied_by:  # Which asks for it too.
            self._refuse(
                "stateless",
                "sleep loses what is in memory; set it to true if the app keeps no data,"
                " or set idle.stateful = true if it saves its data when stopped",
            )

    def _check_scaled(self) -> None:
        automated = self._service.scaling.enabled and self.runtime not in UNOBSERVED
        scaled = self._service.copies > 1 or automated
        if scaled and not self._why_single and self._lacks("idle.with_scaling"):
            self._refuse(
                "idle.with_scaling",
                "sleep needs copies = 1 and automation off; to let a scaled service sleep,"
                " set it to true, or else turn idle.enabled off",
            )

    def _check_limits(self) -> None:
        limits, idle = self._draft.settings.limits, self._service.idle
        least = 1 if self._draft.doubts("limits", "min_idle_seconds") else limits.min_idle_seconds
        most = self._longest_wake
        if "idle_seconds" in idle.model_fields_set and not least <= idle.idle_seconds <= DAY:
            mend = " (lower limits.min_idle_seconds for less)" * (1 <= idle.idle_seconds < least)
            self._refuse("idle.idle_seconds", f"allowed {least:g} to {DAY}{mend}")
        if "wake_seconds" in idle.model_fields_set and not 1 <= idle.wake_seconds <= most:
            mend = " (raise limits.max_wake_seconds for more)" * (most < idle.wake_seconds <= DAY)
            self._refuse("idle.wake_seconds", f"allowed 1 to {most:g}{mend}")

    def _check_freeze(self) -> None:
        if self._service.idle.mode == "freeze":
            if self.runtime == "hooks":
                self._refuse("idle.mode", "hooks only start and stop; remove it")
            elif self.runtime == "swarm_service":
                self._refuse("idle.mode", "a swarm cannot freeze its tasks; remove it")
        elif self._service.idle.stop_after and not self._doubts("idle.mode"):
            self._refuse("idle.stop_after", 'it ends a freeze; set mode = "freeze", or remove it')

    def _check_busy(self) -> None:
        if self._service.idle.busy is None:
            return
        given = [kind for kind in _VETOES if self._value(f"idle.busy.{kind}") is not None]
        for kind in given[1:]:
            self._refuse(f"idle.busy.{kind}", f"allowed one; remove this or idle.busy.{given[0]}")
        if not given and not self._doubts("idle.busy"):
            self._refuse("idle.busy", "add one of http, command and cpu_millicores")
        elif given == ["cpu_millicores"] and self.runtime in ("hooks", "swarm_service"):
            whose = "what hooks start" if self.runtime == "hooks" else "a swarm's tasks"
            reason = f"the CPU of {whose} cannot be measured; use http or command"
            self._refuse("idle.busy.cpu_millicores", reason)

    def _check_ignore(self) -> None:
        draft, rules = self._draft, self._service.idle.ignore
        if len(rules) > MAX_IGNORE_RULES:
            self._refuse("idle.ignore", f"allowed {MAX_IGNORE_RULES} rules; * can join some")
        for key, rule in self._items("idle.ignore", rules):
            for_http = sorted(rule.model_fields_set - {"source"})
            if self._service.protocol == "tcp" and for_http:
                reason = 'protocol = "tcp" has no requests; allowed only source'
                draft.refuse((*key, for_http[0]), reason)
            elif not any(getattr(rule, name) for name in _MATCHERS) and not draft.doubts(*key):
                draft.refuse(
                    key, "it would match every GET; add path, user_agent, method or source"
                )

    def _check_waiting_page(self) -> None:
        idle, after = self._service.idle, "idle.waiting_page_after"
        wait = idle.wake_seconds
        if self._service.protocol in ("tcp", "grpc"):
            if given := [
                key for key in (after, "idle.waiting_page") if self._value(key) is not None
            ]:
                self._refuse(given[0], "a page is only for a browser's HTTP; remove it")
        elif idle.waiting_page_after is None:
            if idle.waiting_page and not self._doubts(after):
                self._refuse(after, "idle.waiting_page is shown after this time; add it, such as 1")
        elif wait >= 1 and not self._doubts("idle.wake_seconds"):
            if "wake_seconds" not in idle.model_fields_set:
                wait = min(wait, self._longest_wake)
            if idle.waiting_page_after >= wait:
                self._refuse(after, f"allowed less than idle.wake_seconds, which is {wait:g}")

    @property
    def _longest_wake(self) -> float:
        unsure = self._draft.doubts("limits", "max_wake_seconds")
        return DAY if unsure else self._draft.settings.limits.max_wake_seconds
