import getpass

import pytest


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "bin" / "serve"
    path.parent.mkdir()
    path.touch(mode=0o755)
    return path


def test_a_missing_program_or_user_is_a_problem_only_when_asked(read, problems):
    text = """
        [services.app]
        command = ["no-such-program"]
        user = "no-such-user"
        ready.command = ["no-such-probe"]
    """
    assert read(text).services["app"].user == "no-such-user"
    assert [(problem.line, problem.message) for problem in problems(text, check_host=True)] == [
        (2, 'found "no-such-program"; no such program on PATH; install it, or give its full path'),
        (3, 'found "no-such-user"; no such user on this machine'),
        (4, 'found "no-such-probe"; no such program on PATH; install it, or give its full path'),
    ]


@pytest.mark.parametrize(
    "keys",
    [
        'command = ["bin/serve"]',
        'command = ["./serve"]\ndirectory = "bin"',
        'command = ["serve"]\nenv.PATH = "/nowhere:bin"',
        f'command = ["sh"]\nuser = "{getpass.getuser()}"',
        'command = ["sh"]\nuser = "0"',
    ],
)
def test_programs_and_users_are_looked_up_as_the_runtime_will(read, program, keys):
    assert "app" in read(f"[services.app]\n{keys}", check_host=True).services


def test_the_path_in_env_replaces_ours(refusal):
    assert "no such program on PATH" in refusal('env.PATH = "/nowhere"', check_host=True)


@pytest.mark.parametrize(
    ("command", "mend"),
    [
        ("serve", 'write "./serve"'),
        ("./other", "there is no program at"),
        ("../wakegate.toml", "is not executable"),
        ("sh -e", "each argument apart"),
    ],
)
def test_a_program_that_cannot_run_gets_the_mend(refusal, program, command, mend):
    assert mend in refusal('directory = "bin"', f'command = ["{command}"]', check_host=True)


def test_a_missing_folder_is_a_problem_only_when_asked(service, refusal, tmp_path):
    assert service('directory = "gone"').directory == tmp_path / "gone"
    said = refusal('directory = "gone"', check_host=True)
    assert said == f'directory: found "gone"; there is no folder {tmp_path}/gone'


@pytest.mark.parametrize(
    "keys", [('directory = "~/app"',), ('env_file = "~/.env"',), ("", 'command = ["~/serve"]')]
)
def test_a_missing_path_with_a_tilde_is_told_that_it_is_not_expanded(refusal, keys):
    assert "~ is not expanded" in refusal(*keys, check_host=True)
