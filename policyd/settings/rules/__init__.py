"""The rules between keys. Each adds what it finds to a draft's faults, and raises nothing."""

from policyd.settings.draft import Draft
from policyd.settings.rules.api import check_api
from policyd.settings.rules.capacity import CapacityRules, check_capacity, check_reservations
from policyd.settings.rules.conflicts import check_conflicts
from policyd.settings.rules.control import check_control
from policyd.settings.rules.copies import CopyRules
from policyd.settings.rules.direct import DirectRules
from policyd.settings.rules.edge import EdgeRules, check_gateway
from policyd.settings.rules.fleet import check_fleet
from policyd.settings.rules.host import check_edge_on_host
from policyd.settings.rules.jobs import JobRules
from policyd.settings.rules.pem import check_pem_files
from policyd.settings.rules.policy import PolicyRules
from policyd.settings.rules.previews import PreviewRules
from policyd.settings.rules.references import check_references
from policyd.settings.rules.runtime import RuntimeRules
from policyd.settings.rules.service import ServiceRules
from policyd.settings.rules.sleep import SleepRules

_OF_A_SERVICE = (
    *(RuntimeRules, ServiceRules, SleepRules, EdgeRules, DirectRules),
    *(CopyRules, PolicyRules, CapacityRules, JobRules, PreviewRules),
)
_OF_THE_FILE = (
    *(check_gateway, check_api, check_control, check_fleet, check_capacity),
    *(check_conflicts, check_references),
)
_OF_THE_FILE_ON_HOST = (check_edge_on_host, check_pem_files, check_reservations)


def check_service(draft: Draft, name: str) -> None:
    for rules in _OF_A_SERVICE:
        rules(draft, name).check()


def check_file(draft: Draft, on_host: bool) -> None:
    """The other tables, and how the services stand with each other."""
    for check in _OF_THE_FILE + (_OF_THE_FILE_ON_HOST if on_host else ()):
        check(draft)
