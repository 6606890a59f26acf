import json
import re
import socket

from tests.support.terminal import Terminal
from tests.support.waiting import until
from wakegate.verbs import status


def cells(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


def test_the_table_shows_traffic_and_the_probe_that_passed(wakegate):
    database = wakegate.add("db", protocol="tcp")
    slow = wakegate.add("slow", protocol="tcp", app={"start_when": "never"})
    web = wakegate.add("web", ready={"http": "/healthz"})
    wakegate.add("zzz")
    wakegate.run()
    web.request().json()
    with database.socket(), slow.socket():
        passed = database.until("awake", in_flight=1)["copies"][0]["probe"]
        slow.until("waking", held=1)
        web.until(in_flight=0)
        done = wakegate.cli("status")
    assert cells(done.stdout) == [
        ["NAME", "STATE", "COPIES", "ROUTES", "IN FLIGHT", "HELD", "PROBE"],
        ["db", "awake", "1/1", f"127.0.0.1:{database.port}", "1", "0", passed],
        ["slow", "waking", "0/1", f"127.0.0.1:{slow.port}", "0", "1", "-"],
        ["web", "awake", "1/1", "web.test", "0", "0", "GET /healthz answered 200"],
        ["zzz", "asleep", "0/1", "zzz.test", "0", "0", "-"],
    ]
    assert done.stderr == ""


def test_one_name_shows_its_copy(wakegate):
    app = wakegate.add(memory_mb=256)
    wakegate.run()
    pid = app.request().json()["pid"]
    detail = dict(cells(wakegate.cli("status", "app").stdout))
    assert detail["pid"] == str(pid)
    assert detail["address"] == f"127.0.0.1:{app.events('start')[0]['env']['PORT']}"
    assert "memory" in detail["limits"]


def test_json_is_the_document_of_the_api_and_looking_wakes_nothing(wakegate):
    app = wakegate.add()
    wakegate.run()
    document = wakegate.api.get("services").json()
    assert json.loads(wakegate.cli("status", "--json").stdout) == document
    assert json.loads(wakegate.cli("status", "app", "--json").stdout) == document
    why = document["services"][0]["why"]
    assert wakegate.cli("why", "app").stdout == f"app is asleep: {why}.\n"
    told = json.loads(wakegate.cli("why", "app", "--json").stdout)
    assert told == {"name": "app", "state": "asleep", "why": why} | {
        "since": None,
        "sleeps_at": None,
        "last_wake": None,
        "keepers": [],
    }
    assert not app.events("start")


def test_an_absent_gateway_gets_a_warning(wakegate):
    wakegate.write()
    wakegate.start("policyd")
    done = wakegate.cli("status")
    assert done.stdout == "There are no services.\n"
    assert "warning: no gateway is connected" in done.stderr


def test_a_port_that_the_gateway_cannot_open_gets_a_warning(wakegate):
    app = wakegate.add(own_port=True)
    with socket.create_server(("127.0.0.1", app.port)):
        wakegate.run_apart()
        until(lambda: wakegate.api.get("services").json()["gateway"]["problems"])
        for words in (["status"], ["why", "app"]):
            assert f"warning: cannot listen on 127.0.0.1:{app.port}" in wakegate.cli(*words).stderr


def test_a_terminal_gets_colour_unless_it_is_declined(wakegate):
    wakegate.add()
    wakegate.run()
    for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)):
        with Terminal(wakegate, "status", env=wakegate.env | env) as terminal:
            assert terminal.exit_code() == 0
            assert "asleep" in terminal.text()
            assert ("\x1b[" in terminal.text()) == coloured


def test_many_sleeping_previews_share_a_row(capsys):
    states = {"blog": "asleep", "blog.a": "failed", "shop.a": "asleep"}
    states |= {f"blog.pr-{number}": "asleep" for number in range(1000)}
    plain = {"copies": [], "routes": [], "in_flight": 0, "held": 0}
    status._print_table([plain | {"name": name, "state": states[name]} for name in sorted(states)])
    rows = cells(capsys.readouterr().out)[1:]
    assert [row[0] for row in rows] == ["blog", "blog.a", "blog.*", "shop.a"]
    assert rows[2][3] == "1000 previews; see `wakegate preview list blog`"
