"""The manual's set-up, typed in as it stands. One host plays both machines."""

import json
import re

from hosts.boot import CHECKOUT
from tests.support.waiting import until
from tests.systemd.installed import PYTHON

MANUAL = (CHECKOUT / "docs/remote-gateways.md").read_text()


def test_the_manuals_commands_join_a_gateway_under_systemd(fresh_host):
    host, env = fresh_host, {"PATH": "/opt/wakegate/bin:/usr/sbin:/usr/bin"}
    _, certify, table, install = re.findall(r"(?s)```(?:sh|toml)\n(.*?)```", MANUAL)
    host.write("/opt/wakegate/bin/wakegate", f'#!/bin/sh\nexec {PYTHON} -m wakegate "$@"\n')
    host.path("/opt/wakegate/bin/wakegate").chmod(0o755)
    host.write("/etc/hosts", "127.0.0.1 localhost core.example.com\n")
    host.write("/var/core/wakegate.toml", table)

    def shell(script):
        return host.run("sh", "-ec", script, cwd="/var/core", env=env)

    def joined():
        workers = json.loads(shell("wakegate status --state-dir state --json"))["gateway"][
            "workers"
        ]
        return [worker["name"] for worker in workers if worker["connected"]]

    shell(certify)
    shell(
        "systemd-run --service-type=notify --working-directory=/var/core"
        " wakegate policyd -c wakegate.toml --state-dir state"
    )
    shell(install)
    (name,) = until(joined)
    assert name.startswith("edge1/")
    until(lambda: "404" in host.run("busybox", "wget", "-O-", "http://127.0.0.1/", code=1))
    shell("systemctl reload wakegate-gateway")
    until(lambda: len(now := joined()) == 1 and now != [name])
