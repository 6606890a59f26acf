import json
import ssl
import stat
from itertools import pairwise

import pytest

from tests.e2e.handshakes import Https
from tests.e2e.pebble import pebble_for
from tests.support.ports import free_port
from tests.support.processes import alive
from tests.support.waiting import until

NO_CHECK_TIME = 0x200000
"""OpenSSL's X509_V_FLAG_NO_CHECK_TIME."""


@pytest.fixture(autouse=True)
def pebble(wakegate):
    with pebble_for(wakegate) as pebble:
        yield pebble


@pytest.fixture
def https(wakegate):
    return Https(wakegate)


def why(service, words):
    return until(lambda: words in (text := service.status()["why"]) and text)


def validity(connection):
    """When its certificate begins and ends, in Unix time."""
    certificate = connection.sock.getpeercert()
    return [ssl.cert_time_to_seconds(certificate[key]) for key in ("notBefore", "notAfter")]


def hook_calls(wakegate):
    log = wakegate.folder / "hook.log"
    return log.read_text().splitlines() if log.exists() else []


def test_a_certificate_is_issued_without_a_wake_and_outlasts_a_restart(wakegate, pebble, https):
    pebble.start()
    app = wakegate.add(tls="acme", access={"allow": []})
    policyd, gateway = wakegate.run_apart()
    serial = until(lambda: https.serial(pebble.trust))
    assert app.until("asleep", warnings=[])["certificate"]["names"] == ["app.test"]
    kept = wakegate.state / "certificates"
    assert {stat.S_IMODE(file.stat().st_mode) for file in kept.iterdir()} == {0o600}
    for daemon in (policyd, gateway):
        daemon.terminate()
        daemon.wait()
    wakegate.run_apart()
    assert https.serial(pebble.trust) == serial
    assert app.status()["warnings"] == []
    assert pebble.count("/order-plz") == 1
    assert not app.events("start")


def test_the_authority_is_not_asked_to_look_before_a_gateway_answers(wakegate, pebble, https):
    pebble.start()
    wakegate.config["acme"]["dns_hook"] = pebble.hook
    app = wakegate.add(tls="acme", hosts=["app.test", "*.wild.test"])
    wakegate.touch("dns-is-slow")
    _, gateway = wakegate.run_apart()
    until(lambda: hook_calls(wakegate))
    gateway.terminate()
    gateway.wait()
    (wakegate.folder / "dns-is-slow").unlink()
    why(app, "its certificate is being ordered; meanwhile TLS is refused")
    wakegate.start("gateway")
    until(lambda: https.serial(pebble.trust))
    assert pebble.count("/order-plz") == 1


@pytest.mark.parametrize("by_http", [True, False], ids=["with port 80", "by DNS alone"])
def test_a_wildcard_is_proved_through_the_hook(wakegate, pebble, https, by_http):
    pebble.start()
    wakegate.config["acme"]["dns_hook"] = pebble.hook
    if not by_http:
        wakegate.config["gateway"]["http"] = []
    app = wakegate.add(tls="acme", hosts=["app.test", "*.app.test", "www.app.test"])
    wakegate.run()
    assert until(lambda: https.serial(pebble.trust, "any.app.test")) == https.serial(pebble.trust)
    assert sorted(app.status()["certificate"]["names"]) == ["*.app.test", "app.test"]
    verbs = ["add", "remove"] if by_http else ["add", "add", "remove", "remove"]
    assert hook_calls(wakegate) == [f"{verb} _acme-challenge.app.test" for verb in verbs]
    assert not app.events("start")


def test_a_renewal_drops_no_connection_and_a_failed_one_keeps_the_old(wakegate, pebble, https):
    pebble.start(lifetime=20)
    # Or the order would have to beat the clock. The dates are compared below.
    pebble.trust.verify_flags |= NO_CHECK_TIME
    app = wakegate.add(tls="acme")
    wakegate.run()
    serials = [until(lambda: https.serial(pebble.trust))]
    with https.connection(pebble.trust) as old:

        def renewed():
            assert app.request(over=old).status == 200
            serials.append(https.serial(pebble.trust))
            return serials[-1] != serials[0]

        until(renewed)
        assert app.request(over=old).status == 200
        with https.connection(pebble.trust) as new:
            (began, ended), (begins, ends) = validity(old), validity(new)
    assert begins >= began + (ended - began) * 2 // 3 and ends - begins == ended - began
    assert None not in serials and sum(a != b for a, b in pairwise(serials)) == 1
    pebble.stop()
    assert "the last good certificate serves on" in why(app, "cannot reach https://127.0.0.1")
    assert https.serial(pebble.trust) == serials[-1]


def test_new_hosts_are_ordered_under_the_same_account_while_the_old_serve(wakegate, pebble, https):
    pebble.start()
    app = wakegate.add(tls="acme")
    wakegate.run()
    first = until(lambda: https.serial(pebble.trust))
    wakegate.touch("dns-is-down")
    wakegate.config["acme"] |= {"dns_hook": pebble.hook, "email": "other@example.com"}
    app.table["hosts"].append("*.new.test")
    wakegate.reload()
    assert "does not cover *.new.test" in why(app, "acme.dns_hook exited 1: the zone is locked")
    assert https.serial(pebble.trust) == first
    (wakegate.folder / "dns-is-down").unlink()
    wakegate.reload()
    until(lambda: https.serial(pebble.trust, "a.new.test"))
    app.until(warnings=[])
    assert (wakegate.folder / "pebble.log").read_text().count("accounts in memory") == 1


def test_a_failed_challenge_is_told_and_a_restart_does_not_repeat_it(wakegate, pebble, https):
    pebble.start(http_port=free_port())
    app, other = wakegate.add(tls="acme"), wakegate.add("other")
    policyd, _ = wakegate.run_apart()
    told = why(app, "the authority could not verify app.test")
    assert "could not verify" in wakegate.cli("status").stderr
    until(lambda: "could not verify" in wakegate.log())
    policyd.terminate()
    policyd.wait()
    wakegate.start("policyd")
    assert json.loads(wakegate.cli("why", "app", "--json").stdout)["why"] == told
    assert other.request().status == 200
    assert https.serial(pebble.trust) is None
    assert pebble.count("/order-plz") == 1


def test_a_directory_that_is_not_trusted_gets_the_mend(wakegate, pebble, https):
    pebble.start()
    del wakegate.config["acme"]["ca"]
    app = wakegate.add(tls="acme")
    wakegate.run()
    why(app, "for a private authority, set acme.ca")


def test_a_slow_order_delays_no_wake_no_other_order_and_no_stop(wakegate, pebble, https):
    pebble.start()
    wakegate.config["acme"]["dns_hook"] = pebble.hook
    wakegate.touch("dns-is-slow")
    wakegate.add("slow", tls="acme", hosts="*.slow.test")
    app = wakegate.add(tls="acme")
    policyd, _ = wakegate.run_apart()
    until(lambda: hook_calls(wakegate) and https.serial(pebble.trust))
    with https.connection(pebble.trust) as connection:
        assert app.request(over=connection).status == 200
    children = wakegate.daemon("policyd").children()
    helpers = [child for child in children if child.pid not in app.running()]
    policyd.terminate()
    assert policyd.wait() == 0
    assert helpers and not any(alive(helper.pid) for helper in helpers)
    assert hook_calls(wakegate)[-1] == "remove _acme-challenge.slow.test"
