"""A wall clock for the daemons of one installation."""

import time
from pathlib import Path

from tests.support.needs import lacking

DAY = 86400


class Clock:
    """For those started from now on. It runs on from where it is set. Copies keep the real one."""

    def __init__(self, wakegate):
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        self._file = wakegate.folder / "clock"
        self.set(time.time())
        wakegate.env |= {
            "LD_PRELOAD": str(library or lacking("libfaketime is not installed")),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "1",
            # Version 0.9.10 ends each pthread_cond_timedwait at once, and threads would spin for
            # the interpreter's lock. This is how long Python means to wait for that.
            "FAKETIME_WAIT_MS": "5",
            "NO_FAKE_STAT": "1",
        }

    def set(self, moment):
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{moment - time.time():+.3f}\n")
        draft.replace(self._file)
