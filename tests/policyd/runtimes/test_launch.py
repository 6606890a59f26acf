import os
import pwd
import signal
import sys

import psutil
import pytest

from policyd.runtimes.interface import StartFailed
from policyd.runtimes.launch import PASSED_ON, own_basics


@pytest.fixture(autouse=True)
def as_if_policyd_were_new():
    own_basics.cache_clear()
    yield
    own_basics.cache_clear()


async def environment(rig, **keys):
    return dict(line.split("=", 1) for line in (await rig.output_of("env", **keys)).splitlines())


async def test_the_environment_is_minimal_plus_env(rig, monkeypatch):
    monkeypatch.setenv("WAKEGATE_TOKEN", "secret")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    found = await environment(rig, env={"a.b": "$HOME {port}", "LANG": "fi_FI"})
    assert found.keys() - set(PASSED_ON) == {
        "a.b",
        "PORT",
        "PYTHONUNBUFFERED",
        "WAKEGATE_COPY",
        "WAKEGATE_REPLICA_INDEX",
        "WAKEGATE_SCHEDULES_ENABLED",
    }
    assert (found["a.b"], found["LANG"], found["TZ"]) == ("$HOME {port}", "fi_FI", "Asia/Tokyo")


@pytest.mark.parametrize(("env", "shown"), [({}, "said"), ({"PYTHONUNBUFFERED": ""}, "")])
async def test_python_prints_at_once_unless_env_says_otherwise(rig, env, shown):
    script = "import os; print('said', end=''); os.write(1, b'.\\n'); os._exit(0)"
    assert await rig.output_of(sys.executable, "-c", script, env=env) == f"{shown}.\n"


async def test_the_basics_are_there_when_policyd_lacks_them(rig, monkeypatch):
    for name in PASSED_ON:
        monkeypatch.delenv(name, raising=False)
    found = await environment(rig)
    assert found["HOME"] == pwd.getpwuid(os.getuid()).pw_dir and "/usr/bin" in found["PATH"]


async def test_the_port_and_mark_of_an_outer_copy_are_replaced(rig):
    found = await environment(rig, env={"PORT": "1", "WAKEGATE_COPY": "outer"})
    record = rig.instances[0].record()
    assert (found["PORT"], found["WAKEGATE_COPY"]) == (str(record["port"]), record["copy"])


async def test_only_the_port_is_replaced_in_arguments(rig):
    printed = await rig.output_of(
        "echo",
        ":{port}",
        "{other} $PORT;",
    )
    assert printed == f":{rig.instances[0].record()['port']} {{other}} $PORT;\n"


async def test_a_worker_has_no_port_and_no_address(rig):
    assert "PORT" not in await environment(rig, kind="worker")
    assert await (await rig.start("sleep", "600", kind="worker")).locate() is None


async def test_a_copy_has_its_own_session_and_only_three_descriptors(rig, server):
    server.set_inheritable(True)
    pid = (await rig.start("sleep", "600")).describe()["pid"]
    await rig.until(lambda: psutil.Process(pid).status() == psutil.STATUS_SLEEPING)
    log = rig.folder / "output/app.log"
    files = {fd.name: str(fd.readlink()) for fd in (log / f"/proc/{pid}/fd").iterdir()}
    assert files == {"0": "/dev/null", "1": str(log), "2": str(log)}
    assert os.getsid(pid) == pid


async def test_signals_that_policyd_ignores_or_blocks_are_normal_in_a_copy(rig):
    handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    try:
        printed = await rig.output_of("grep", "-E", "SigIgn|SigBlk", "/proc/self/status")
    finally:
        signal.signal(signal.SIGHUP, handler)
        assert signal.SIGUSR1 in signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    assert [int(mask, 16) % 2**31 for mask in printed.split()[1::2]] == [0, 0]


async def test_user_sets_the_ids_the_groups_and_the_home(rig):
    rig.need_root()
    nobody = pwd.getpwnam("nobody")
    script = "echo $(id -u) $(id -G) $USER $HOME >> /dev/stdout"
    groups = os.getgroups()
    os.setgroups([4242])
    try:
        printed = await rig.output_of("sh", "-c", script, user="nobody", directory="/")
    finally:
        os.setgroups(groups)
    assert printed == f"{nobody.pw_uid} {nobody.pw_gid} nobody {nobody.pw_dir}\n"


async def test_anyone_may_name_themselves_as_the_user(rig):
    assert await rig.output_of("id", "-u", user=str(os.getuid())) == f"{os.getuid()}\n"


@pytest.mark.parametrize(
    ("command", "keys", "clause"),
    [
        ("no-such-app", {}, "could not run 'no-such-app': there is no such command in '/"),
        ("./missing", {}, "could not run './missing': there is no such file, seen from '/"),
        ("./plain", {}, "could not run './plain': permission denied"),
        ("./script", {}, "the interpreter that it names was not found"),
        ("true", {"directory": "/no/such"}, "there is no folder '/no/such'"),
        ("true", {"user": "no-such-user"}, "as 'no-such-user': there is no such user"),
    ],
)
async def test_a_start_that_cannot_work_says_why(rig, command, keys, clause):
    (rig.folder / "plain").touch()
    (rig.folder / "script").write_text("#!/no/such/python\n")
    (rig.folder / "script").chmod(0o755)
    with pytest.raises(StartFailed, match=clause):
        await rig.start(command, **keys)


async def test_an_output_folder_that_cannot_be_made_fails_the_start(rig):
    (rig.folder / "output").touch()
    with pytest.raises(StartFailed, match="could not open its output file"):
        await rig.start(sys.executable)
