import re

import pytest

from tests.systemd.installed import COPIES, GATEWAY, POLICYD, PYTHON, WAKEGATE

API, CONTROL = "/var/lib/wakegate/api.sock", "/run/wakegate/control.sock"
JOURNAL, FILE = "/var/lib/wakegate/journal.db", "/etc/wakegate/wakegate.toml"
ROUTES = "/var/lib/wakegate-gateway/gateway/routes.json"
PRINT_WHAT_OPENS = """
import socket, sys
for path in sys.argv[1:]:
    try:
        socket.socket(socket.AF_UNIX).connect(path) if path.endswith(".sock") else open(path)
        print(path)
    except PermissionError:
        pass
"""


def owner(system, pid):
    return system.run("stat", "--format=%U", f"/proc/{pid}")


def test_there_are_three_identities(system):
    pids = system.show(POLICYD, "MainPID"), system.show(GATEWAY, "MainPID"), system.pid_of("steady")
    assert [owner(system, pid) for pid in pids] == ["root", "wakegate-gateway", "wakegate-app"]


@pytest.mark.parametrize(
    ("name", "opens"),
    [
        ("root", [API, CONTROL, JOURNAL, FILE, ROUTES]),
        ("wakegate-gateway", [CONTROL, ROUTES]),
        ("wakegate-app", []),
    ],
)
def test_each_user_can_open_only_its_own(system, name, opens):
    paths = API, CONTROL, JOURNAL, FILE, ROUTES
    assert system.host.run(PYTHON, "-c", PRINT_WHAT_OPENS, *paths, user=name).split() == opens


def test_copies_and_probes_are_root_only_if_asked(system):
    def noting(name):
        return {"command": ["sh", "-c", f"id -un >> {system.records}/{name}.probe"]}

    port = system.events("steady", "start")[-1]["env"]["PORT"]
    system.configure(
        plain=system.app("plain", ready=noting("plain")),
        mighty=system.app("mighty", ready=noting("mighty"), user="root"),
        fixed={"hosts": ["fixed"], "upstream": [f"127.0.0.1:{port}"], "ready": noting("fixed")},
    )
    owners = [owner(system, system.pid_of(name)) for name in ("plain", "mighty")]
    system.configure()
    assert owners == ["wakegate-app", "root"]
    for name, prober in {
        "plain": "wakegate-app",
        "mighty": "root",
        "fixed": "wakegate-app",
    }.items():
        assert set(system.run("cat", f"{system.records}/{name}.probe").split()) == {prober}


def test_a_copy_inherits_no_sandbox_and_nothing_of_systemd(system):
    copy = f"/proc/{system.pid_of('steady')}"
    confinement = "grep", "-E", "^(NoNewPrivs|Seccomp|Umask):"
    assert system.run(*confinement, f"{copy}/status") == system.run(
        *confinement, "/proc/self/status"
    )
    assert system.run("readlink", f"{copy}/ns/mnt") == system.run("readlink", "/proc/1/ns/mnt")
    environment = system.events("steady", "start")[-1]["env"]
    assert environment["HOME"] == "/var/lib/wakegate-app"
    assert not [name for name in environment if re.match("NOTIFY|LISTEN|WATCHDOG|STATE", name)]


def test_policyd_refuses_even_root_as_a_gateway(system):
    words = "gateway", "--state-dir", "/root/other", "--control", CONTROL
    script = """
        "$@" >/root/said 2>&1 &
        until grep -qs "the gateway runs as user 0" /root/said; do kill -0 $!; sleep 0.05; done
        kill $!; wait
    """
    system.run("sh", "-ec", script, "sh", *WAKEGATE, *words)


def test_the_verbs_find_the_daemons_with_no_flag(either):
    assert f"127.0.0.1:{either.port}" in either.wakegate("status", "--json")
    either.wakegate("gateway", "--upgrade")


@pytest.mark.parametrize("words", [["status"], ["gateway", "--upgrade"]], ids=" ".join)
def test_another_user_is_told_that_it_takes_root(system, words):
    said = system.host.run(*WAKEGATE, *words, user="daemon", code=3)
    assert said == "wakegate: Wakegate runs as a system service, which only root may use; try sudo"


def test_the_gateway_scores_2_or_better(system):
    said = system.run("systemd-analyze", "security", "--no-pager", GATEWAY)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", said)[1]) <= 2.0


def test_systemd_finds_no_fault_in_the_units(either):
    verify = "systemd-analyze", *either.flags, "verify", "--recursive-errors=no"
    assert either.run(*verify, POLICYD, GATEWAY, COPIES) == ""
