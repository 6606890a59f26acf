"""The rules between services: each route, port, unit and container has one owner."""

import os
from collections import defaultdict

from policyd.settings.draft import Draft
from policyd.settings.lines import Key
from policyd.settings.network import loopbacks, overlap, reaches
from policyd.settings.rules.keys import runtime_of
from policyd.settings.rules.previews import check_patterns
from policyd.settings.service import ServiceSettings
from policyd.settings.wording import dotted
from protocols.address import Address

_ByPort = defaultdict[int, list[tuple[Key, Address]]]


def check_conflicts(draft: Draft) -> None:
    _check_routes(draft)
    check_patterns(draft)
    _check_shared(draft)
    claimed: _ByPort = defaultdict(list)
    gateway, services = draft.settings.gateway, draft.settings.services
    for port in ("http", "https", "metrics"):
        # After an error in gateway.http, the default is in force only in the draft.
        if port in gateway.model_fields_set or not draft.doubts("gateway", port):
            for key, address in draft.items(("gateway", port), getattr(gateway, port)):
                _claim(draft, claimed, key, address)
    for port in ("listen", "metrics"):
        for key, address in draft.items(("api", port), getattr(draft.settings.api, port)):
            _claim(draft, claimed, key, address)
    for key, address in draft.items(("control", "listen"), draft.settings.control.listen):
        _claim(draft, claimed, key, address)
    for name, service in services.items():
        for key, address in draft.items(("services", name, "listen"), service.listen):
            _claim(draft, claimed, key, address)
    # Before the copies' ports are added: an upstream may well be one of those.
    _check_upstreams(draft, claimed)
    for name, service in services.items():
        if service.port and runtime_of(draft, name) in ("command", "unit"):
            _claim(draft, claimed, ("services", name, "port"), *loopbacks(service.port))


def _check_routes(draft: Draft) -> None:
    sharers: defaultdict[str, dict[str, ServiceSettings]] = defaultdict(dict)
    owners: dict[str, str] = {}
    for name, service in draft.settings.services.items():
        if service.kind == "worker":
            continue
        everything = () if draft.doubts("services", name, "paths") else ("",)
        for key, host in draft.items(("services", name, "hosts"), service.hosts):
            if reason := _why_not_shared(service, sharers[host]):
                draft.refuse(key, reason)
                continue
            sharers[host][name] = service
            for route in (host + path for path in service.paths or everything):
                if route in owners:
                    owner = dotted(("services", owners[route]))
                    draft.refuse(key, f"{route} already goes to {owner}; change the host or paths")
                owners.setdefault(route, name)


def _why_not_shared(service: ServiceSettings, others: dict[str, ServiceSettings]) -> str | None:
    for name, other in others.items():
        if other is not service and (clash := why_no_shared_host(service, other)):
            return f"{dotted(('services', name))} has this host {clash}"
    return None


def why_no_shared_host(service: ServiceSettings, other: ServiceSettings) -> str | None:
    """The handshake is over before a path is known. The text follows "OTHER has this host"."""
    if "tcp" in (service.protocol, other.protocol):
        return "too, and a tcp service shares its hosts with none; change the host"
    if service.tls and other.tls and service.tls != other.tls:
        return "with another certificate; give both the same tls"
    if service.client_ca and other.client_ca and service.client_ca != other.client_ca:
        return "with another access.ca; give both the same file"
    return None


def _check_shared(draft: Draft) -> None:
    owners: dict[tuple[str | None, ...], str] = {}
    for name, service in draft.settings.services.items():
        manager = service.unit_manager or ("user" if os.geteuid() else "system")
        whose = {"unit": (manager, service.user if manager == "user" else None), "container": ()}
        whose["swarm_service"] = ()
        for key, place in whose.items():
            if named := getattr(service, key):
                owner = owners.setdefault((key, named, *place), name)
                if owner != name:
                    reason = f"{dotted(('services', owner))} already starts and stops it"
                    draft.refuse(("services", name, key), f"{reason}; make the two one service")


def _claim(draft: Draft, claimed: _ByPort, key: Key, *addresses: Address) -> None:
    rivals = claimed[addresses[0].port]
    for owner, taken in rivals:
        if any(overlap(taken, address) for address in addresses):
            draft.refuse(key, f"{dotted(owner)} already takes {taken}; choose another port")
            return
    rivals.extend((key, address) for address in addresses)


def _check_upstreams(draft: Draft, listeners: _ByPort) -> None:
    for name, service in draft.settings.services.items():
        for key, upstream in draft.items(("services", name, "upstream"), service.upstream):
            for owner, listener in listeners[upstream.port]:
                if owner[0] != "api" and reaches(upstream, listener):
                    reason = f"that is the gateway itself ({dotted(owner)}); give the app's address"
                    draft.refuse(key, reason)
                    break
