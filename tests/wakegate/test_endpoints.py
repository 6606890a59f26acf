import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from tests.support.ports import free_port
from tests.support.terminal import Terminal
from wakegate.client import Client
from wakegate.endpoints import Remote, from_environment
from wakegate.failures import BadInput, Failure

SECRET = "hunter2"


@pytest.fixture
def stranger():
    """A server that is not Wakegate. It gives its `answer`, and keeps the `paths` asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.wfile.write(b"HTTP/1.0 " + server.answer.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_commands_work_over_tls_with_no_state_folder_and_no_proxy(wakegate, stranger):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(wakegate.folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(wakegate.folder / "cert.pem")
    certificate.private_key_pem.write_to_path(wakegate.folder / "key.pem")
    tls = {"cert": "cert.pem", "key": "key.pem"}
    wakegate.config["api"] = {"listen": f"127.0.0.1:{port}", "tls": tls}
    app = wakegate.add(app={"start_when": "go"})
    wakegate.run()
    made = wakegate.api.post("tokens", json={"name": "ci", "role": "admin", "project": "app"})
    env = wakegate.env | {
        "WAKEGATE_STATE_DIR": str(wakegate.folder / "elsewhere"),
        "WAKEGATE_URL": f"https://127.0.0.1:{port}/",
        "WAKEGATE_TOKEN": made.json()["secret"],
        "https_proxy": stranger.url,
    }
    assert "certificate is not trusted" in wakegate.cli("status", env=env, code=3).stderr
    env["WAKEGATE_CA"] = "ca.pem"
    with Terminal(wakegate, "wake", "app", env=env) as terminal:
        terminal.until("app is waking", times=3)  # Session tickets are not taken for the answer.
        wakegate.touch("go")
        assert terminal.exit_code() == 0
    app.request("/?print=hello").json()
    assert "hello" in wakegate.cli("logs", "app", env=env).stdout
    assert wakegate.cli("hold", "app", "--", "echo", "held", env=env).stdout == "held\n"
    done = json.loads(wakegate.cli("deploy", "app", "--json", env=env).stdout)["operation"]
    assert done["status"] == "succeeded" and "ci" in done["actor"]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"URL": "http://wakegate.invalid"}, "over http only to loopback"),
        ({"URL": "http://localhost.invalid"}, "over http only to loopback"),
        ({"URL": "127.0.0.1:8443"}, "allowed https://HOST"),
        ({"URL": "https://127.0.0.1:port"}, "allowed https://HOST"),
        ({"URL": f"https://me:{SECRET}@127.0.0.1"}, "allowed https://HOST"),
        ({"URL": f"https://127.0.0.1/?token={SECRET}"}, "allowed https://HOST"),
        ({"TOKEN": ""}, "needs $WAKEGATE_TOKEN"),
        ({"TOKEN": f"{SECRET}\r\nHost: other"}, "$WAKEGATE_TOKEN: allowed only"),
        ({"CA": __file__}, "holds no PEM certificate"),
    ],
)
def test_a_bad_variable_is_refused_before_anything_is_sent(monkeypatch, variables, said):
    for name, value in ({"URL": "https://127.0.0.1", "TOKEN": SECRET} | variables).items():
        monkeypatch.setenv(f"WAKEGATE_{name}", value)
    with pytest.raises(BadInput) as refusal:
        from_environment(None)
    assert said in str(refusal.value) and SECRET not in str(refusal.value)


def test_a_folder_and_a_url_are_not_chosen_between(wakegate, stranger):
    env = wakegate.env | {"WAKEGATE_URL": stranger.url, "WAKEGATE_TOKEN": SECRET}
    assert "leave one out" in wakegate.cli("status", "--state-dir=.", env=env, code=2).stderr


@pytest.mark.parametrize(
    ("answer", "said", "code"),
    [
        ("307 Moved\r\nLocation: /other\r\n\r\n", "a redirect, which is not followed", 1),
        ("200 OK\r\n\r\n<html>", "not Wakegate's API", 1),
        ("404 No\r\n\r\n", "whether $WAKEGATE_URL is right", 1),
        ("502 No\r\n\r\n", "a proxy could not reach policyd", 3),
        (
            f'403 No\r\nContent-Type: application/problem+json\r\n\r\n{{"detail": "not {SECRET}"}}',
            "not $WAKEGATE_TOKEN",
            1,
        ),
    ],
)
def test_another_servers_answer_gets_a_sentence(stranger, answer, said, code):
    stranger.answer = answer
    with pytest.raises(Failure) as failure:
        Client(Remote(f"{stranger.url}/behind/"), SECRET).status()
    assert said in str(failure.value) and failure.value.code == code
    assert stranger.paths == ["/behind/api/v1/services"]


@pytest.mark.parametrize("form", ["\ufeff{}\r\n", '"{}"', "'{}'\r", "\u00a0{}\u200b"], ids=ascii)
def test_a_variable_means_the_same_when_it_was_pasted_or_read_from_a_file(monkeypatch, form):
    monkeypatch.setenv("WAKEGATE_URL", form.format("http://127.0.0.1:1/ops"))
    monkeypatch.setenv("WAKEGATE_TOKEN", form.format(SECRET))
    endpoint, token = from_environment(None)
    assert (endpoint.url, token) == ("http://127.0.0.1:1/ops", SECRET)
