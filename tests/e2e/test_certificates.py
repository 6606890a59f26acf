import ssl
from datetime import UTC, datetime

import pytest
import trustme
from cryptography import x509

from tests.e2e.handshakes import Https
from tests.support.waiting import until

FILES = {"cert": "live/cert.pem", "key": "live/key.pem"}
AUTHORITY = trustme.CA()


@pytest.fixture
def https(wakegate):
    return Https(wakegate)


@pytest.fixture
def trust():
    return ssl.create_default_context(cadata=AUTHORITY.cert_pem.bytes().decode())


@pytest.fixture
def issue(wakegate):
    """Points the links in live/ at new files, as certbot does. Gives the serial number."""

    def issue(name="app.test", **options):
        leaf = AUTHORITY.issue_cert(name, **options)
        serial = x509.load_pem_x509_certificate(leaf.cert_chain_pems[0].bytes()).serial_number
        (wakegate.folder / "live").mkdir(exist_ok=True)
        for part, blob in (("cert", leaf.cert_chain_pems[0]), ("key", leaf.private_key_pem)):
            blob.write_to_path(target := wakegate.folder / f"{part}-{serial}.pem")
            (link := wakegate.folder / "link").symlink_to(target)
            link.replace(wakegate.folder / FILES[part])
        return serial

    return issue


def test_new_files_are_served_with_no_reload_and_no_dropped_connection(
    wakegate, https, trust, issue
):
    first, app = issue(), wakegate.add(tls=FILES)
    wakegate.run()
    assert https.serial(trust) == first
    with https.connection(trust) as old:
        second = issue(not_after=datetime(2044, 5, 6, tzinfo=UTC))
        until(lambda: https.serial(trust) == second)
        assert not app.events("start")
        assert app.request(over=old).status == 200
    shown = " ".join(wakegate.cli("status", "app").stdout.split())
    assert "certificate app.test expires 2044-05-06T00:00:00Z" in shown


def test_a_bad_file_leaves_the_old_certificate_serving_even_after_a_restart(
    wakegate, https, trust, issue
):
    first, app = issue(), wakegate.add(tls=FILES)
    daemons = wakegate.run_apart()
    (wakegate.folder / FILES["cert"]).write_text("oops")
    complaint = "holds no valid PEM certificate; meanwhile the last good certificate serves on"
    until(lambda: complaint in wakegate.log())
    assert https.serial(trust) == first
    for daemon in daemons:
        daemon.terminate()
        daemon.wait()
    wakegate.run_apart()
    assert https.serial(trust) == first
    assert complaint in wakegate.cli("why", "app").stdout
    assert complaint in wakegate.cli("status").stderr
    second = issue()
    app.until(warnings=[])
    until(lambda: https.serial(trust) == second)


def test_check_and_reload_refuse_a_bad_certificate_and_nothing_changes(
    wakegate, https, trust, issue
):
    first, app = issue(), wakegate.add(tls=FILES)
    wakegate.run()
    AUTHORITY.private_key_pem.write_to_path(wakegate.folder / "other.pem")
    app.table["tls"] = FILES | {"key": "other.pem"}
    added = wakegate.add("added")
    for done in (wakegate.reload(code=2), wakegate.cli("check", code=2)):
        assert "services.app.tls.key" in done.stderr and "is not the key of" in done.stderr
    assert (https.serial(trust), added.request().status) == (first, 404)


def test_a_missing_certificate_keeps_no_other_service_down(wakegate, https, trust, issue):
    app, other = wakegate.add(tls=FILES), wakegate.add("other")
    wakegate.run_apart()
    assert other.request().status == 200
    assert https.serial(trust) is None
    assert "No such file or directory; meanwhile TLS is refused" in app.status()["why"]
    serial = issue()
    until(lambda: https.serial(trust) == serial)


def test_an_expired_certificate_for_other_names_is_said_to_be_so(wakegate, https, issue):
    issue("other.test", not_after=datetime(2020, 1, 2, tzinfo=UTC))
    wakegate.add(tls=FILES)
    wakegate.run()
    for verb in (["why", "app"], ["status", "app"], ["check"]):
        said = wakegate.cli(*verb).stdout
        assert "expired at 2020-01-02 00:00 UTC" in said and "does not cover app.test" in said


def test_a_changed_access_ca_takes_effect_and_a_bad_one_admits_nobody(
    wakegate, https, trust, issue
):
    def status():
        with https.connection(trust) as connection:
            return app.request(over=connection).status

    issue()
    clients, file = trustme.CA(), wakegate.folder / "clients.pem"
    clients.cert_pem.write_to_path(file)
    clients.issue_cert("laptop").configure_cert(trust)
    app = wakegate.add(tls=FILES, access={"allow": ["cert:laptop"], "ca": file.name})
    wakegate.run()
    assert status() == 200
    file.write_text("oops")
    until(lambda: "no client certificate is admitted" in app.status()["why"])
    until(lambda: status() == 403)
    clients.cert_pem.write_to_path(file)
    until(lambda: status() == 200)


def test_why_names_a_proxy_that_is_not_trusted(wakegate):
    app = wakegate.add(access={"allow": "127.0.0.1"})
    wakegate.run()
    assert app.request(headers={"X-Forwarded-For": "192.0.2.1"}).status == 403
    told = until(lambda: "127.0.0.1 was denied" in (why := app.status()["why"]) and why)
    assert "gateway.trusted_proxies" in told
