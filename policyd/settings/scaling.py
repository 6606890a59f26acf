"""The tables that say how many copies a service may have, and how large."""

from typing import Annotated

from pydantic import Field, WithJsonSchema

from policyd.settings.table import Table
from policyd.settings.values import DAY, Duration, lasting, whole

MAX_COPIES = 256

Copies = Annotated[int, whole(1, MAX_COPIES)]
MemoryMb = Annotated[int, whole(1, 2**30)]
Millicores = Annotated[int, whole(10, 2**20)]
_ResourceName = Annotated[
    str,
    # To count in the pattern would repeat all of Unicode's letters, and take 6 MiB.
    Field(pattern=r"^[A-Za-z][\w-]*$", max_length=63),
    WithJsonSchema({"type": "string", "pattern": r"^[A-Za-z][\w-]{0,62}$"}),
]
Resources = dict[_ResourceName, Annotated[int, whole(1, 2**30)]]
_Percent = Annotated[int, whole(1, 100)]
_Time = Annotated[Duration, lasting(0, DAY)]
_Period = Annotated[Duration, lasting(0.1, 3600)]


class Policy(Table):
    """What automation may do, and when."""

    enabled: bool = False
    """Whether automation runs at all."""
    vertical: bool = False
    """Whether it may grow a copy's memory and CPU."""
    horizontal: bool = False
    """Whether it may add and remove copies."""
    min_copies: Copies = 1
    """The fewest copies that it leaves."""
    max_copies: Copies | None = None
    """The most copies that it makes."""
    max_memory_mb: MemoryMb | None = None
    """The most memory that it gives a copy."""
    max_cpu_millicores: Millicores | None = None
    """The most CPU that it gives a copy."""
    target_concurrency: Annotated[int, whole(1, 2**20)] | None = None
    """Requests in flight or held, for each copy, above which copies are added within seconds."""
    concurrency_add_seconds: _Time = 2
    """How long requests must exceed target_concurrency before copies are added."""
    concurrency_remove_seconds: _Time = 60
    """How long fewer copies must have been enough for them before any are removed."""
    grow_memory_percent: _Percent = 85
    """Memory grows when its use is above this for grow_memory_seconds."""
    grow_memory_seconds: _Time = 300
    """How long memory must be above grow_memory_percent."""
    grow_cpu_percent: _Percent = 80
    """With horizontal off, CPU grows when its use is above this for grow_cpu_seconds."""
    grow_cpu_seconds: _Time = 180
    """How long CPU must be above grow_cpu_percent."""
    growth_percent: Annotated[int, whole(1, 1000)] = 50
    """How much of its limit is added when memory or CPU grows."""
    add_copies_percent: _Percent = 70
    """Copies are added when the use of CPU is above this for add_copies_seconds."""
    add_copies_seconds: _Time = 180
    """How long CPU must be above add_copies_percent."""
    remove_copy_percent: _Percent = 30
    """A copy is removed when the use of CPU is below this for remove_copy_seconds."""
    remove_copy_seconds: _Time = 1200
    """How long CPU must be below remove_copy_percent."""
    safe_cpu_percent: _Percent = 60
    """No copy is removed if the others would then use more CPU than this."""
    safe_memory_percent: _Percent = 75
    """No copy is removed while one uses more memory than this."""
    cooldown_seconds: _Time = 300
    """The rest after any change, except before copies that target_concurrency adds."""
    max_growths_an_hour: Annotated[int, whole(1, 60)] = 2
    """Of memory or CPU."""
    sample_seconds: _Period = 15
    """The time between samples. One that takes twice as long to come restarts its windows."""
    probe_fresh_seconds: _Period = 90
    """A decision needs a passed probe of every copy that is no older than this."""


class Scaling(Policy):
    """Automation, and the confirmations that more than one copy needs."""

    singleton_schedules: bool = False
    """Confirms that the app runs its own timers only where WAKEGATE_SCHEDULES_ENABLED is true."""
    concurrent_workers: bool = False
    """Confirms that several copies of a worker may run at once."""
    acknowledged_jobs: bool = False
    """Confirms that a job which a stopped worker had not finished is given to another."""


class Plan(Table):
    """The caps on each service that has this plan."""

    copies: Copies = 1
    """The most copies."""
    memory_mb: MemoryMb | None = None
    """The most memory of a copy."""
    cpu_millicores: Millicores | None = None
    """The most CPU of a copy."""


PLANS = {
    "free": Plan(),
    "ignite": Plan(copies=2),
    "pro": Plan(copies=4),
    "enterprise": Plan(copies=8),
}


class CapacitySettings(Table):
    """What all the copies together may reserve."""

    memory_mb: MemoryMb | None = None
    """Unset: the machine's memory."""
    cpu_millicores: Millicores | None = None
    """Unset: 1000 for each of its cores."""
    resources: Resources = Field(default={})
    """Anything else that is counted, such as { gpu = 1 }."""
