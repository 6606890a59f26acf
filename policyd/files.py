"""Writing a file of the state folder."""

import os
from pathlib import Path


def replace_file(path: Path, content: bytes, mode: int = 0o600, *, durable: bool = True) -> None:
    """Blocks, and raises OSError. A reader finds the old content or the new.

    If `durable`, that holds after a power cut too.
    """
    draft = path.with_name(f"{path.name}.draft")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
