"""The ways in which clients spell one path."""

import re

_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")


def spellings(path: str) -> set[str]:
    """A browser escapes an accent as %C3%A9, and curl as %c3%a9."""
    upper = _ESCAPE.sub(lambda escape: escape[0].upper(), path)
    lower = _ESCAPE.sub(lambda escape: escape[0].lower(), path)
    return {path, upper, lower}
