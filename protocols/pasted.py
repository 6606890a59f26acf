"""What text picks up on its way through an editor, a chat or a web page."""

import re

CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u201a"
_UNSEEN = "\u00a0\u00ad\u2007\u200b\u200e\u200f\u202a\u202c\u202f\u2060\u3000\ufeff"
"""Spaces that look like the plain one, marks of no width, and the BOM."""

_SLIPS = {
    r"^\s*```": "remove the ``` that was copied with it",
    r"^\s*/[/*]": "remove the comment",
    f"[{CURLY_QUOTES}]": "the line has a curly quote; type a straight one",
    f"[{_UNSEEN}]": "the line has a no-break space or an invisible character; type it afresh",
}


def trimmed(text: str) -> str:
    """Without what cannot be seen at its ends."""
    return text.strip(" \t\r\n" + _UNSEEN)


def unquoted(text: str) -> str:
    """A variable's value, trimmed. `docker --env-file` leaves in the quotes that a shell drops."""
    text = trimmed(text)
    return trimmed(text[1:-1]) if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else text


def is_in_curly_quotes(text: str) -> bool:
    return len(text) > 1 and text[0] in CURLY_QUOTES and text[-1] in CURLY_QUOTES


def slip_in(line: str) -> str:
    """The likely cause, or nothing, for a line that a parser has refused."""
    return next((mend for slip, mend in _SLIPS.items() if re.search(slip, line)), "")
