"""The Autobahn cases judge a WebSocket server the same through the gateway as without it."""

import asyncio

from tests.e2e.edge import websocket_echo
from tests.e2e.lives import act, port_of_copy
from tests.support.needs import lacking

# There is no section 8, and those after 10 are about compression.
CASES = [f"{section}.*" for section in range(1, 11) if section != 8]
AT_ONCE = 8


def verdicts(port, cases=CASES, at_once=AT_ONCE):
    try:
        import kosoku
    except ImportError:
        lacking("kosoku is not installed")

    async def run():
        try:
            return await kosoku.run_fuzzingclient(f"ws://127.0.0.1:{port}", cases, None, at_once)
        except kosoku.FailureError as failure:
            return failure.results

    results = asyncio.run(run())
    return {case.case_id: (case.behavior.value, case.behavior_close.value) for case in results}


def test_the_verdicts_through_the_gateway_are_those_of_a_direct_run(wakegate):
    app = wakegate.add(own_port=True, **websocket_echo())
    wakegate.run()
    act(wakegate, "wake", app)
    ports = app.port, port_of_copy(app)
    through, direct = map(verdicts, ports)
    # The cases allow an answer one second, so those that met a stall are judged again, alone.
    if differing := [case for case in through if through[case] != direct[case]]:
        through |= verdicts(ports[0], differing, 1)
        direct |= verdicts(ports[1], differing, 1)
    assert through == direct
    assert list(through.values()).count(("OK", "OK")) > 280
