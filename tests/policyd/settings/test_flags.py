import os
from pathlib import Path

import pytest

from policyd.settings import BadSettings, load, one_liner

FLAGS = {"listen": ":81", "idle": "5m", "wake": "30s", "tcp": False, "ready": None}


def settings(**changes):
    return one_liner(**FLAGS | {"port": None, "command": ["sh"]} | changes)


def app(**changes):
    return settings(**changes).services["app"]


def test_it_is_one_sleeping_service_on_its_own_port():
    assert settings().gateway.http == ()
    service = app()
    assert (service.sleeps, service.listen, service.protocol) == (True, (("", 81),), "http")
    assert (service.idle.idle_seconds, service.idle.wake_seconds) == (300, 30)
    assert (service.directory, service.ready.explicit) == (Path.cwd(), False)


def test_it_takes_tcp_and_a_probe():
    service = app(tcp=True, ready="/up")
    assert (service.protocol, service.ready.http) == ("tcp", "/up")


def test_it_takes_a_fixed_port_but_not_the_one_it_listens_on():
    assert (app().port, app(port=82).port) == (None, 82)
    with pytest.raises(BadSettings, match="--port: found 81; --listen already takes :81"):
        settings(port=81)


def test_the_limits_do_not_bind_it():
    service = app(idle="200ms", wake="1h")
    assert (service.idle.idle_seconds, service.idle.wake_seconds) == (0.2, 3600)
    assert service.start_seconds == 3600


def test_the_callers_environment_is_passed_on_but_is_not_in_the_fingerprint(monkeypatch):
    before = app().fingerprint()
    for name in ("ODD NAME%%", "PORT", "NOTIFY_SOCKET"):
        monkeypatch.setenv(name, os.fsdecode(b"\xff"))
    assert os.environ.keys() - app().env.keys() == {"PORT", "NOTIFY_SOCKET"}
    assert os.fsencode(app().env["ODD NAME%%"]) == b"\xff"
    assert app().fingerprint() == before != app(command=["sh", "-e"]).fingerprint()


def test_every_bad_flag_is_named():
    with pytest.raises(BadSettings) as caught:
        settings(listen="80", idle="5x", wake="0", ready="up", command=["no-such-program"])
    assert sorted(line.split(";")[0] for line in str(caught.value).splitlines()) == [
        '--idle: found "5x"',
        '--listen: found "80"',
        '--ready: found "up"',
        '--wake: found "0"',
        'command: found "no-such-program"',
    ]


def test_it_needs_a_command():
    with pytest.raises(BadSettings, match="command: not set; give it after --"):
        settings(command=[])


def test_wakegates_own_secrets_are_not_passed_on(monkeypatch):
    secrets = {"WAKEGATE_TOKEN", "WAKEGATE_JOIN_TOKEN", "WAKEGATE_FLEET_EC2_SECRET"}
    for name in (*secrets, "WAKEGATE_URL"):
        monkeypatch.setenv(name, "x")
    assert "WAKEGATE_URL" in app().env and not secrets & app().env.keys()


def test_bytes_that_are_not_utf8_are_refused_by_where_they_are(monkeypatch, tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    with pytest.raises(BadSettings, match="command: has bytes that are not UTF-8"):
        settings(command=["sh", odd])
    (tmp_path / odd).mkdir()
    monkeypatch.chdir(tmp_path / odd)
    with pytest.raises(BadSettings, match="the current folder's path: has bytes"):
        settings()
    Path("wakegate.toml").write_text("[services]")
    with pytest.raises(BadSettings, match=r"the path of wakegate\.toml's folder: has bytes"):
        load(Path("wakegate.toml"))
