import os
import subprocess
import sys
from collections import Counter
from random import Random

import tomli_w

from policyd.settings import load
from simulation.run import simulate
from simulation.scenario import draw


def test_three_hundred_seeds_pass_and_meet_every_kind_of_event():
    outcomes = [simulate(seed) for seed in range(300)]
    assert [(each.seed, each.failed, each.reason) for each in outcomes if each.failed] == []
    counts = sum((each.counts for each in outcomes), Counter())
    assert counts.keys() >= {
        *("copies adopted", "copies thawed", "seals refused", "connects refused"),
        *("requests served", "requests refused: queue_full", "requests left by its client"),
        *(f"policyd crashed before: {step}" for step in ("launch", "signal", "send pool")),
    }


def test_a_seed_tells_the_same_story_in_any_process():
    """Whatever ran there before, and whatever order its sets have."""
    seeds = range(25)
    here = [line for seed in seeds for line in simulate(seed, transcribed=True).transcript]
    assert len(here) > 1000
    program = f"""if True:
        from simulation.run import simulate
        stories = [simulate(seed, transcribed=True).transcript for seed in reversed({seeds})]
        for story in reversed(stories):
            print(*story, sep="\\n")"""
    for hash_seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        there = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
        assert there.splitlines() == here


def test_a_transcript_changes_nothing_that_happens():
    for seed in range(10):
        assert simulate(seed).counts == simulate(seed, transcribed=True).counts


def test_every_scenario_is_a_file_that_wakegate_accepts(tmp_path):
    for seed in range(100):
        file = draw(Random(seed)).file()
        (tmp_path / "wakegate.toml").write_text(tomli_w.dumps(file))
        assert load(tmp_path / "wakegate.toml").services.keys() == file["services"].keys()
