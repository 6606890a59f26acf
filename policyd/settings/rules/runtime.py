"""The rules for what runs a service: one runtime, and no key that it cannot honour."""

from policyd.settings.rules.keys import ServiceKeys
from policyd.settings.service import LIMITS

_ENVIRONMENT = ("env", "env_file", "user", "directory")
_STOP = ("stop_signal", "stop_seconds")
_ONLY_WITH = {
    "unit_manager": ("unit",),
    "network": ("container", "image"),
    "volumes": ("image",),
    "gpus": ("image",),
    "oci_runtime": ("image",),
}
_SWARMS_OWN = ("network", "volumes", "gpus")
_SET_IN_SWARM = (
    "a swarm service keeps its own; set it with `docker service update`, and remove it here"
)


class RuntimeRules(ServiceKeys):
    def check(self) -> None:
        self._check_choice()
        match self.runtime:
            case None:
                return
            case "upstream":
                self._check_upstream()
            case "hooks":
                self._check_hooks()
            case "unit":
                self._check_unit()
            case "container":
                reason = "an existing container keeps its own; set it where that is made"
                self._forbid((*_ENVIRONMENT, *_STOP), f"{reason}, and remove it here")
                self._need_port("inside the container")
            case "image":
                self._check_image()
            case "swarm_service":
                self._check_swarm()
        for key, runtimes in _ONLY_WITH.items():
            if self.runtime == "swarm_service" and key in _SWARMS_OWN:
                self._forbid((key,), _SET_IN_SWARM)
            elif self.runtime not in runtimes:
                self._forbid((key,), f"allowed only with {' or '.join(runtimes)}; remove it")

    def _check_choice(self) -> None:
        named = self._runtimes_named
        for extra in named[1:]:
            self._refuse(extra, f"allowed either {named[0]} or {extra}; remove one")
        if not named and not self._misspelt_runtime:
            self._refuse(
                "command",
                'add command = ["program", ...], or one of upstream, unit, container, image,'
                " swarm_service and hooks",
            )

    def _check_upstream(self) -> None:
        reason = "something else runs an upstream, so this has no effect; remove it"
        self._forbid(("port", "env", "env_file", "user", *_STOP), reason)
        self._forbid(("copies", "resources", *LIMITS), reason)
        if not self._has_probe_command:
            self._forbid(("directory",), reason)

    def _check_hooks(self) -> None:
        for verb in ("start", "stop"):
            if self._lacks(f"hooks.{verb}"):
                self._refuse(f"hooks.{verb}", f'add the command that {verb}s it: ["program", ...]')
        if self._lacks("hooks.running"):
            self._forbid(
                ("hooks.period",), "it is the time between runs of hooks.running; add that"
            )
        if self._service.kind == "worker":
            self._refuse("kind", "what hooks start is reached at upstream, so it is no worker")
            return
        if self._lacks("upstream"):
            self._refuse("upstream", 'add the address of what the hooks start: "host:port"')
        elif len(self._service.upstream) > 1:
            self._refuse("upstream", "allowed one address with hooks; give each its own service")
        self._forbid(("port",), "with hooks, upstream has the port; remove it")
        reason = "it cannot reach what hooks start and stop; remove it"
        self._forbid((*LIMITS, "stop_signal"), reason)

    def _check_unit(self) -> None:
        self._forbid(_STOP, "a unit keeps its own; set it there, and remove it here")
        has_jobs = not (self._lacks("release_command") and self._lacks("schedules"))
        if not self._has_probe_command and not has_jobs:
            reason = (
                "a unit keeps its own, so this would serve only a probe's command,"
                " release_command or schedules; remove it"
            )
            self._forbid(("env", "env_file", "directory"), reason)
            if self._service.unit_manager != "user" and not self._doubts("unit_manager"):
                self._forbid(
                    ("user",), f'{reason}, or set unit_manager = "user" for a user\'s unit'
                )
        if self._service.unit and not self._service.unit.endswith("@.service"):
            self._need_port("on this machine")

    def _check_image(self) -> None:
        self._forbid(("directory",), "an image has its own working folder; remove it")
        self._need_port("inside the container")
        targets = set()
        for key, volume in self._items("volumes", self._service.volumes):
            if (target := volume.split(":")[1]) in targets:
                self._draft.refuse(key, f"another volume is already at {target}; remove one")
            targets.add(target)
        if "all" in self._service.gpus and len(self._service.gpus) > 1:
            self._refuse("gpus", 'allowed either "all" or a list of GPUs')

    def _check_swarm(self) -> None:
        self._forbid(("env", "env_file", *_STOP, *LIMITS), _SET_IN_SWARM)
        if not self._has_probe_command:
            self._forbid(("user", "directory"), _SET_IN_SWARM)
        reason = "the swarm finds room for its tasks, and they take none of [capacity]; remove it"
        self._forbid(("resources",), reason)
        self._need_port("inside the container")

    def _need_port(self, where: str) -> None:
        if self._service.kind != "worker" and not self._doubts("kind") and self._lacks("port"):
            self._refuse("port", f'add the port that it listens on {where}, or kind = "worker"')

    @property
    def _has_probe_command(self) -> bool:
        return not (self._lacks("ready.command") and self._lacks("idle.busy.command"))
