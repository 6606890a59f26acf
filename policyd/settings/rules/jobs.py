"""The rules for commands that run beside the copies: the release command, and schedules."""

from policyd.settings.rules.keys import UNOBSERVED, ServiceKeys

MAX_SCHEDULES = 64


class JobRules(ServiceKeys):
    def check(self) -> None:
        if self._service.release_command and self.runtime == "upstream":
            self._refuse("release_command", "an upstream has no releases; remove it")
        elif self._service.release_command and self.runtime == "container":
            reason = "it runs before any copy, and this container is the only one; use image"
            self._refuse("release_command", f"{reason}, or remove it")
        elif self._service.release_command and self.runtime == "swarm_service":
            reason = "a swarm runs no command for us; run it before `docker service update`"
            self._refuse("release_command", f"{reason}, and remove it here")
        if self._service.schedules:
            self._check_schedules()

    def _check_schedules(self) -> None:
        draft, schedules = self._draft, self._service.schedules
        if self.runtime in UNOBSERVED:
            reason = f"with {self.runtime}, there is no copy of ours to run them on; remove them"
            self._refuse("schedules", reason)
            return
        if len(schedules) > MAX_SCHEDULES:
            self._refuse("schedules", f"allowed {MAX_SCHEDULES} schedules")
        seen = set()
        for key, schedule in self._items("schedules", schedules):
            if draft.doubts(*key):
                continue
            if not schedule.cron:
                draft.refuse((*key, "cron"), 'add its times, such as "*/5 * * * *"')
            if not schedule.command:
                draft.refuse((*key, "command"), 'add what it runs: ["program", ...]')
            elif schedule.cron and schedule.identity in seen:
                draft.refuse(key, "another has the same times and command; remove one")
            seen.add(schedule.identity)
