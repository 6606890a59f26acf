"""The Compose guide, command by command, with stand-ins for the images of a registry."""

import json
import re
import shutil
import sys
import time

import pytest

from hosts.boot import CHECKOUT, PYTHON_VOLUMES
from policyd.lifecycle.facts import LEAVE_ALONE_SECONDS
from policyd.runtimes.containers.switch import AFTERMATH_SECONDS
from tests.support.needs import require
from tests.support.processes import frozen
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("docker")

GUIDE = (CHECKOUT / "docs/guides/compose.md").read_text()
EXAMPLE = "config/examples/compose"
# It answers with what its database says, so it fails if that is not yet ready.
APP = """
import http.server, signal, subprocess, sys
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = subprocess.check_output(["psql", "-hdb", "-Upostgres", "-Atc", "select 6 * 7"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
http.server.HTTPServer(("", 8080), Page).serve_forever()
"""


@pytest.fixture
def images(engine, tmp_path):
    """Wakegate's has the Dockerfile's settings, but runs the checkout."""
    settings = r"(?m)^(?:ENV|VOLUME|WORKDIR|ENTRYPOINT|CMD) .*"
    postgres = "ENV PATH=/usr/lib/postgresql/15/bin:/usr/bin"
    recipes = {
        "wakegate": [
            f"ENV PATH={sys.prefix}/bin:/usr/bin",
            *re.findall(settings, (CHECKOUT / "Dockerfile").read_text()),
        ],
        "adminer:5": [postgres, "EXPOSE 8080", f"CMD {json.dumps([sys.executable, '-c', APP])}"],
        "postgres:17": [postgres, "EXPOSE 5432", "STOPSIGNAL SIGINT"],
    }
    for tag, lines in recipes.items():
        (tmp_path / "Dockerfile").write_text("\n".join(["FROM python:1", *lines]))
        engine.cli("build", f"--tag={tag}", tmp_path)
    yield
    engine.cli("rmi", "--force", *recipes, code=None)


@pytest.fixture
def shell(host, images, tmp_path):
    """Runs a line of the guide where it would be run, in a copy of the example."""
    require("curl")
    folder = shutil.copytree(CHECKOUT / EXAMPLE, tmp_path / EXAMPLE)
    lent = {name: {"volumes": PYTHON_VOLUMES} for name in ("wakegate", "app", "db")}
    (folder / "compose.override.yaml").write_text(json.dumps({"services": lent}))
    program = require("docker-compose")

    def run(line, **options):
        # This Compose is a program of its own, and there is no terminal.
        line = line.replace("compose exec", "compose exec -T").replace("docker compose", program)
        return host.run("bash", "-ec", line, cwd=folder, **options)

    yield run
    print(run("docker compose logs", code=None))


def test_the_guide_works_as_written(shell, engine):
    def states():
        said = shell("docker exec compose_wakegate_1 wakegate status --json", code=None)
        services = json.loads(said)["services"] if said.startswith("{") else []
        assert not any(each["warnings"] for each in services), said
        return {each["name"]: each["state"] for each in services}

    def running():
        return {each["Names"][0].split("_")[1] for each in engine.get("/containers/json")}

    blocks = [block.splitlines() for block in re.findall(r"(?s)```sh\n(.*?)```", GUIDE)]
    (enter, *start), status, sleep, monitors, visit, change, down = blocks
    assert enter == f"cd {EXAMPLE}"
    shell("\n".join(start))
    until(lambda: states() == {"app": "awake", "db": "awake"}, seconds=60)
    assert re.search(r"app +awake +1/1 +app.localhost", shell(*status))

    shell("\n".join(sleep))
    monitor, crawler, robots = map(shell, monitors)
    assert [reply.split()[1] for reply in (monitor, crawler, robots)] == ["200", "503", "200"]
    assert robots.endswith("User-agent: *\nDisallow: /")
    assert running() == {"wakegate"}

    page, why = map(shell, visit)
    assert "Server-Timing: wake" in page and page.endswith("42")
    assert "kept awake by app" in why

    shell("\n".join(change))
    until(lambda: shell("curl -s http://admin.localhost:8080/") == "42")
    shell(*down)
    assert running() == set()


def test_down_succeeds_though_a_sibling_is_slow_to_stop(
    wakegate, engine, host, tmp_path, meanwhile
):
    deaf = "trap 'echo told' TERM; echo up; while :; do sleep 0.05; done"
    labels = {"wakegate.hosts": "app.test", "wakegate.port": "8080"}
    services = {
        "app": {"image": "web:1", "depends_on": ["db"], "labels": labels},
        "db": {"image": "web:1", "command": ["sh", "-c", deaf], "stop_grace_period": "600s"},
    }
    (tmp_path / "compose.yaml").write_text(json.dumps({"services": services}))
    wakegate.config["docker"] = {"discover": True, "socket": engine.socket}
    host.run(require("docker-compose"), "up", "--detach", cwd=tmp_path)
    policyd, _ = wakegate.run_apart()
    until(lambda: "awake" in wakegate.cli("status").stdout)
    db = engine.cli("ps", "--quiet", "--filter=label=com.docker.compose.service=db")
    until(lambda: "up" in engine.cli("logs", db))
    # policyd is frozen while Compose works, so that it cannot matter how slowly that goes.
    with frozen(policyd.pid):
        down = meanwhile(lambda: host.run(require("docker-compose"), "down", cwd=tmp_path))
        until(lambda: "told" in engine.cli("logs", db))
    time.sleep(AFTERMATH_SECONDS + LEAVE_ALONE_SECONDS + 1)  # With no sibling it would be back now.
    with frozen(policyd.pid):
        engine.cli("kill", db)
        down.result()
    assert engine.get("/containers/json?all=1") == []
