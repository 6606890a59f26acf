"""The life of a copy, and the states that a service shows."""

from enum import StrEnum, auto


class Phase(StrEnum):
    STARTING = auto()
    ADOPTING = auto()
    READY = auto()
    CHECKING = auto()
    SEALING = auto()
    VETTING = auto()
    FREEZING = auto()
    FROZEN = auto()
    THAWING = auto()
    DRAINING = auto()
    STOPPING = auto()
    GONE = auto()


TRANSITIONS: dict[Phase, dict[Phase, str]] = {
    Phase.STARTING: {
        Phase.READY: "its probe passes",
        Phase.DRAINING: "it is not wanted",
        Phase.STOPPING: "it fails",
    },
    Phase.ADOPTING: {
        Phase.READY: "its probe passes",
        Phase.STARTING: "its probe fails, and it was never ready",
        Phase.CHECKING: "its probe fails",
        Phase.FREEZING: "it is found frozen",
        Phase.DRAINING: "it is not wanted",
        Phase.STOPPING: "it exits",
    },
    Phase.READY: {
        Phase.SEALING: "it is idle",
        Phase.VETTING: "it gives way, and its traffic has ended",
        Phase.CHECKING: "probes fail, or it refuses a connection",
        Phase.FROZEN: "somebody else freezes it",
        Phase.DRAINING: "it is not wanted",
        Phase.STOPPING: "it exits",
    },
    Phase.CHECKING: {
        Phase.READY: "its probe passes",
        Phase.DRAINING: "it stays unwell, or is not wanted",
        Phase.STOPPING: "it exits",
    },
    Phase.SEALING: {
        Phase.READY: "traffic comes",
        Phase.VETTING: "every gateway agrees",
        Phase.DRAINING: "it is not wanted",
        Phase.STOPPING: "it exits",
    },
    Phase.VETTING: {
        Phase.READY: "traffic comes, or it is in other use",
        Phase.FREEZING: "it is unused, and sleeps by freezing",
        Phase.DRAINING: "it is not wanted",
        Phase.STOPPING: "it is unused, or exits",
    },
    Phase.FREEZING: {Phase.FROZEN: "it has frozen", Phase.STOPPING: "that fails, or it exits"},
    Phase.FROZEN: {
        Phase.THAWING: "it is needed",
        Phase.DRAINING: "its time is up, or it is not wanted",
        Phase.STOPPING: "it exits",
    },
    Phase.THAWING: {
        Phase.READY: "its probe passes",
        Phase.DRAINING: "it fails, or is not wanted",
        Phase.STOPPING: "it exits",
    },
    Phase.DRAINING: {Phase.STOPPING: "its traffic ends, time is up, or it exits"},
    Phase.STOPPING: {Phase.GONE: "nothing of it is left"},
    Phase.GONE: {},
}

LEAVING = frozenset({Phase.DRAINING, Phase.STOPPING, Phase.GONE})
SERVING = frozenset({Phase.READY, Phase.CHECKING, Phase.SEALING, Phase.VETTING})
DORMANT = frozenset({Phase.FREEZING, Phase.FROZEN})


class State(StrEnum):
    ASLEEP = auto()
    WAKING = auto()
    AWAKE = auto()
    DRAINING = auto()
    STOPPED = auto()
    FAILED = auto()
