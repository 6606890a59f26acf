from pathlib import Path

import pytest

from policyd.lifecycle.phases import TRANSITIONS
from policyd.lifecycle.words import duration

MANUAL = Path(__file__).parents[3] / "docs" / "architecture.md"


def test_the_diagram_in_the_manual_is_the_transition_table():
    arrows = [
        f"    {source} --> {target}: {reason}\n"
        for source, targets in TRANSITIONS.items()
        for target, reason in targets.items()
    ]
    assert f"stateDiagram-v2\n{''.join(arrows)}```" in MANUAL.read_text()


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (-1, "0 s"),
        (0.25, "0.2 s"),
        (9.99, "10 s"),
        (59.7, "1 min"),
        (90, "1 min 30 s"),
        (5405, "1 h 30 min"),
    ],
)
def test_durations_read_as_people_say_them(seconds, text):
    assert duration(seconds) == text
