import httpx

from tests.support.ports import free_port
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until

CREDENTIAL = "c" * 43


def test_a_host_joins_by_itself_reports_outlasts_a_kill_and_is_forgotten(wakegate):
    address = f"127.0.0.1:{free_port()}"
    wakegate.config["api"] = {"listen": address}
    wakegate.write()
    policyd = wakegate.start("policyd")

    def call(path, secret, method="POST", **body):
        headers = {"Authorization": f"Bearer {secret}"}
        with httpx.Client(verify=False, trust_env=False, timeout=CLIENT_SECONDS) as client:
            return client.request(method, f"http://{address}{path}", headers=headers, json=body)

    def join(secret, credential=CREDENTIAL):
        return call("/api/v1/fleet/join", secret, credential=credential)

    def beat(secret, **numbers):
        return call("/api/v1/fleet/heartbeat", secret, **{"slots": 8, "used": 3} | numbers)

    invited = wakegate.api.post("/fleet/hosts", json={"name": "rack-1"}).json()
    token = invited["token"]
    assert invited["join_url"] == f"http://{address}"
    assert join(token, "short").status_code == 422
    assert join(token).json() == join(token).json()
    assert join(token, "d" * 43).status_code == beat(token).status_code == 401
    assert beat(CREDENTIAL, used=-1).status_code == 422
    assert beat(CREDENTIAL).json() == {
        "cordoned": False,
        "dismissed": False,
        "heartbeat_seconds": 15,
    }

    made = wakegate.api.post("/tokens", json={"name": "op", "role": "operator"}).json()
    assert join(made["secret"]).status_code == beat(made["secret"]).status_code == 401
    assert wakegate.api.post("/fleet/heartbeat", json={"slots": 1, "used": 0}).status_code == 401
    for secret in (token, CREDENTIAL):
        for path in ("/api/v1/fleet", "/api/v1/projects", "/openapi.json"):
            assert call(path, secret, "GET").status_code == 401

    policyd.kill()
    until(lambda: policyd.poll() is not None)
    wakegate.start("policyd")
    assert beat(CREDENTIAL, used=5).status_code == 200
    shown = wakegate.api.get("/fleet")
    (host,) = shown.json()["hosts"]
    assert (host["name"], host["state"], host["bought"]) == ("rack-1", "ready", False)
    assert shown.json()["free"] == 3
    lasting = [path for path in wakegate.state.iterdir() if ".draft" not in path.name]
    stored = b"".join(path.read_bytes() for path in lasting if path.is_file())
    assert host["id"].encode() in stored
    for secret in (token, CREDENTIAL):
        assert secret not in shown.text + wakegate.log() and secret.encode() not in stored

    assert wakegate.api.delete(f"/fleet/hosts/{host['id']}").status_code == 200
    assert wakegate.api.delete(f"/fleet/hosts/{host['id']}").status_code == 404
    assert beat(CREDENTIAL).json()["dismissed"] and join(token).status_code == 401


def test_a_provider_half_configured_in_the_environment_fails_check_and_start(wakegate):
    wakegate.config["api"] = {"listen": f"127.0.0.1:{free_port()}"}
    wakegate.env |= {
        "WAKEGATE_FLEET_PROVIDER": "yellowdog",
        "WAKEGATE_FLEET_YELLOWDOG_URL": "http://127.0.0.1:1",
        "WAKEGATE_FLEET_YELLOWDOG_SECRET": "hunter2",
    }
    wakegate.write()
    for verb in ("check", "run"):
        told = wakegate.cli(verb, code=2).stderr
        assert "fleet.yellowdog.key" in told and "fleet.yellowdog.namespace" in told
        assert "hunter2" not in told
