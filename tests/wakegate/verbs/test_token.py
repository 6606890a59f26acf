import json

import pytest


def test_a_token_is_presented_on_the_socket_until_it_is_revoked(wakegate):
    wakegate.add()
    wakegate.add("other")
    wakegate.run()
    words = ["token", "create", "Team's CI", "--role=member"]
    assert wakegate.cli(*words, code=2).stderr.startswith("wakegate: --project: ")
    (secret,) = wakegate.cli(*words, "--project=app", "--expires-in=3600").stdout.splitlines()
    env = wakegate.env | {"WAKEGATE_TOKEN": secret + "\r\n"}
    seen = json.loads(wakegate.cli("status", "--json", env=env).stdout)["services"]
    assert [service["name"] for service in seen] == ["app"]
    wakegate.cli("stop", "app", env=env, code=1)

    _, row = wakegate.cli("token", "list").stdout.splitlines()
    assert "Team's CI  member  app" in row and secret not in row and "never" not in row
    assert secret not in wakegate.cli("token", "revoke", secret, code=2).stderr
    wakegate.cli("token", "revoke", row.split()[0])
    said = wakegate.cli("status", env=env, code=1).stderr
    assert "$WAKEGATE_TOKEN was refused" in said and secret not in said
    assert json.loads(wakegate.cli("token", "list", "--json").stdout) == {"tokens": []}


@pytest.mark.parametrize(("flags", "left"), [([], []), (["--keep-made"], ["made"])])
def test_a_revoke_names_the_tokens_that_go_with_it(wakegate, flags, left):
    wakegate.run()
    maker = wakegate.api.post("tokens", json={"name": "maker", "role": "operator"}).json()
    as_maker = {"Authorization": f"Bearer {maker['secret']}"}
    wakegate.api.post("tokens", json={"name": "made", "role": "operator"}, headers=as_maker)
    said = wakegate.cli("token", "revoke", maker["token"]["id"], *flags).stdout
    assert [token["name"] for token in wakegate.api.get("tokens").json()["tokens"]] == left
    assert ("(made)" in said) == (not left)
