"""`wakegate restore`"""

import tarfile
import tempfile
import zlib
from argparse import Namespace
from pathlib import Path, PurePath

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
    try:
        with tarfile.open(file, "r:gz") as archive:
            for member in archive:
                parts = PurePath(member.name).parts
                is_ours = parts and parts[0] in (journal, *BESIDE_THE_JOURNAL) and ".." not in parts
                if is_ours and member.isfile() and (content := archive.extractfile(member)):
                    path = folder.joinpath(*parts)
                    path.parent.mkdir(0o700, exist_ok=True)
                    path.touch(0o600)
                    path.write_bytes(content.read())
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise BadInput(f"{file} is no backup, or is damaged: {error}") from None
    if not (folder / journal).is_file():
        raise BadInput(f"{file} is no backup: it holds no {journal}")
