"""The rules for automation. While it is off, its keys are only intent, and none is judged."""

from policyd.settings.rules.keys import UNOBSERVED, ServiceKeys
from policyd.settings.service import LIMITS


class PolicyRules(ServiceKeys):
    def check(self) -> None:
        policy = self._service.scaling
        if not policy.enabled:
            return
        if self.runtime in UNOBSERVED:
            reason = f"with {self.runtime}, nothing can be observed or resized; turn it off"
            self._refuse("scaling.enabled", reason)
            return
        if self._lacks("scaling.horizontal") and self._lacks("scaling.vertical"):
            reason = "it would be allowed nothing; turn on horizontal or vertical, or turn it off"
            self._refuse("scaling.enabled", reason)
            return
        if policy.horizontal:
            self._check_copies()
            self._check_thresholds()
        if policy.vertical:
            self._check_growth()
        if policy.target_concurrency:
            self._check_target()

    def _check_copies(self) -> None:
        least, most = self._service.scaling.min_copies, self._service.scaling.max_copies
        if self._lacks("scaling.max_copies"):
            self._refuse("scaling.max_copies", "horizontal needs a bound; set the most copies")
        elif most is None or self._why_single:
            return
        elif least > most:
            self._refuse("scaling.min_copies", f"allowed at most max_copies, which is {most}")
        elif not least <= self._service.copies <= most and not self._doubts("copies"):
            self._refuse("copies", f"allowed min_copies to max_copies, so {least} to {most}")

    def _check_thresholds(self) -> None:
        """Or else a copy that is removed would be added again."""
        policy, higher = self._service.scaling, "add_copies_percent"
        lower = max("remove_copy_percent", "safe_cpu_percent", key=lambda key: getattr(policy, key))
        low, high = getattr(policy, lower), getattr(policy, higher)
        if low < high or self._doubts(f"scaling.{lower}") or self._doubts(f"scaling.{higher}"):
            return
        if lower in policy.model_fields_set:
            self._refuse(f"scaling.{lower}", f"allowed less than {higher}, which is {high}")
        else:
            reason = f"allowed more than {lower}, which is {low}; raise this, or lower that"
            self._refuse(f"scaling.{higher}", reason)

    def _check_growth(self) -> None:
        if all(self._lacks(f"scaling.max_{key}") for key in LIMITS):
            reason = "vertical needs a bound; set this, max_cpu_millicores or both"
            self._refuse("scaling.max_memory_mb", reason)
        for key in LIMITS:
            now, most = getattr(self._service, key), getattr(self._service.scaling, f"max_{key}")
            if most and self._lacks(key):
                self._refuse(key, f"it is what grows to max_{key}; set it, or unset that")
            elif most and now and now > most:
                self._refuse(f"scaling.max_{key}", f"allowed no less than {key}, which is {now}")

    def _check_target(self) -> None:
        key = "scaling.target_concurrency"
        if self._lacks("scaling.horizontal"):
            self._refuse(key, "it adds copies; turn on horizontal, or unset it")
        elif self._service.kind == "worker":
            self._refuse(key, "a worker gets no requests to count; unset it")
        elif self._lacks("hosts") and self._lacks("listen"):
            self._refuse(key, "no request comes without a route; add hosts or listen, or unset it")
