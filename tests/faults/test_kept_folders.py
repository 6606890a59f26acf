"""Each folder in kept/ was left by some version's daemons, and today's must open all of it.

The daemons' clock is set to when it was made. They run in a throwaway host, because what the
folder says of pids and direct routes must not be held against the machine.
"""

import json
import sqlite3
import subprocess
import tomllib
from contextlib import closing
from pathlib import Path

import httpx
import msgspec
import pytest

from gateway.folder import load_routes
from policyd.direct.steward import Steward
from policyd.runtimes.containers.pins import Pins
from policyd.store.damage import is_sound, tables_of
from policyd.store.schema import MIGRATIONS
from tests.e2e.api import bearer, ok, restart, scaling
from tests.e2e.edge import Https
from tests.e2e.lives import crash
from tests.e2e.remote import open_control
from tests.faults.clocks import DAY, Clock
from tests.faults.watching import problems
from tests.support.ports import free_port
from tests.support.service import Service

KEPT = sorted(Path(__file__).with_name("kept").glob("*.tar.gz"))
OF_THE_MOMENT = {"state", "why", "url", "reason", "settings"}
"""These keys of an answer are not stored."""

every_folder = pytest.mark.parametrize("archive", KEPT, ids=lambda path: path.name)


def unpack(archive, folder):
    subprocess.run(["tar", "--extract", "--no-same-owner", "-f", archive, "-C", folder], check=True)
    return json.loads((folder / "known.json").read_text())


def tables_in(folder):
    with closing(sqlite3.connect(folder / "state/journal.db")) as journal:
        (version,) = journal.execute("PRAGMA user_version").fetchone()
        names = tables_of(journal)
        return version, {
            name: journal.execute(f"SELECT * FROM {name}").fetchall() for name in names
        }


def is_within(old, new):
    """A later version may say more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(is_within(old[key], new.get(key)) for key in old.keys() - OF_THE_MOMENT)
    if isinstance(old, list) and isinstance(new, list):
        return all(any(is_within(item, other) for other in new) for item in old)
    return old == new


def test_the_newest_schema_has_a_folder_with_a_row_in_every_table(tmp_path):
    newest = [path for path in KEPT if path.name.startswith(f"schema-{len(MIGRATIONS)}-")]
    assert newest, "make one with `python -m tests.faults.kept.make`"
    unpack(newest[-1], tmp_path)
    version, tables = tables_in(tmp_path)
    assert version == len(MIGRATIONS) and [name for name in tables if not tables[name]] == []


@every_folder
def test_every_record_and_file_can_be_read(archive, tmp_path):
    unpack(archive, tmp_path)
    state, (_, tables) = tmp_path / "state", tables_in(tmp_path)
    assert [(name, row) for name in tables for row in tables[name] if not is_sound(name, row)] == []
    routes = {route.service for route in load_routes(state / "gateway").routes}
    assert routes == {"shop", "halted", "blog", "blog.pr-1", "db", "made", "found"}
    pins, stored = Pins(state / "images.json"), json.loads((state / "images.json").read_text())
    assert pins.installation == stored["installation"]
    assert pins.services() == {"blog", "blog.pr-1", "db"}
    assert all(
        is_within(pin, msgspec.to_builtins(pins.get(key))) for key, pin in stored["pins"].items()
    )
    assert [target.port for target in Steward(state).trace.targets] == [8080]


@every_folder
@pytest.mark.on_host("bare")
def test_the_daemons_know_all_that_they_knew_and_years_later_forget_what_expired(wakegate, archive):
    known, clock = unpack(archive, wakegate.folder), Clock(wakegate)
    clock.set(known["at"])
    secrets = {name: bearer({"secret": secret}) for name, secret in known["secrets"].items()}
    api = f"127.0.0.1:{free_port()}"
    ports = {"gateway": wakegate.config["gateway"], "api": {"listen": api}}
    wakegate.config = tomllib.loads(wakegate.file.read_text()) | ports
    wakegate.config["docker"]["socket"] = str(wakegate.folder / "no-engine.sock")
    wakegate.config["services"]["db"]["listen"] = f":{free_port()}"
    Https(wakegate)
    open_control(wakegate, lease=3)
    (wakegate.folder / "halted.pem").write_text("")  # So the one that was last served must do.
    policyd, _ = wakegate.run_apart()

    def status_with(secret):
        return wakegate.api.get("projects/shop/scaling", headers=secrets[secret]).status_code

    def names():
        return {service["name"] for service in ok(wakegate.api.get("services"))["services"]}

    for path, old in known["answers"].items():
        reply = wakegate.api.get(path)
        new = reply.text if isinstance(old, str) else ok(reply)
        assert is_within(old, new), (old, new)
        if path.endswith("operations"):  # Nothing is released again.
            assert len(new["operations"]) == len(old["operations"])
    assert names() == {"shop", "halted", "blog", "blog.pr-1", "db", "made", "found"}
    assert [status_with(name) for name in ("owner", "session", "revoked")] == [200, 200, 401]
    ok(wakegate.api.get("agent", headers=secrets["agent"]))
    with httpx.Client(verify=False, trust_env=False, headers=secrets["host"]) as host:
        ok(host.post(f"http://{api}/api/v1/fleet/heartbeat", json={"slots": 8, "used": 3}))
    halted, made = (Service(wakegate, name, wakegate.port) for name in ("halted", "made"))
    assert halted.until("stopped")["certificate"]["names"] == ["halted.test"]
    assert scaling(wakegate, "shop")["desired_copies"] == 2 and made.request().status == 200
    (copy,) = made.status()["copies"]
    assert b"V=2" in Path(f"/proc/{copy['runtime']['pid']}/environ").read_bytes().split(b"\0")
    assert not problems(wakegate)

    clock.set(known["at"] + 3650 * DAY)
    policyd = restart(wakegate, policyd)
    assert "blog.pr-1" not in names() and status_with("owner") == status_with("session") == 401
    ok(wakegate.api.get("agent", headers=secrets["agent"]))
    assert made.request().status == 200 and halted.status()["state"] == "stopped"
    crash(policyd.pid)  # It would wait out the remote gateway's lease before it stopped a copy.
