from tests.support.terminal import Terminal


def test_an_owner_sees_it_to_the_end_though_the_token_goes_with_it(wakegate):
    app = wakegate.add(app={"exit_when": "leave"}, stop_seconds=60)
    wakegate.run()
    app.request().json()
    made = wakegate.api.post("tokens", json={"name": "owner", "role": "owner", "project": "app"})
    env = wakegate.env | {"WAKEGATE_TOKEN": made.json()["secret"]}
    with Terminal(wakegate, "retire", "app", env=env) as terminal:
        terminal.until("retiring app")
        wakegate.touch("leave")
        assert terminal.exit_code() == 0
        assert "app is retired." in terminal.text()
    assert not app.running() and app.request().status == 404
    wakegate.cli("retire", "app", code=2)
