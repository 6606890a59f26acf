from gateway.poller import Poller

class Wire:
    def __init__(self, poller: Poller, fd: int, is_client: bool) -> None: ...
