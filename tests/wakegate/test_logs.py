import json
import os
import subprocess
import sys

PROGRAM = """
import logging, warnings
from wakegate.logs import logging_as
with logging_as("policyd"):
    %s
"""


def run(statement):
    env = os.environ | {"WAKEGATE_LOG_FORMAT": "json"}
    command = [sys.executable, "-c", PROGRAM % statement]
    return subprocess.run(command, env=env, stderr=subprocess.PIPE, text=True, check=False)


def test_a_crash_is_one_object_with_its_traceback():
    ended = run("1 / 0")
    entry = json.loads(ended.stderr)
    assert (ended.returncode, entry["level"]) == (1, "critical")
    assert entry["traceback"].endswith("ZeroDivisionError: division by zero")


def test_a_warning_of_pythons_is_an_object_too():
    assert "odd" in json.loads(run("warnings.warn('odd')").stderr)["message"]


def test_any_text_stays_inside_its_line_and_steers_no_terminal():
    text = "a\n\x1b[2J\x9b\u2028\udcff"
    line = run(f"logging.getLogger('policyd.x').info('%s: %s', 'app', {text!a})").stderr
    entry = json.loads(line)
    assert line[:-1].isprintable() and line.isascii()
    assert (entry["service"], entry["message"]) == ("app", f"app: {text}")


def test_under_the_journal_an_object_has_its_priority_before_it(tmp_path):
    with (file := tmp_path / "journal").open("w") as journal:
        stream = f"{file.stat().st_dev}:{file.stat().st_ino}"
        env = os.environ | {"WAKEGATE_LOG_FORMAT": "json", "JOURNAL_STREAM": stream}
        program = PROGRAM % r"logging.warning('a\nb')"
        subprocess.run([sys.executable, "-c", program], env=env, stderr=journal, check=True)
    assert json.loads(file.read_text().removeprefix("<4>"))["message"] == "a\nb"
    assert file.read_text().startswith("<4>")


def test_an_unknown_format_in_the_environment_is_bad_usage(wakegate):
    ended = wakegate.cli("policyd", code=2, env=wakegate.env | {"WAKEGATE_LOG_FORMAT": "xml"})
    assert ended.stderr == "wakegate: $WAKEGATE_LOG_FORMAT: found 'xml'; allowed text or json\n"
