"""The Autobahn cases judge a WebSocket server the same through the gateway as without it."""

import asyncio

from tests.e2e.edge import websocket_echo
from tests.e2e.lives import act, port_of_copy
from tests.support.needs import lacking

# There is no section 8, and those after 10 are about compression.
CASES = [f"{section}.*" for section in range(1, 11) if section != 8]
AT_ONCE = 8


def verdicts(port):
    try:
        import kosoku
    except ImportError:
        lacking("kosoku is not installed")

    async def run():
        try:
            return await kosoku.run_fuzzingclient(f"ws://127.0.0.1:{port}", CASES, None, AT_ONCE)
        except kosoku.FailureError as failure:
            return failure.results

    results = asyncio.run(run())
    return {case.case_id: (case.behavior.value, case.behavior_close.value) for case in results}


def test_the_verdicts_through_the_gateway_are_those_of_a_direct_run(wakegate):
    app = wakegate.add(own_port=True, **websocket_echo())
    wakegate.run()
    act(wakegate, "wake", app)
    through = verdicts(app.port)
    assert through == verdicts(port_of_copy(app))
    assert list(through.values()).count(("OK", "OK")) > 280
