"""What every process of a copy inherits, and can be recognised by."""

import hashlib
import re
import resource
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from policyd.runtimes.process import read_proc, user_of

VARIABLE = "WAKEGATE_COPY"
RLIMIT_LOCKS = 10
PARTS = 2**24


class Mark:
    """The copy's id in the environment, and a stamp derived from it.

    Programs that set their own title, as redis, nginx and sshd do, write over the environment
    that /proc shows. The stamp is a huge value of the limit on file locks, which Linux passes
    on through fork and exec, and has not enforced since 2.4.25.
    """

    def __init__(self, copy: str, uid: int) -> None:
        self.copy = copy
        self._uid = uid
        self._stamp = 2**60 + int.from_bytes(hashlib.sha256(copy.encode()).digest()[:7])
        self._stamps = range(self._stamp, self._stamp + PARTS)

    def part(self) -> "Mark":
        """A new one. What carries it carries this one too, and not the other way round."""
        number = 1 + secrets.randbelow(PARTS - 1)
        part = Mark(f"{self.copy}/{number}", self._uid)
        part._stamp = self._stamp + number
        part._stamps = range(part._stamp, part._stamp + 1)
        return part

    @contextmanager
    def stamping(self) -> Iterator[None]:
        """Stamps the children started meanwhile, unless a hard limit forbids it."""
        soft, hard = resource.getrlimit(RLIMIT_LOCKS)
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(RLIMIT_LOCKS, (self._stamp, hard))
        try:
            yield
        finally:
            resource.setrlimit(RLIMIT_LOCKS, (soft, hard))

    def is_among(self, marks: "Marks") -> bool:
        # Anyone can read a stamp and imitate it, so it counts only within the copy's own user.
        if marks.stamp in self._stamps and user_of(marks.pid) == self._uid:
            return True
        ours = f"\0{VARIABLE}={self.copy}".encode()
        return ours + b"\0" in marks.environment or ours + b"/" in marks.environment


class Marks:
    """Those that one process carries. Each is read when it is first asked for."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    @cached_property
    def stamp(self) -> int:
        found = re.search(rb"Max file locks +(\d+) ", read_proc(self.pid, "limits"))
        return int(found[1]) if found else 0

    @cached_property
    def environment(self) -> bytes:
        return b"\0%b\0" % read_proc(self.pid, "environ")
