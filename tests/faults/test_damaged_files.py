"""The files beside the journal are damaged."""

from tests.e2e.lives import act, crash
from tests.faults.watching import logged, problems, undisturbed
from tests.support.ports import accepts
from tests.support.waiting import until


def test_routes_with_one_wrong_letter_are_not_served_and_are_saved_anew(wakegate):
    app, routes = wakegate.add(), wakegate.state / "gateway/routes.json"
    policyd, gateway = wakegate.run_apart()
    pid = app.request().json()["pid"]
    crash(policyd.pid)
    gateway.terminate()
    gateway.wait()
    routes.write_bytes(spoilt := routes.read_bytes().replace(b"app.test", b"apq.test"))
    wakegate.spawn("gateway")
    logged(wakegate, "routes.json, so the ports stay shut until policyd is up")
    assert not accepts(app.port)
    wakegate.start("policyd")
    until(lambda: routes.read_bytes() != spoilt and accepts(app.port))
    assert app.request().json()["pid"] == pid


def test_all_that_only_backs_the_journal_up_is_made_anew(wakegate, steady):
    halted = wakegate.add("halted")
    policyd, _ = wakegate.run_apart()
    snapshot, witness = (wakegate.state / f"journal.{each}" for each in ("snapshot", "witness"))
    with undisturbed(steady):
        act(wakegate, "stop", halted)
        until(snapshot.exists)
        crash(policyd.pid)
        (copy,) = wakegate.state.glob("copies/*")
        for path in (snapshot, witness, copy, wakegate.state / "policyd.lock"):
            path.write_bytes(b"\xff\0 rubbish")
        wakegate.start("policyd")
        until(lambda: snapshot.read_bytes().startswith(b"SQLite"))
        assert b"halted" in witness.read_bytes() and halted.status()["state"] == "stopped"
    assert not problems(wakegate)
