import json
import re

import pytest

from tests.support.waiting import until
from tests.systemd.installed import GATEWAY, POLICYD, WAKEGATE, Installed, add_venv


def test_a_first_install_leaves_it_running_enabled_and_with_a_private_starter_file(fresh_host):
    system = Installed(fresh_host, 8080)
    assert "Wrote /etc/wakegate/wakegate.toml" in system.install()
    assert system.systemctl("is-enabled", POLICYD, GATEWAY).split() == ["enabled"] * 2
    assert system.run("stat", "--format=%a %U", system.config) == "600 root"
    assert json.loads(system.wakegate("status", "--json"))["services"] == []

    file = fresh_host.path(system.config)
    file.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", file.read_text()))
    fresh_host.write("/srv/site/index.html", '"the example"')
    system.run("sed", "-i", "s|python3|/opt/wakegate/bin/python|", system.config)
    system.wakegate("reload")
    assert system.get("anything") == "the example"


def test_what_cannot_be_installed_gets_one_line_and_changes_nothing(fresh_host):
    def refusal(*command, **options):
        (line,) = fresh_host.run(*command, code=1, **options).splitlines()
        return line

    assert "needs root" in refusal(*WAKEGATE, "install", user="daemon")
    assert "no systemd runs for this user" in refusal(*WAKEGATE, "install", "--user", user="daemon")
    without_systemd = (
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none /run && exec "$@"',
        "sh",
    )
    assert "systemd does not run" in refusal(*without_systemd, *WAKEGATE, "install")
    for place, complaint in {
        "/root/venv": "could not read /root/venv",
        "/home/open/venv": "could not read /home/open/venv",
        "/opt/closed": "could not run Wakegate from /opt/closed",
        "/opt/a$b": "a unit cannot name",
    }.items():
        add_venv(fresh_host, place)
        fresh_host.run("chmod", "700" if "closed" in place else "755", place)
        assert complaint in refusal(f"{place}/bin/python", "-m", "wakegate", "install")
    assert fresh_host.run("find", "/etc", "/var", "-name", "wakegate*") == ""
    assert "wakegate" not in fresh_host.run("cat", "/etc/passwd")


def test_an_odd_path_is_quoted_and_an_existing_file_is_closed_to_others(fresh_host):
    add_venv(fresh_host, "/opt/100% odd")
    fresh_host.write("/etc/wakegate/wakegate.toml", "# mine\n")
    fresh_host.run("/opt/100% odd/bin/python", "-m", "wakegate", "install")
    file = fresh_host.path("/etc/wakegate/wakegate.toml")
    assert (file.read_text(), file.stat().st_mode & 0o007) == ("# mine\n", 0)


@pytest.fixture
def spoilt(system):
    system.host.write(system.config, "[gateway]\nhtp = 80\n")
    yield system
    system.configure()


def test_a_bad_file_fails_a_reload_and_an_upgrade_and_policyd_serves_on(spoilt):
    pid = spoilt.show(POLICYD, "MainPID")
    spoilt.systemctl("reload", POLICYD, code=1)
    assert f"{spoilt.config}:2" in spoilt.install(code=2)
    assert spoilt.show(POLICYD, "MainPID") == pid
    assert spoilt.get("steady")


def test_the_journal_gets_priorities_and_no_second_timestamp(spoilt):
    def priorities(text):
        lines = spoilt.run("journalctl", "--identifier=wakegate-policyd", "--output=json")
        entries = map(json.loads, lines.splitlines())
        return {entry["PRIORITY"] for entry in entries if entry["MESSAGE"].startswith(text)}

    spoilt.host.write(spoilt.config, "\n\n\nnonsense = 1\n")
    spoilt.systemctl("kill", "--kill-who=main", "--signal=HUP", POLICYD)
    assert until(lambda: priorities(f"{spoilt.config}:4")) == {"3"}
    assert until(lambda: priorities("reload failed")) == {"3"}
    assert priorities("applying the file again") == {"6"}
