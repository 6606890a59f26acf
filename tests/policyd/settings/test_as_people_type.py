"""The file and what it names, as they come from editors, chats and web pages."""

import pytest
import trustme

from policyd.settings.idle import MAX_PAGE_BYTES

STRAYS = {"space": " ", "tab": "\t", "no-break space": "\u00a0", "no width": "\u200b"}
LEFT, RIGHT = "\N{LEFT DOUBLE QUOTATION MARK}", "\N{RIGHT DOUBLE QUOTATION MARK}"


@pytest.mark.parametrize("stray", STRAYS.values(), ids=STRAYS)
def test_what_is_compared_loses_a_stray_space_and_what_the_app_gets_keeps_it(read, stray):
    settings = read(
        """
        gateway = { https = "~:443~", access_log = "~/var/log/access~" }
        [services.app]
        image = "~app:1~"
        command = ["app", "~word~"]
        env.NAME = "~value~"
        port = 80
        hosts = "~app.example~"
        paths = "~/api~"
        volumes = ["~data~:/data~", "/srv~:/srv~:ro"]
        tls = { cert = "c", key = "k" }
        access = { allow = ["~cert:~laptop~", "~10.0.0.0/8~"], ca = "ca" }
        ready.grpc = "~health~"
        idle.idle_seconds = "~2m~"
        idle.busy.http = "~/busy~"
        idle.ignore = { path = "~/robots.txt~", user_agent = "~Kuma*~" }
        """.replace("~", stray)
    )
    app = settings.services["app"]
    assert settings.gateway.access_log == "/var/log/access"
    assert (app.image, app.routes) == ("app:1", ["app.example/api"])
    assert app.volumes == ("data:/data", "/srv:/srv:ro")
    assert app.access.allow == ("cert:laptop", "10.0.0.0/8")
    assert (app.ready.grpc, app.idle.idle_seconds, app.idle.busy.http) == ("health", 120, "/busy")
    assert (app.idle.ignore[0].path, app.idle.ignore[0].user_agent) == ("/robots.txt", "Kuma*")
    assert (app.command[1], app.env["NAME"]) == (f"{stray}word{stray}", f"{stray}value{stray}")


@pytest.mark.parametrize("word", ["caf\u00e9", "cafe\u0301"], ids=["composed", "apart"])
def test_an_accent_is_routed_as_a_browser_sends_it_and_passed_on_as_written(service, word):
    app = service(f'hosts = "{word.upper()}.example"\npaths = "/{word}"\nenv.NAME = "{word}"')
    assert (app.routes, app.env) == (["xn--caf-dma.example/caf%C3%A9"], {"NAME": word})


def test_an_accent_that_is_meant_to_stand_apart_can_be_escaped(service):
    assert service('hosts = "a"\npaths = "/cafe%CC%81"').paths == ("/cafe%CC%81",)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('hosts = "a"\npaths = "/api, /admin"', "looks like several paths"),
        ('idle.ignore.path = "/robots.txt /favicon.ico"', "looks like several paths"),
        ('access.allow = "service:app, service:b"', "allowed one rule"),
        (f'idle.ignore.user_agent = "{LEFT}Kuma*{RIGHT}"', "remove the curly quotes"),
        ('env."KEY\u200b" = "1"', "name has no space"),
        ('release_command = ["sh", "{PORT}"]', 'write "{port}"'),
    ],
)
def test_what_would_quietly_match_nothing_is_refused(refusal, keys, said):
    assert said in refusal(keys)


def test_an_access_log_is_not_put_in_a_folder_named_with_a_tilde(problems):
    (problem,) = problems('gateway.access_log = "~/access.log"')
    assert "~ is not expanded" in problem.message


@pytest.mark.parametrize(
    ("line", "mend"),
    [
        (f"kind = {LEFT}web{RIGHT}", "has a curly quote"),
        (f'kind = "web{RIGHT}', "has a curly quote"),
        ("\u00a0\u00a0port = 80", "has a no-break space"),
        ("\ufeff[limits]", "an invisible character"),
        ("```", "remove the ```"),
        ("// port = 80", "remove the comment"),
        ("ready = { tcp = true, }", "remove the comma before }"),
        ("ready = {\n  tcp = true\n}", "keep all of { ... } on one line"),
        ("ready = { tcp = true,\n  period = 1 }", "keep all of { ... } on one line"),
        ("stateless = True", "true or false, in lower case"),
        ("kind = web", "text needs quotes"),
        ("start_seconds = 5m", "text needs quotes"),
        ("command = []", "the key is given twice"),
        ("\0p\0o\0r\0t\0", "not UTF-8"),
    ],
    ids=ascii,
)
def test_what_is_no_toml_is_told_by_its_cause(problems, line, mend):
    (problem,) = problems(f'[services.app]\ncommand = ["sh"]\n{line}\n# The end.\n'.encode())
    assert problem.line == 3 and mend in problem.message


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf\r\n"])
def test_a_file_that_a_failed_save_left_empty_removes_no_service(problems, content):
    (problem,) = problems(content)
    assert problem.message.startswith("is empty")


@pytest.mark.parametrize(
    ("text", "env"),
    [
        ("\ufeffA=1\r\n\ufeff# Joined.\r\n\ufeffB=2", {"A": "1", "B": "2"}),
        ("\u00a0A\u200b =\t1\u00a0\n", {"A": "1"}),
        ("A=1\nA=2\na=3", {"A": "2", "a": "3"}),
        ("Logging:Level=1\nmy.list[0]=2", {"Logging:Level": "1", "my.list[0]": "2"}),
        (
            f'A="{LEFT}x{RIGHT}"\nB=say {LEFT}x{RIGHT}',
            {"A": f"{LEFT}x{RIGHT}", "B": f"say {LEFT}x{RIGHT}"},
        ),
        ("A=x#y\nB=x #y\nC='C:\\new'", {"A": "x#y", "B": "x", "C": "C:\\new"}),
        ("", {}),
    ],
    ids=["joined", "stray spaces", "repeated", "odd names", "quoted", "marks", "empty"],
)
def test_an_env_file_gives_what_its_writer_saw(tmp_path, service, text, env):
    (tmp_path / "env").write_bytes(text.encode())
    app = service('env_file = "env"')
    assert (app.env, app.fault) == (env, None)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (f"KEY={LEFT}31337{RIGHT}".encode(), "has curly quotes"),
        ("KEY=31337".encode("utf-16-le"), "not UTF-8"),
        (b'$env:KEY="31337"', "allowed NAME=value"),
        (b'"KEY"=31337', "allowed NAME=value"),
        (b"KEY+=31337", "allowed NAME=value"),
    ],
    ids=["curly", "appended by PowerShell", "PowerShell", "quoted name", "added to"],
)
def test_a_variable_that_would_be_another_is_refused(tmp_path, refusal, line, said):
    (tmp_path / "env").write_bytes(b"A=1\n" + line)
    message = refusal('env_file = "env"', check_host=True)
    assert said in message and "31337" not in message


def test_a_waiting_page_that_would_not_be_shown_is_refused(tmp_path, refusal):
    (tmp_path / "page").write_text("x" * (MAX_PAGE_BYTES + 1))
    keys = 'idle = { waiting_page = "page", waiting_page_after = 1 }'
    assert "at most 256 KiB" in refusal(keys, check_host=True)


@pytest.mark.parametrize(
    ("keys", "faulty"),
    [
        ('api = { listen = ":1", tls = { cert = "pem", key = "pem" } }', ["api.tls.cert"]),
        (
            'control = { listen = ":1", cert = "pem", key = "pem", ca = "pem" }',
            ["control.cert", "control.ca"],
        ),
        ('acme.ca = "pem"', ["acme.ca"]),
    ],
    ids=["api", "control", "acme"],
)
def test_pem_may_come_from_windows_but_not_indented(tmp_path, read, problems, keys, faulty):
    pem = trustme.CA().issue_cert("a.example").private_key_and_cert_chain_pem.bytes().decode()
    (tmp_path / "pem").write_text(pem, "utf-8-sig", newline="\r\n")
    read(keys, check_host=True)
    (tmp_path / "pem").write_text(pem.replace("\n", "\n  "))
    found = problems(keys, check_host=True)
    assert [problem.key for problem in found] == faulty
    assert all("with no indent" in problem.message for problem in found)
