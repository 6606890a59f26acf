from protocols.message import Head

def field(head: Head, name: bytes) -> bytes:
    """Its first value, or nothing. Both the name and the value are in lower case."""

def field_as_sent(lines: bytes, name: bytes) -> bytes:
    """The same, but the value keeps its case."""
