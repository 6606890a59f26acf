"""`wakegate backup`"""

import os
import sqlite3
import tarfile
import tempfile
from argparse import Namespace
from pathlib import Path

from policyd.store.damage import damage_to
from policyd.store.files import Files
from policyd.store.schema import StoreError
from policyd.store.snapshot import take_snapshot
from wakegate.failures import BadInput, Failure
from wakegate.state import StateFolder

BESIDE_THE_JOURNAL = ("images.json", "certificates")
"""All else in the folder is output, or is made anew."""
GZIP_MAGIC = b"\x1f\x8b"


def run(options: Namespace) -> None:
    state = StateFolder(options.state_dir).to_reach("policyd")
    if not state.journal.exists():
        raise Failure(f"there is no journal in {state.path}; name the folder with --state-dir")
    try:
        if not _may_be_replaced(options.file):
            raise BadInput(f"{options.file} is there already, and is no archive; name another file")
        _back_up(state, options.file)
    except (sqlite3.Error, StoreError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise Failure(f"cannot back {state.path} up to {options.file}: {reason}") from None
    print(f"Wrote {options.file}. It holds keys and the services' variables, so guard it.")


def _may_be_replaced(file: Path) -> bool:
    if not file.is_file():
        return not file.exists()
    with file.open("rb") as content:
        return content.read(len(GZIP_MAGIC)) in (GZIP_MAGIC, b"")  # mktemp's is empty.


def _back_up(state: StateFolder, file: Path) -> None:
    """An earlier backup of that name is replaced only by a whole and sound one."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        journal, draft = Path(scratch, state.journal.name), Path(scratch, "draft")
        take_snapshot(state.journal, journal)
        if damage := damage_to(Files(journal)):
            raise StoreError(f"the journal is damaged ({damage}); restart policyd to repair it")
        draft.touch(0o600)
        with draft.open("wb") as packed:
            with tarfile.open(fileobj=packed, mode="w:gz") as archive:
                archive.add(journal, journal.name)
                for name in BESIDE_THE_JOURNAL:
                    if (state.path / name).exists():
                        archive.add(state.path / name, name)
            packed.flush()
            os.fsync(packed)
        draft.replace(file)
