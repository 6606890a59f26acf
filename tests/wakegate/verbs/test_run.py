import os
import socket

import psutil
import pytest

from tests.support.ports import free_port
from tests.support.waiting import until


def test_it_runs_two_daemons_in_sessions_of_their_own_and_says_where_it_listens(wakegate):
    app = wakegate.add()
    run = wakegate.run()
    assert f"Wakegate is listening on 127.0.0.1:{wakegate.port}.\n" in wakegate.log()
    assert "  app: app.test (asleep)\n" in wakegate.log()
    daemons = {wakegate.daemon("policyd"), wakegate.daemon("gateway")}
    assert set(psutil.Process(run.pid).children()) == daemons
    assert all(os.getsid(daemon.pid) == daemon.pid for daemon in daemons)
    app.request().json()


def test_a_run_on_another_file_opens_only_its_ports_and_names_them(wakegate):
    run, before = wakegate.run(), wakegate.port
    until((wakegate.state / "gateway/routes.json").exists)
    run.terminate()
    run.wait()
    http, https = (f"127.0.0.1:{free_port()}" for _ in range(2))
    wakegate.config["gateway"] = {"http": http, "https": https}
    wakegate.run()
    assert wakegate.log().count(f"listening on 127.0.0.1:{before}\n") == 1
    assert f"Wakegate is listening on {http}, and for HTTPS on {https}.\n" in wakegate.log()


def test_the_banner_says_what_to_type_next(wakegate):
    wakegate.add()
    run = wakegate.run()
    assert "`wakegate why NAME` explains" in wakegate.log()
    wakegate.cli("stop", "app")
    run.terminate()
    run.wait()
    wakegate.start("run", "--state-dir=state")
    flag = f"--state-dir {wakegate.state}"
    assert (
        f"  app: app.test (stopped; run `wakegate start app {flag}`)\n"
        f"`wakegate why NAME {flag}` explains a service's state,"
        f" and `wakegate logs NAME {flag}` shows its output.\n"
    ) in wakegate.log()


def test_it_serves_although_nobody_reads_the_banner(wakegate):
    app = wakegate.add()
    wakegate.write()
    reader, writer = os.pipe()
    os.close(reader)
    run = wakegate.start("run", stdout=writer)
    os.close(writer)
    app.request().json()
    run.terminate()
    assert run.wait() == 0


def test_the_supervisor_loads_none_of_the_daemons_libraries(wakegate):
    run = wakegate.run()
    mapped = " ".join(region.path for region in psutil.Process(run.pid).memory_maps())
    assert "python" in mapped and "pydantic" not in mapped and "uvloop" not in mapped


def test_the_users_folders_do_not_shadow_our_packages(wakegate):
    for name in ("wakegate", "gateway", "policyd", "protocols"):
        (wakegate.folder / name).mkdir()
        (wakegate.folder / name / "__init__.py").write_text("raise SystemExit('shadowed')")
    app = wakegate.add()
    wakegate.run()
    app.request().json()


def test_a_second_run_is_told_that_one_is_running(wakegate):
    app = wakegate.add()
    run = wakegate.run()
    (line,) = wakegate.cli("run", code=1).stderr.splitlines()
    assert f"Wakegate is already running on {wakegate.state} (pid {run.pid})" in line
    app.request().json()


def test_a_port_in_use_gets_one_line_and_nothing_is_started(wakegate):
    app = wakegate.add(idle=False)
    wakegate.write()
    with socket.create_server(("127.0.0.1", wakegate.port)):
        assert wakegate.spawn("run").wait() == 1
    (line,) = wakegate.log().splitlines()
    assert f"127.0.0.1:{wakegate.port} (gateway.http): Address already in use" in line
    assert not wakegate.processes() and not app.events("start")


def test_a_bad_file_gets_every_error_and_nothing_is_started(wakegate):
    app = wakegate.add(idle=False)
    wakegate.add("other", command=["no-such-program-anywhere"], statless=True)
    wakegate.write()
    assert wakegate.spawn("run").wait() == 2
    assert wakegate.log() == wakegate.cli("check", code=2).stderr
    assert not wakegate.processes() and not app.events("start")


def one_liner(wakegate, *flags, **options):
    app = wakegate.add(own_port=True)
    listen = f"127.0.0.1:{app.port}"
    return app, wakegate.start("run", "--listen", listen, *flags, "--", *app.app_command(**options))


def test_the_one_liner_needs_no_file_and_passes_on_the_callers_environment(wakegate):
    wakegate.env |= {"FLAVOUR": "plain $HOME", "LATIN": os.fsdecode(b"caf\xe9")}
    app, _ = one_liner(wakegate, "--idle", "0.2s")
    assert f"  app: 127.0.0.1:{app.port} (asleep)\n" in wakegate.log()
    first = app.request().json()["pid"]
    app.until("asleep")
    assert app.request().json()["pid"] != first
    env = app.events("start")[0]["env"]
    assert env["FLAVOUR"] == "plain $HOME" and "NOTIFY_SOCKET" not in env
    assert os.fsencode(env["LATIN"]) == b"caf\xe9"


def test_the_one_liner_takes_a_probe_and_a_wait(wakegate):
    flags = ["--idle=5m", "--ready=/healthz", "--wake=0.2s"]
    app, _ = one_liner(wakegate, *flags, healthy_when="go")
    assert app.request().status == 503
    wakegate.touch("go")
    assert app.until("awake")["copies"][0]["probe"] == "GET /healthz answered 200"


def test_the_one_liner_takes_a_fixed_port(wakegate):
    port = free_port()
    app, _ = one_liner(wakegate, "--idle=5m", "--port", port)
    app.request().json()
    assert app.status()["copies"][0]["address"] == f"127.0.0.1:{port}"


def test_the_one_liner_carries_tcp_and_outlasts_a_reload_and_a_crash_of_policyd(wakegate):
    wakegate.file.write_text("not read")
    app, _ = one_liner(wakegate, "--idle=5m", "--tcp", tcp=True)

    def greeting():
        with app.socket() as client:
            return int(client.recv(100))

    pid = greeting()
    wakegate.cli("reload")
    wakegate.daemon("policyd").kill()
    until(lambda: "is awake" in wakegate.cli("why", "app", code=None).stdout)
    assert greeting() == pid


@pytest.mark.parametrize(
    ("flag", "program", "said"),
    [
        ("--idle=soon", "true", "wakegate: --idle: "),
        ("--wake=", "true", "wakegate: --wake: "),
        ("--listen=nowhere", "true", "wakegate: --listen: "),
        ("--ready=healthz", "true", "wakegate: --ready: "),
        ("--port=0", "true", "wakegate: --port: "),
        ("--tcp", "no-such-program-anywhere", "wakegate: command: "),
    ],
)
def test_a_bad_flag_of_the_one_liner_gets_one_line(wakegate, flag, program, said):
    good = [f"--listen=127.0.0.1:{wakegate.port}", "--idle=5m"]
    (line,) = wakegate.cli("run", *good, flag, "--", program, code=2).stderr.splitlines()
    assert line.startswith(said)
