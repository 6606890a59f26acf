from gateway.passage import Passage

class Lines:
    def __init__(self, json: bool, prefix: bytes) -> None: ...
    def add(self, passage: Passage) -> int:
        """It has just ended. Tells how many bytes there are to take."""
    def take(self) -> bytes: ...
