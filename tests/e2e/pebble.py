"""Let's Encrypt's test authority, with a DNS server of its own, all on loopback."""

import json
import os
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import trustme

from tests.support.needs import require
from tests.support.ports import accepts, free_port
from tests.support.waiting import until

HOOK = """
import sys
url, verb, name, value = sys.argv[1:]
with open("hook.log", "a") as log:
    print(verb, name, file=log)
import json, pathlib, time, urllib.request  # Only now: a stop gives the hook little time.
while pathlib.Path("dns-is-slow").exists():
    time.sleep(0.02)
if pathlib.Path("dns-is-down").exists():
    sys.exit("the zone is locked")
body = json.dumps({"host": name + ".", "value": value}).encode()
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
direct.open(url + ("/set-txt" if verb == "add" else "/clear-txt"), body)
"""


class Pebble:
    def __init__(self, wakegate, stack):
        self._wakegate, self._stack = wakegate, stack
        self._port, self._management, self._dns, self._zone = (free_port() for _ in range(4))
        self._log = wakegate.folder / "pebble.log"
        self._https = trustme.CA()
        self._https.cert_pem.write_to_path(wakegate.folder / "pebble-ca.pem")
        (wakegate.folder / "hook.py").write_text(HOOK)
        self.hook = [sys.executable, "-SI", "hook.py", f"http://127.0.0.1:{self._zone}"]
        wakegate.config["acme"] = {
            "directory": f"https://127.0.0.1:{self._port}/dir",
            "ca": "pebble-ca.pem",
            "email": "admin@example.com",
        }

    def start(self, lifetime=86400, http_port=None):
        """Every name is 127.0.0.1 to it, and port 80 is `http_port` or the gateway's."""
        folder = self._wakegate.folder
        own = self._https.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        own.write_to_path(folder / "pebble.pem")
        config = {
            "listenAddress": f"127.0.0.1:{self._port}",
            "managementListenAddress": f"127.0.0.1:{self._management}",
            "certificate": "pebble.pem",
            "privateKey": "pebble.pem",
            "httpPort": http_port or self._wakegate.port,
            "tlsPort": free_port(),
            "certificateValidityPeriod": lifetime,
        }
        (folder / "pebble.json").write_text(json.dumps({"pebble": config}))
        dns = f"127.0.0.1:{self._dns}"
        unused = ["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6="]
        self._spawn(
            "pebble-challtestsrv", f"-dns01={dns}", f"-management=127.0.0.1:{self._zone}", *unused
        )
        self._authority = self._spawn("pebble", "-config=pebble.json", f"-dnsserver={dns}")
        until(lambda: all(map(accepts, (self._port, self._management, self._dns, self._zone))))
        context = ssl.create_default_context(cadata=self._https.cert_pem.bytes().decode())
        url = f"https://127.0.0.1:{self._management}/roots/0"
        root = httpx.get(url, verify=context, trust_env=False).text
        self.trust = ssl.create_default_context(cadata=root)

    def stop(self):
        self._authority.kill()
        self._authority.wait()

    def count(self, request):
        return self._log.read_text().count(f"POST {request}")

    def _spawn(self, program, *arguments):
        chance = {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"}
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [require(program), *arguments],
                cwd=self._wakegate.folder,
                env={"PATH": os.defpath} | chance,
                stdout=log,
                stderr=log,
            )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


@contextmanager
def pebble_for(wakegate):
    """Names it as the installation's directory at once, so that no other is ever asked."""
    with ExitStack() as stack:
        yield Pebble(wakegate, stack)
