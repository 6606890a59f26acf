"""Follows docs/guides/systemd-unit.md word for word, as an ordinary user."""

import re

from hosts.boot import CHECKOUT
from tests.support.needs import require
from tests.systemd.installed import PYTHON

GUIDE = (CHECKOUT / "docs/guides/systemd-unit.md").read_text()


def test_each_command_prints_what_its_comment_says(fresh_host):
    require("curl")
    host = fresh_host
    host.write("/opt/wakegate/bin/wakegate", f'#!/bin/sh\nexec {PYTHON} -m wakegate "$@"\n')
    host.path("/opt/wakegate/bin/wakegate").chmod(0o755)
    login = host.add_user("dev") | {"PATH": "/opt/wakegate/bin:/usr/bin"}
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", GUIDE))

    output = host.run("sh", "-ec", script, user="dev", env=login)

    promised = re.findall(r"(?m)# (\S+)$", script)
    assert len(promised) == 5
    assert [line for line in output.splitlines() if line in promised] == promised
