"""Loopback ports for tests that run side by side."""

import os
import random
import socket
from collections import deque

# Below both the ports that copies are given and the ephemeral range, and above 10080, to which
# neither a browser nor `fetch` will connect.
PORTS = range(11000, 20000)
MAX_CLAIMS = 128

_claims = deque()
_chooser = random.SystemRandom()  # A test may have seeded `random` alike in every worker.


def free_port():
    """A port that nothing is bound to, and that no other test process will be given."""
    for port in _chooser.sample(PORTS, 100):
        try:
            with socket.socket(socket.AF_UNIX) as claim, socket.socket() as trial:
                # An abstract socket is a lock for the whole machine that leaves no file behind.
                claim.bind(f"\0wakegate-test-port-{port}")
                trial.bind(("127.0.0.1", port))
                _claims.append(claim.detach())
        except OSError:
            continue
        if len(_claims) > MAX_CLAIMS:
            os.close(_claims.popleft())
        return port
    raise AssertionError(f"found no free port in {PORTS}")


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
