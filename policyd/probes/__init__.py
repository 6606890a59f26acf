"""One attempt to find out whether a copy can serve."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import msgspec
import trio

from policyd.probes.grpc import check_grpc
from policyd.probes.http import get_status
from policyd.probes.http2 import get_status_http2
from policyd.runtimes.connect import Stream, connect
from policyd.runtimes.interface import Instance, NotReady, Unavailable
from policyd.settings import ServiceSettings
from policyd.shortage import noted_as_shortage
from protocols import proxy
from protocols.address import Address

DEFAULT_TIMEOUT = 5


class Passed(msgspec.Struct, frozen=True):
    address: Address | None
    check: str
    """What was seen, for `status`."""


def load_for(service: ServiceSettings) -> None:
    """Imports what only some probes need, so that the first wake does not wait for it."""
    if service.http2 or service.ready.grpc is not None:
        importlib.import_module("h2.connection")


async def probe(instance: Instance, service: ServiceSettings) -> Passed:
    """Raises NotReady or StartFailed."""
    ready = service.ready
    timeout = ready.timeout or (DEFAULT_TIMEOUT if ready.explicit else None)
    located = await glance(instance)  # Not under the timeout, which must not hide its answer.
    with trio.move_on_after(timeout) if timeout else nullcontext(), mishaps():
        return Passed(located.address, await _check(instance, service, located))
    raise NotReady(f"the probe got no answer within {timeout:g} s")


async def glance(instance: Instance) -> Passed:
    """Asks only the runtime."""
    with mishaps():
        address = await instance.locate()
    if address is None:
        return Passed(None, "the process runs")
    return Passed(address, f"port {address.port} accepts connections")


async def _check(instance: Instance, service: ServiceSettings, located: Passed) -> str:
    ready, address = service.ready, located.address
    if command := ready.command if ready.explicit else instance.health_check:
        code, line = await instance.run(command)
        found = f"{'command' if ready.command else 'its health check'} exited {code}"
        if code != 0:
            raise NotReady(f"{found}: {line}" if line else found)
        return found
    # The runtime has seen the port open, and many servers log a bare connection as an error.
    if address is None or not (ready.explicit or _has_pages(service)):
        return located.check
    with await converse(service, address) as stream:
        if ready.tcp:
            return located.check
        if ready.grpc is not None:
            return await check_grpc(stream, _host(service, address), ready.grpc)
        status = await get(stream, service, address, ready.http or "/")
    found = f"GET {ready.http or '/'} answered {status}"
    if 200 <= status <= 399 if ready.http else not 502 <= status <= 504:
        return found
    raise NotReady(found)


def _has_pages(service: ServiceSettings) -> bool:
    # Nobody thinks of naming the protocol of a database that no route leads to.
    unrouted_database = service.kind == "database" and not (service.hosts or service.listen)
    return service.protocol in ("http", "h2c") and not unrouted_database


async def converse(service: ServiceSettings, address: Address) -> Stream:
    """A connection on which the copy expects a request. To be used within `mishaps`."""
    stream = await connect(address)
    if service.proxy_version:
        try:
            await stream.send_all(proxy.header(service.proxy_version, None))
        except BaseException:
            stream.close()
            raise
    return stream


async def get(stream: Stream, service: ServiceSettings, address: Address, path: str) -> int:
    ask = get_status_http2 if service.http2 else get_status
    return await ask(stream, _host(service, address), path)


def _host(service: ServiceSettings, address: Address) -> str:
    return next((host for host in service.hosts if "*" not in host), str(address))


@contextmanager
def mishaps() -> Iterator[None]:
    try:
        yield
    except trio.BrokenResourceError:
        raise NotReady("the probe's connection was reset") from None
    except OSError as error:
        kind = Unavailable if noted_as_shortage(error) else NotReady
        raise kind(f"the probe could not be made: {error}") from None
