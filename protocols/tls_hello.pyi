from protocols.message import Malformed

MAX_BYTES: int
MAX_RECORDS: int

class NotTls(Malformed): ...

def server_name(data: bytes) -> bytes | None: ...
