import tomllib
from pathlib import Path

import pytest

from wakegate import arguments
from wakegate.arguments.verbs import build

ROOT = Path(__file__).parents[2]
VERBS = list(build()[1])


def test_the_version_is_that_of_the_package(wakegate):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert wakegate.cli("--version").stdout == f"wakegate {project['version']}\n"


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help_and_a_place_in_the_manual(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        arguments.parse([verb, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: wakegate {verb} ")
    assert f"| `{verb}" in (ROOT / "docs/commands.md").read_text()


def test_the_help_of_idle_says_what_it_stands_for(wakegate):
    text = " ".join(wakegate.cli("run", "--help").stdout.split())
    assert "Stands for the confirmations" in text


def test_help_may_be_asked_for_as_a_verb(capsys):
    with pytest.raises(SystemExit, match="0"):
        arguments.parse(["help", "token", "create"])
    assert capsys.readouterr().out.startswith("usage: wakegate token create ")


def test_no_verb_lists_the_verbs(wakegate):
    done = wakegate.cli(code=2)
    assert all(f"  {verb} " in done.stdout for verb in VERBS)


@pytest.mark.parametrize(
    "words", [["--state-dir", "there", "status"], ["status", "--state-dir=there"]]
)
def test_the_state_folder_may_be_named_before_or_after_the_verb(words):
    assert arguments.parse(words).state_dir == Path("there")


@pytest.mark.parametrize("words", ["--all --json", "--all --json list", "list --all --json"])
def test_a_flag_counts_before_an_action_or_after_it(words):
    options = arguments.parse(["approvals", *words.split()])
    assert (options.action, options.all, options.json) == ("list", True, True)


def test_a_command_is_taken_word_for_word():
    command = ["git", "log", "--help", "--", "--state-dir", ""]
    assert arguments.parse(["hold", "db", "--", *command]).command == command


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["stauts"], "unknown command 'stauts'; did you mean status?"),
        (["token", "ls"], "unknown command 'ls'; allowed create, list, revoke"),
        (["token", "create", "ci", "--role", "OWNER"], "--role 'OWNER'; did you mean owner?"),
        (["status", "\N{EM DASH}json"], "has a long dash"),
        (["hold", "app", "\N{EN DASH}", "true"], "has a long dash"),
        (["why"], "NAME"),
        (["why", "a/logs"], "'a/logs' cannot be the name of a service"),
        (["status", ""], "'' cannot be the name of a service"),
        (["status", "--jsno"], "unexpected '--jsno' (see `wakegate status --help`)"),
        (["--json", "status"], "takes it after its name"),
        (["reload", "-c", "x.toml"], "this command reads no file"),
        (["status", "--", "ls"], "unexpected '--'"),
        (["status", "--state-dir="], "the path is empty"),
        (["status", "a", "\x1b[2J\nb"], r"'\x1b[2J\nb'"),
        (["logs", "app", "-n", "-1"], "found '-1'; allowed 0 to 100000"),
        (["logs", "app", "-n", "100001"], "allowed 0 to 100000"),
        (["hold", "app"], "give the command after --"),
        (["hold", "app", "true"], "put -- before the command"),
        (["check", "x.conf"], "unexpected 'x.conf'; put -c before the file"),
        (["run", "x.toml"], "put -c before the file"),
        (["run", "--port=http"], "--port: found 'http'; allowed a whole number"),
        (["run"], "there is no wakegate.toml here"),
        (["run", "--tcp"], "--listen ADDR and --idle TIME and a command after --"),
        (["run", "--listen=127.0.0.1:1", "--", "true"], "also give --idle TIME"),
        (["run", "-c", "x.toml", "--idle=5m"], "not both"),
        (["run", "--listen=127.0.0.1:1", "--idle=5m", "true"], "put -- before the command"),
    ],
)
def test_bad_usage_gets_one_line_and_code_2(wakegate, words, said):
    (line,) = wakegate.cli(*words, code=2).stderr.splitlines()
    assert line.startswith("wakegate: ") and said in line
    assert not wakegate.state.exists()
