from gateway.poller import Poller
from gateway.wire import Wire

def accept(poller: Poller, listener: int) -> tuple[Wire, bytes] | None: ...
