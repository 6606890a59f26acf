"""What the processes load, since that is nearly all of their memory."""

import re
import subprocess
import sys

import pytest

from tests.support.waiting import until

ONLY_WHEN_USED = {"acme", "aiohttp", "cronsim", "cryptography", "h2", "httpx", "hypercorn"}
ONLY_WHEN_USED |= {"jeepney", "pydantic.v1.main", "policyd.docker", "yaml"}
ONLY_POLICYD = {"fastapi", "psutil", "pydantic", "sqlite3", "trio"}
NO_DAEMON = ONLY_POLICYD | {"asyncio", "msgspec", "shutil"}
NO_SUPERVISOR = NO_DAEMON | {"email", "hashlib", "ssl"}


def imported(log):
    return re.findall(r"^import time:.*\| +(\S+)$", log, re.MULTILINE)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("wakegate.verbs.run", NO_SUPERVISOR),
        ("wakegate.verbs.gateway", NO_SUPERVISOR),
        ("wakegate.verbs.status", NO_DAEMON),
        ("gateway.daemon", ONLY_POLICYD | {"email", "importlib.resources", "shutil"}),
    ],
    ids=["run", "the gateway's supervisor", "status", "a worker"],
)
def test_a_process_loads_nothing_heavy_that_it_can_do_without(module, unwanted):
    code = f"import wakegate.main, {module}; wakegate.arguments.parse(['status'])"
    command = [sys.executable, "-X", "importtime", "-c", code]
    loaded = imported(subprocess.run(command, capture_output=True, text=True, check=True).stderr)
    # What `site` loads is the environment's choice.
    ours = set(loaded[loaded.index("site") :])
    assert module in ours and not ours & (unwanted | ONLY_WHEN_USED)


def test_plain_services_load_nothing_for_other_kinds_and_no_wake_waits_for_an_import(wakegate):
    wakegate.env["PYTHONPROFILEIMPORTTIME"] = "1"
    app = wakegate.add()
    wakegate.run()
    at_start = imported(wakegate.log())
    app.request().json()
    assert imported(wakegate.log()) == at_start
    wakegate.cli("status")
    wakegate.cli("stop", "app")
    loaded = set(imported(wakegate.log()))
    assert "policyd.daemon" in loaded and not loaded & ONLY_WHEN_USED


def test_what_a_probe_in_http2_needs_is_loaded_before_the_first_wake(wakegate):
    wakegate.env["PYTHONPROFILEIMPORTTIME"] = "1"
    wakegate.add(protocol="h2c")
    wakegate.run()
    until(lambda: "h2.stream" in imported(wakegate.log()))
