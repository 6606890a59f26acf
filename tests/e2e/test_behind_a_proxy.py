"""docs/guides/behind-a-proxy.md, with the recording app as the blog."""

import http.client
import re
import subprocess
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.clients import pid_in, was_held
from tests.support.needs import require
from tests.support.ports import accepts
from tests.support.service import Service
from tests.support.waiting import until

GUIDE = (Path(__file__).parents[2] / "docs/guides/behind-a-proxy.md").read_text()
BLOCKS = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", GUIDE))
VISITOR = "127.0.0.7"

pytestmark = pytest.mark.on_host("bare")


def nginx(folder):
    top = f"daemon off; pid {folder}/nginx.pid; error_log stderr; events {{}}"
    paths = "".join(
        f"{kind}_temp_path {folder}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    file = folder / "nginx.conf"
    file.write_text(f"{top} http {{ access_log off; {paths} {BLOCKS['nginx']} }}")
    return [require("nginx"), "-e", "stderr", "-c", file]


def caddy(folder):
    # No authority can be reached, so the site is plain HTTP.
    (folder / "Caddyfile").write_text("{\n\tadmin off\n}\nhttp://" + BLOCKS["caddyfile"])
    return [require("caddy"), "run", "--config", folder / "Caddyfile"]


@pytest.mark.parametrize("proxy", [nginx, caddy])
def test_a_visitor_wakes_it_and_is_known_for_who_she_is(wakegate, proxy):
    blog = Service(wakegate, "blog", 80)
    wakegate.config = tomllib.loads(BLOCKS["toml"])
    blog.table["command"] = blog.app_command()
    wakegate.run()
    lies = ["X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-IP", "Forwarded"]
    headers = dict.fromkeys(lies, "10.9.9.9") | {"Host": "blog.example.com"}
    with subprocess.Popen(proxy(wakegate.folder), env={"HOME": wakegate.folder}) as front:
        try:
            until(lambda: accepts(80))
            pids = set()
            visitor = http.client.HTTPConnection("127.0.0.1", 80, source_address=(VISITOR, 0))
            with closing(visitor):
                for _ in range(2):
                    reply = blog.request("/", "POST", b"data", headers, over=visitor)
                    seen = reply.json()["headers"]
                    assert was_held(reply) and "10.9.9.9" not in str(seen)
                    assert seen["x-forwarded-for"] == f"{VISITOR}, 127.0.0.1"
                    pids.add(pid_in(reply))
                    wakegate.cli("sleep", "blog")
            assert len(pids) == 2
        finally:
            front.terminate()
