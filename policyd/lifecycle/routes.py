"""The settings, as a gateway needs them."""

import logging
import stat
from pathlib import Path

import msgspec

from policyd.gateways.reach import is_local
from policyd.settings import ServiceSettings, Settings
from policyd.settings.idle import MAX_PAGE_BYTES
from protocols.control import MAX_MESSAGE_BYTES, Access, Edge, Ignore, Route
from protocols.preview_names import project_of

ALL_PAGES_BYTES = MAX_MESSAGE_BYTES // 4
SHORT_IDLE_SECONDS = 30
"""Well above the 10 s that a gateway's report may wait for its turn."""

log = logging.getLogger(__name__)


def edge(settings: Settings) -> Edge:
    proxied = settings.gateway.proxy_protocol
    ports = tuple(settings.entrances) if proxied is True else proxied or ()
    derived = {"proxy_protocol": ports, "pages": _pages(settings)}
    return msgspec.convert(dict(settings.gateway) | derived, Edge)


def route(name: str, settings: ServiceSettings | None, ca: str) -> Route:
    if settings is None:
        return Route(name)  # Nothing leads to it, but the gateways still report on its drain.
    access, idle, project = settings.access, settings.idle, project_of(name)
    return Route(
        service=name,
        protocol="tcp" if settings.protocol == "tcp" else "http",
        hosts=settings.hosts,
        paths=settings.paths,
        strip_prefix=settings.strip_prefix,
        listen=settings.listen,
        wake_seconds=idle.wake_seconds,
        max_requests=idle.max_requests,
        max_concurrency=settings.max_concurrency,
        tls=settings.tls is not None,
        redirect=settings.redirect,
        access=Access(access.networks, access.names, ca, access.services) if access else None,
        ignore=tuple(
            Ignore(
                path=rule.path,
                user_agent=rule.user_agent,
                methods=tuple(method.upper() for method in rule.method),
                networks=rule.source,
                status=rule.status,
                body=rule.body,
            )
            for rule in idle.ignore
        ),
        waiting_page_after=idle.waiting_page_after,
        waiting_page=idle.waiting_page.as_uri() if idle.waiting_page else "",
        wake_on=idle.wake_on,
        close_quiet_after=idle.close_quiet_after,
        preview_host=(settings.previews and settings.previews.host) or "",
        certificate_of="" if project == name else project,
        local=is_local(settings),
        unhurried=not _needs_prompt_reports(settings),
    )


def _needs_prompt_reports(settings: ServiceSettings) -> bool:
    sleeps_soon = settings.idle.enabled and settings.idle.idle_seconds < SHORT_IDLE_SECONDS
    return sleeps_soon or settings.scaling.target_concurrency is not None


def _pages(settings: Settings) -> dict[str, str]:
    """A service whose page is left out has the built-in one."""
    paths = dict.fromkeys(service.idle.waiting_page for service in settings.services.values())
    pages, room = {}, ALL_PAGES_BYTES
    for path in filter(None, paths):
        try:
            html = _read_page(path)
            if (size := len(msgspec.json.encode(html))) > room:
                raise OSError(f"the pages together are over {ALL_PAGES_BYTES >> 20} MiB")
        except OSError as error:
            reason = error.strerror or error
            log.warning("using the built-in waiting page in place of %s: %s", path, reason)
        else:
            pages[path.as_uri()] = html
            room -= size
    return pages


def _read_page(path: Path) -> str:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_PAGE_BYTES:
        raise OSError(f"it is not a regular file of at most {MAX_PAGE_BYTES >> 10} KiB")
    return path.read_text("utf-8-sig", errors="replace")
