import signal

import pytest


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("90", 90),
        ("0.5", 0.5),
        ('"90"', 90),
        ('"90s"', 90),
        ('"10m"', 600),
        ('"1h30m"', 5400),
        ('"500ms"', 0.5),
        ('"1d"', 86400),
        ('"1.5H"', 5400),
        ('" 1 h 30 M "', 5400),
    ],
)
def test_a_duration_is_seconds_or_text(service, written, seconds):
    value = service(f"stop_seconds = {written}").stop_seconds
    assert (value, type(value)) == (seconds, float)


@pytest.mark.parametrize(
    "written",
    ["nan", "inf", "true", '"nan"', '""', '"5x"', '"1h30"', '"-5s"', '"1,5h"', "[1]", "9" * 400],
)
def test_anything_else_is_shown_the_forms_of_a_duration(refusal, written):
    assert refusal(f"stop_seconds = {written}").endswith('such as "90s", "10m" or "1h30m"')


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("stop_seconds = -1", "stop_seconds: found -1; allowed 0 to 86400 seconds"),
        ('ready.timeout = "16m"', 'ready.timeout: found "16m"; allowed 0.001 to 900 seconds'),
        ("idle.max_requests = 0", "idle.max_requests: found 0; allowed a whole number, 1 to 1024"),
        ("port = true", "port: found true; allowed a whole number, 1 to 65535"),
        ('port = "80"', 'port: found "80"; allowed a whole number, 1 to 65535, without quotes'),
        ("copies = 0", "copies: found 0; allowed a whole number, 1 to 256"),
        ('stateless = "yes"', 'stateless: found "yes"; allowed true or false, without quotes'),
        ('kind = "job"', 'kind: found "job"; allowed "web", "worker" or "database"'),
        ('user = ""', 'user: found ""; allowed text that is not empty'),
    ],
)
def test_a_refusal_gives_the_value_and_what_is_allowed(refusal, keys, message):
    assert refusal(keys) == message


@pytest.mark.parametrize("name", ["QUIT", "SIGQUIT", "sigquit", "quit"])
def test_a_signal_is_named_with_or_without_sig(service, name):
    assert service(f'stop_signal = "{name}"').stop_signal is signal.SIGQUIT


@pytest.mark.parametrize("written", ['"SIG_DFL"', '"please"', "15"])
def test_what_names_no_signal_is_refused(refusal, written):
    assert "allowed the name of a signal" in refusal(f"stop_signal = {written}")


@pytest.mark.parametrize("written", ['"python3 app.py"', "[]", '[""]'])
def test_a_command_that_is_no_list_of_words_is_shown_one(refusal, written):
    assert '["python3", "app.py"]' in refusal("", f"command = {written}")


def test_each_argument_is_text_that_a_process_can_take(refusal):
    assert refusal("", "command = [6379]") == "command: found 6379; allowed text in quotes"
    assert "NUL" in refusal("", r'command = ["sh", "a\u0000"]')


def test_integers_and_booleans_in_env_keep_their_spelling(service):
    assert service('env = { A = 3, B = true, C = "" }').env == {"A": "3", "B": "true", "C": ""}


@pytest.mark.parametrize(
    "keys",
    [
        'env = "KEY=31337"',
        'env = ["KEY=31337"]',
        "env.KEY = 31337.0",
        'env.KEY = ["31337"]',
        'env.KEY.INNER = "31337"',
        r'env.KEY = "31337\u0000"',
        'env."A KEY" = "31337"',
        'envs = { KEY = "31337" }',
        'API_KEY = "31337"',
    ],
)
def test_no_refusal_shows_the_value_of_a_variable(refusal, keys):
    assert "31337" not in refusal(keys)


def test_a_logged_service_shows_no_variable(service):
    assert "31337" not in repr(service('env.KEY = "31337"'))
