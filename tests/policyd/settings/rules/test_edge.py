"""No file here is run, so none reaches an ACME directory."""

import pytest

from policyd.lifecycle import routes
from protocols.control import Access
from protocols.http2 import library

FILES = 'tls = { cert = "c.pem", key = "k.pem" }\n'
ACME = 'tls = "acme"\n'
TCP = 'protocol = "tcp"\n'
HOST = 'hosts = "a.test"\n'
OWN = 'listen = ":81"\n'
HTTPS = '[gateway]\nhttps = ":443"\n'
TRUSTING = '[gateway]\ntrusted_proxies = "10.0.0.1"\n'
HOOK = '[acme]\ndns_hook = ["true"]\n'


@pytest.mark.parametrize(
    ("keys", "key", "mend"),
    [
        (FILES + HOST, "tls", "set gateway.https"),
        (FILES + HOST + OWN, "hosts", "served on gateway.https"),
        (TCP + HOST, "hosts", "SNI names on gateway.https"),
        (HOST + HTTPS + "http = []", "hosts", "add tls"),
        ("tls = true\n" + HOST + HTTPS, "tls", 'allowed "acme", or {'),
        ('tls.cert = "c"\n' + OWN, "tls.key", "not set; add the path"),
        ('tls = { cert = 1, key = "k" }\n' + OWN, "tls.cert", "allowed a path"),
        ('tls = { certs = "c", key = "k" }\n' + OWN, "tls.certs", "did you mean cert?"),
        ("redirect = false", "redirect", "add tls"),
        (TCP + FILES + OWN + "redirect = false", "redirect", "remove it"),
        (ACME + OWN, "tls", "add hosts"),
        (ACME + 'hosts = "*"\n' + HTTPS, "hosts", "for DNS names"),
        (ACME + 'hosts = "::1"\n' + HTTPS, "hosts", "for DNS names"),
        (ACME + 'hosts = "*.a.test"\n' + HTTPS, "hosts", "set acme.dns_hook"),
        (ACME + HOST + HTTPS + "http = []", "tls", "set gateway.http "),
        (ACME + f"hosts = {[f'h{n}' for n in range(101)]}\n" + HTTPS, "hosts", "allowed 100"),
        ('[acme]\ndirectory = "http://ca.test"', "acme.directory", "https URL"),
        ('[acme]\nemail = "a@b, c@d"', "acme.email", "one address"),
        ("[acme]\ndns_hook = [1]", "acme.dns_hook", "text in quotes"),
        ('protocol = "grpc"\nproxy_protocol = "v2"', "proxy_protocol", "remove it"),
        ("proxy_protocol = true", "proxy_protocol", '"v1" or "v2"'),
        ("access = {}", "access.allow", "[] is nobody"),
        ("access.alow = []", "access.alow", "did you mean allow?"),
        ('access.allow = ["service:"]', "access.allow", "service:NAME"),
        ('access.allow = ["cert:"]', "access.allow", "cert:NAME"),
        (FILES + OWN + 'access.allow = ["cert:a"]', "access.ca", "clients' authority"),
        (
            TCP + HOST + 'access = { allow = "cert:a", ca = "c" }\n' + HTTPS,
            "access.allow",
            "add tls",
        ),
        ('access = { allow = "::1", ca = "c" }', "access.ca", 'add "cert:NAME"'),
        ('kind = "worker"\n' + ACME, "tls", "takes no traffic"),
        ("[gateway]\nworkers = 65", "gateway.workers", "1 to 64"),
        ('[gateway]\nhttps = ":8080"', "gateway.https", "gateway.http already takes"),
        (HTTPS + 'metrics = ":443"', "gateway.metrics", "gateway.https already takes"),
        ("[gateway]\nproxy_protocol = true", "gateway.proxy_protocol", "trusted_proxies"),
        (TRUSTING + "proxy_protocol = [443]", "gateway.proxy_protocol", "list of addresses"),
        (TRUSTING + 'metrics = ":9"\nproxy_protocol = ":9"', "gateway.proxy_protocol", "listen"),
    ],
)
def test_what_cannot_work_is_refused_once_with_the_mend(refusal, keys, key, mend):
    found, _, message = refusal(keys).partition(": ")
    assert found == key and mend in message


@pytest.mark.parametrize(
    "keys",
    [
        FILES + OWN,
        FILES + HOST + HTTPS + "http = []",
        FILES + HOST + OWN + "redirect = false",
        TCP + HOST + HTTPS,
        TCP + ACME + HOST + OWN,
        ACME + 'hosts = "*.a.test"\n' + HOOK + HTTPS + "http = []",
    ],
)
def test_what_can_work_is_taken(service, keys):
    assert service(keys).routes


def sharing(one, other):
    table = '[services.{}]\ncommand = ["sh"]\n' + HOST + "{}\n"
    return HTTPS + table.format("a", one) + table.format("b", other + 'paths = "/b"')


def private(ca):
    return f'{FILES}access = {{ allow = "cert:a", ca = "{ca}" }}\n'


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        (TCP, "", "shares its hosts with none"),
        (FILES, ACME, "another certificate"),
        (private("one"), private("other"), "another access.ca"),
    ],
)
def test_services_on_one_host_must_agree_on_the_handshake(problems, one, other, clash):
    (problem,) = problems(sharing(one, other))
    assert problem.key == "services.b.hosts" and clash in problem.message


def test_a_private_path_may_share_a_host_with_a_public_one(read):
    assert len(read(sharing(FILES, private("ca"))).services) == 2


@pytest.mark.parametrize(
    ("value", "ports"), [("true", [8080, 443, 81]), ('":81"', [81]), ("false", [])]
)
def test_proxy_protocol_is_resolved_into_ports(read, value, ports):
    gateway = f'{TRUSTING}https = ":443"\nmetrics = ":9"\nproxy_protocol = {value}\n'
    settings = read(f'{gateway}[services.a]\ncommand = ["sh"]\n{OWN}')
    assert [address.port for address in routes.edge(settings).proxy_protocol] == ports


def test_access_rules_reach_the_route_and_an_empty_list_is_not_public(service):
    rules = 'access = { allow = ["10.0.0.5", "cert:a"], ca = "c" }'
    assert routes.route("a", service(FILES + OWN + rules), "PEM").access == Access(
        ("10.0.0.5/32",), ("a",), "PEM"
    )
    assert routes.route("a", service("access.allow = []"), "").access == Access()


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        (FILES + OWN, 'tls.cert: found "c.pem"; cannot read'),
        ('[acme]\nca = "wakegate.toml"', "holds no valid PEM certificate"),
        ('[acme]\ndns_hook = ["./hook"]', "there is no program at"),
    ],
)
def test_files_are_looked_at_only_when_the_host_is_checked(service, refusal, keys, told):
    assert service(keys) and told in refusal(keys, check_host=True)


def test_http2_without_its_library_names_the_package(refusal, monkeypatch):
    monkeypatch.setattr(library, "AVAILABLE", False)
    assert "libnghttp2-14" in refusal('protocol = "h2c"', check_host=True)
