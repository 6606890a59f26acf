"""`wakegate restore`"""

import gzip
import tarfile
import tempfile
import zlib
from argparse import Namespace
from pathlib import Path, PurePath

from policyd.files import replace_file
from policyd.store.files import Files, set_aside
from wakegate.failures import BadInput
from wakegate.state import StateFolder
from wakegate.verbs.backup import BESIDE_THE_JOURNAL


def run(options: Namespace) -> None:
    state = StateFolder(options.state_dir).to_reach("policyd")
    files = Files(state.journal)
    with state.locked_for("policyd"), tempfile.TemporaryDirectory(dir=state.path) as scratch:
        _unpack(options.file, Path(scratch), state.journal.name)
        # The last two would have policyd take the older journal for a damaged one.
        former = [*files.of_sqlite, files.snapshot, files.witness]
        former += [path for name in BESIDE_THE_JOURNAL for path in state.path.glob(f"{name}*")]
        if former := [path for path in former if path.exists()]:
            print(f"What was there is kept in {set_aside(former, state.path, 'replaced')}.")
        for path in list(Path(scratch).iterdir()):
            path.rename(state.path / path.name)
    print(
        f"Restored {state.path}. Stops, revoked tokens and billed hours are as they were"
        " at the backup, so check those once policyd runs."
    )


def _unpack(file: Path, folder: Path, journal: str) -> None:
    """Only content is taken from it: no link, owner or mode, and no place but those it may name."""
    names = journal, Files(folder / journal).log.name, *BESIDE_THE_JOURNAL
    try:
        with gzip.open(file) as packed, tarfile.open(fileobj=packed, mode="r:") as archive:
            for member in archive:
                parts = PurePath(member.name).parts
                is_ours = parts and parts[0] in names and ".." not in parts
                if is_ours and member.isfile() and (content := archive.extractfile(member)):
                    path = folder.joinpath(*parts)
                    path.parent.mkdir(0o700, exist_ok=True)
                    replace_file(path, content.read())
            packed.read()  # The checksum is at the very end.
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{file} is no backup, or is damaged: {error}") from None
    if not (folder / journal).is_file():
        raise BadInput(f"{file} is no backup: it holds no {journal}")
