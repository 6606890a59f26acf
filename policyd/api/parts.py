"""What the routes work with."""

from dataclasses import dataclass, field

from policyd.agents.approvals import Approvals
from policyd.api.listeners import Listeners
from policyd.automation.automation import Automation
from policyd.certificates.keeper import Keeper
from policyd.dashboard.door import Door
from policyd.definitions import Definitions
from policyd.fleet.fleet import Fleet
from policyd.history.history import History
from policyd.metering.meter import Meter
from policyd.output import Output
from policyd.previews.previews import Previews
from policyd.store.warden import Warden
from policyd.tokens import Tokens


@dataclass(frozen=True)
class Parts:
    definitions: Definitions
    keeper: Keeper
    output: Output
    automation: Automation
    tokens: Tokens
    listeners: Listeners
    previews: Previews
    meter: Meter
    approvals: Approvals
    fleet: Fleet
    history: History
    door: Door
    warden: Warden
    metrics_problems: list[str] = field(default_factory=list)
