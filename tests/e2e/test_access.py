"""Private services, from the file to curl."""

from tests.e2e.clients import hold, reply_on
from tests.e2e.edge import Https
from tests.gateway.edge.authorities import STAFF, STRANGERS


def test_an_address_rule_admits_denies_and_tells_of_an_unlisted_proxy(wakegate):
    https = Https(wakegate)
    app = wakegate.add(access={"allow": ["127.0.1.0/24"]})
    wakegate.run()
    url, forwarded = f"http://app.test:{app.port}", ["-H", "X-Forwarded-For: 127.0.1.9"]
    assert https.status(url) == https.status(url, *forwarded) == 403
    assert https.status(url, "--interface", "127.0.1.1", *forwarded) == 403
    why = wakegate.cli("why", "app").stdout
    assert "127.0.1.1" in why and "trusted_proxies" in why
    assert not app.events("start")
    assert https.status(url, "--interface", "127.0.1.1") == 200
    wakegate.config["gateway"]["trusted_proxies"] = ["127.0.0.1"]
    wakegate.reload()
    assert https.status(url, *forwarded) == 200


def test_a_client_certificate_admits_until_its_authority_is_replaced(wakegate):
    https = Https(wakegate)
    STAFF.cert_pem.write_to_path(ca := wakegate.folder / "clients.pem")
    app = wakegate.add(tls=https.files("app"), access={"allow": ["cert:laptop"], "ca": ca.name})
    public = wakegate.add("public", tls=https.files("public"))
    wakegate.run()

    def status(name, authority, *options, at=app):
        files = https.files("client", name, authority=authority)
        return https.status(https.url(at), "--cert", files["cert"], "--key", files["key"], *options)

    for version in ("--http1.1", "--http2"):
        assert https.status(https.url(app), version) == status("printer", STAFF, version) == 403
        assert status("laptop", STRANGERS, version) == 0
        assert status("laptop", STAFF, version, "-H", "Host: app.test", at=public) == 421
    assert not app.events("start")
    assert status("laptop", STAFF, "--http1.1") == status("laptop", STAFF, "--http2") == 200
    STRANGERS.cert_pem.write_to_path(ca)
    wakegate.reload()
    assert (status("laptop", STAFF), status("laptop", STRANGERS)) == (0, 200)


def test_a_request_that_loses_its_right_during_the_wake_is_not_forwarded(wakegate):
    app = wakegate.add(app={"start_when": "go"}, access={"allow": ["127.0.0.1"]})
    wakegate.run()
    client = hold(app)
    app.table["access"] = {"allow": ["10.0.0.0/8"]}
    wakegate.reload()
    wakegate.touch("go")
    assert reply_on(client).status == 403 and not app.events("request")
