"""Keeps a state folder of this version, for every later one to open. It needs root.

    python -m tests.faults.kept.make

The real daemons fill it in a throwaway Docker host, and are then killed. The archive also holds
their file, and what they answered, which is what later versions are held to. Keep one before each
release and with each migration, and never change or remove one that has been released.
"""

import json
import shutil
import sys
import tarfile
import tempfile
import time
from datetime import date
from pathlib import Path

import httpx

from hosts.boot import CHECKOUT, booted
from hosts.engine import Engine
from hosts.host import here
from policyd.store.schema import MIGRATIONS
from tests.e2e.api import CONFIRMED, bearer, change, keyed, make_token, ok, outcome
from tests.e2e.containers import add
from tests.e2e.edge import Https
from tests.e2e.lives import act
from tests.e2e.remote import joining, open_control, write_identity
from tests.faults.clocks import Clock
from tests.faults.watching import logged
from tests.support.installation import Installation
from tests.support.ports import free_port
from tests.support.processes import kill_all
from tests.support.service import Service
from tests.support.waiting import until

INSIDE = Path("/var/lib/kept.tar.gz")
SERVES = {
    "command": ["sh", "-c", 'echo up; exec python3 -m http.server "$PORT" --bind 127.0.0.1'],
    "directory": "/usr/share",
}
"""It names no path of the machine that made it."""
QUESTIONS = [
    *(
        f"projects/{name}/{part}"
        for name in ("shop", "made")
        for part in ("operations", "activity")
    ),
    *("projects/made", "projects/blog/previews", "services/blog/wakes", "services/made/logs"),
    *("tokens", "actions", "usage/ledger", "fleet"),
]


def declare(wakegate, engine):
    wakegate.config |= {
        "docker": {"discover": True, "socket": engine.socket},
        "api": {"listen": f"127.0.0.1:{free_port()}"},
        "metering": {"gib_hour_cents": 900_000},
    }
    open_control(wakegate, lease=3)
    https, yearly = Https(wakegate), [{"cron": "0 0 1 1 *", "command": ["true"]}]
    wakegate.add("shop", idle=False, schedules=yearly, **SERVES)
    wakegate.add("halted", idle=False, tls=https.files("halted"), **SERVES)
    wakegate.add("gone", **SERVES)
    previews = {"host": "{name}.blog.test", "ttl": "7d"}
    add(wakegate, "blog", image="web:1", memory_mb=64, tier="preview", previews=previews)
    db = add(wakegate, "db", image="web:1", protocol="tcp", direct=True, idle=False)
    db.table["listen"] = f":{db.port}"
    labels = "--label=wakegate.hosts=found.test", "--expose=8080"
    engine.cli("create", "--name=found", *labels, "web:1")


def use(wakegate, clock):
    """Gives the secrets, which are good for nothing but this folder."""
    api = wakegate.api

    def visit(name):
        service = Service(wakegate, name, wakegate.port)
        until(lambda: service.request().status == 200)
        return service

    idle = {"enabled": True, "no_background_work": True, "idle_seconds": 600}
    table = SERVES | {"hosts": ["made.test"], "stateless": True, "idle": idle}
    ok(api.put("projects/made", json=table), 201)
    outcome(wakegate, api.post("projects/made/releases", json=keyed(env={"V": "2"})), "made")
    act(wakegate, "sleep", visit("blog"))
    for name in ("made", "gone", "found"):
        visit(name)
    wakegate.cli("preview", "up", "blog", "pr-1", "--image", "web:1")
    wakegate.cli("stop", "halted")
    wakegate.cli("retire", "gone")

    agent = make_token(wakegate, "agent", "shop", grants=["project.scaling.request"])
    owner, revoked = (make_token(wakegate, "owner", "shop", expires_in="30d") for _ in range(2))
    ok(api.delete(f"tokens/{revoked['token']['id']}"))
    for copies, verdict in ((2, "approve"), (3, "deny")):
        body = change(wakegate, "shop", copies=copies, safety=CONFIRMED)
        action = ok(api.post("agent/scaling", json=body, headers=bearer(agent)), 202)["action"]
        wakegate.cli("approvals", verdict, action["id"], *["--yes"] * (verdict == "approve"))
        until(lambda: ok(api.get(f"actions/{action['id']}"))["action"]["finished_at"])  # noqa: B023

    clock.set(time.time() + 3600)  # That settles an hour.
    session = ok(api.post("session", headers=bearer(owner)), 201)
    invited = ok(api.post("fleet/hosts", json={"name": "rack-1"}), 201)
    host = {"secret": "kept-" + "c" * 38}
    with httpx.Client(base_url=f"{invited['join_url']}/api/v1/fleet", trust_env=False) as door:
        ok(
            door.post(
                "join",
                json={"credential": host["secret"]},
                headers=bearer({"secret": invited["token"]}),
            )
        )
        ok(door.post("heartbeat", json={"slots": 8, "used": 3}, headers=bearer(host)))
    until((wakegate.state / "direct.json").exists)
    edge = write_identity(wakegate.folder, "edge", "edge.test")
    wakegate.spawn(*joining(wakegate.config["control"]["listen"], edge), "--state-dir=edge")
    logged(wakegate, "has joined")  # It finds the ports taken and leaves, but the lease is stored.
    made = {"agent": agent, "owner": owner, "revoked": revoked, "session": session, "host": host}
    return {name: each["secret"] for name, each in made.items()}


def answers(wakegate):
    replies = {path: wakegate.api.get(path).raise_for_status() for path in QUESTIONS}
    return {path: r.text if path.endswith("logs") else r.json() for path, r in replies.items()}


def make():
    tempfile.tempdir = str(INSIDE.parent)
    wakegate = Installation()
    clock = Clock(wakegate)
    declare(wakegate, Engine(here()))
    try:
        wakegate.run_apart()
        known = {"secrets": use(wakegate, clock), "at": time.time() + 3600}
        until(lambda: b'"slept_at"' in (wakegate.state / "journal.db-wal").read_bytes())
        (wakegate.folder / "known.json").write_text(
            json.dumps(known | {"answers": answers(wakegate)})
        )
    finally:
        kill_all(wakegate.processes())
        print(wakegate.log())
    until(lambda: not wakegate.processes())
    with tarfile.open(INSIDE, "w:gz") as archive:  # It passes over sockets.
        for path in sorted(wakegate.folder.iterdir()):
            if path.name not in ("clock", "daemons.log", "edge", "edge.pem", "edge.ca"):
                archive.add(path, path.name)


if __name__ == "__main__":
    if here():
        make()
    else:
        target = Path(__file__).with_name(f"schema-{len(MIGRATIONS)}-{date.today()}.tar.gz")
        with booted("docker") as host:
            host.run(sys.executable, "-m", __spec__.name, cwd=CHECKOUT, seconds=300)
            shutil.copy(host.path(INSIDE), target)
        print(target)
