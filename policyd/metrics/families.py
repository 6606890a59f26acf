"""Every metric of policyd."""

from protocols.exposition import Family

OUTCOMES = "ready", "failed", "abandoned"


def _gauge(name: str, text: str) -> Family:
    return Family(f"wakegate_{name}", "gauge", text)


def _counter(name: str, text: str) -> Family:
    return Family(f"wakegate_{name}_total", "counter", text)


def _histogram(name: str, text: str) -> Family:
    return Family(f"wakegate_{name}_seconds", "histogram", text)


STATE = _gauge("service_state", "1 for the state that it is in. For previews, how many are.")
HELD = _gauge("service_held", "Requests and connections that wait, at all gateways.")
IN_FLIGHT = _gauge("service_in_flight", "Requests and connections at a copy, from all gateways.")
COPIES = _gauge("service_copies", "Copies, by phase.")
DESIRED = _gauge("service_desired_copies", "The copies that it is to have while it is awake.")
SERVICE_WAKES = _counter("service_wakes", "Wakes that have ended.")
WAKE_TIME = _histogram("service_wake", "The time of the wakes that ended ready.")
OF_SERVICES = STATE, HELD, IN_FLIGHT, COPIES, DESIRED, SERVICE_WAKES, WAKE_TIME

WAKES = _counter("wakes", "Wakes of all services that have ended.")
PHASE_TIME = _histogram("wake_phase", "The time in each phase of the wakes that ended ready.")

BUILD = _gauge("build_info", "Always 1.")
GATEWAYS = _gauge("gateways", "Gateway workers that policyd knows of.")
OPERATIONS = _gauge("operations", "Operations that have not ended.")
OPERATIONS_ENDED = _counter("operations_ended", "Operations that have ended.")
APPROVALS = _gauge("approvals_pending", "Requests of agents that wait for a decision.")
CAPACITY = _gauge("capacity", "What all copies together may reserve.")
RESERVED = _gauge("capacity_reserved", "What is reserved.")
CROWDED = _gauge("capacity_waiting_services", "Services that wait for room.")
EXPIRY = _gauge("certificate_expiry_timestamp_seconds", "When the certificate in use expires.")

HOSTS = _gauge("fleet_hosts", "Hosts, by state.")
BILLING = _gauge("fleet_billing_hosts", "Machines that count against the ceiling.")
CEILING = _gauge("fleet_max_hosts", "The most machines that may be bought.")
SLOTS = _gauge("fleet_slots", "Slots of ready hosts and nodes.")
WAITING = _gauge("fleet_waiting", "Work that has no slot.")
FAILURES = _gauge("fleet_provider_failures", "Recent attempts in a row that gave no lasting host.")
PROBLEMS = _gauge("fleet_problems", "Problems that the fleet's status lists.")
