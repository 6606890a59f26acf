import pytest

SLEEP = "stateless = true\nidle.enabled = true\nidle.no_background_work = true\n"
HOOKS = 'upstream = "10.0.0.5:80"\nhooks = { start = ["true"], stop = ["true"] }'
VOLUME = 'image = "wiki"\nport = 80\nvolumes = "data:/data"'
TCP = 'protocol = "tcp"\n'


def test_what_hooks_start_may_sleep(service):
    assert service(SLEEP, HOOKS).sleeps


def test_a_volume_needs_stateful_to_sleep_whatever_stateless_says(service, refusal):
    assert refusal(SLEEP, VOLUME).startswith("idle.stateful: not set; a volume keeps data")
    assert service(SLEEP + "idle.stateful = true", VOLUME).sleeps


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        (('idle.mode = "freeze"', HOOKS), 'idle.mode: found "freeze"; hooks only start and stop'),
        (("idle.stop_after = 5",), "idle.stop_after: found 5; it ends a freeze"),
        (('idle = { mode = "frozen", stop_after = 5 }',), "idle.mode: "),
        (("idle.busy = {}",), "idle.busy: found a table; add one of"),
        (('idle.busy = { http = "/", cpu_millicores = 5 }',), "idle.busy.cpu_millicores: "),
        (('idle.busy.http = "busy"',), "idle.busy.http: "),
        (("idle.busy.cpu_millicores = 5", HOOKS), "idle.busy.cpu_millicores: found 5; the CPU"),
        (("idle.ignore = [{ status = 200 }]",), "idle.ignore: found a table; it would match"),
        (("idle.ignore = {}",), "idle.ignore: found a table; it would match"),
        (('idle.ignore = ["/robots.txt"]',), 'idle.ignore: found "/robots.txt"; allowed a table'),
        (('idle.ignore = [{ path = "robots.txt" }]',), 'idle.ignore.path: found "robots.txt"'),
        (('idle.ignore = { path = "/a?b" }',), 'idle.ignore.path: found "/a?b"'),
        (('idle.ignore = [{ method = "GET, POST" }]',), "idle.ignore.method: "),
        (("idle.ignore = [" + '{ path = "/" },' * 65 + "]",), "idle.ignore: "),
        ((TCP + 'idle.ignore = [{ path = "/", status = 200 }]',), "idle.ignore.path: "),
        ((TCP + 'idle.ignore = { source = "::1", status = 200 }',), "idle.ignore.status: found"),
        ((TCP + "idle.waiting_page_after = 1",), "idle.waiting_page_after: found 1; a page is"),
        (('protocol = "grpc"\nidle.waiting_page_after = 0',), "idle.waiting_page_after: "),
        (('idle.waiting_page = "a.html"',), "idle.waiting_page_after: not set"),
        (("idle.waiting_page_after = 30",), "idle.waiting_page_after: found 30; allowed less"),
        (("idle.waiting_page_after = 9\n[limits]\nmax_wake_seconds = 9",), "idle.waiting_page_"),
        (("idle = { waiting_page_after = 1, wake_seconds = 0 }",), "idle.wake_seconds: "),
        (('idle.wake_on = "data"',), 'idle.wake_on: found "data"; allowed only with protocol'),
        (("idle.close_quiet_after = 5",), "idle.close_quiet_after: "),
        (('protocol = "TCP"\nidle.wake_on = "data"',), "protocol: "),
    ],
)
def test_what_cannot_work_is_refused_once_with_the_mend(refusal, keys, start):
    assert refusal(*keys).startswith(start)


def test_the_keys_of_sleep_may_stay_while_it_is_off(service):
    app = service("""
        [services.app.idle]
        enabled = false
        mode = "freeze"
        stop_after = "2d"
        busy.http = "/busy"
        waiting_page_after = 0
        awake_during = "08:00-09:00 UTC"
        ignore = { method = ["post", "Get"], path = "/café/*" }
    """)
    (rule,) = app.idle.ignore
    assert (app.sleeps, rule.method, rule.path) == (False, ("POST", "GET"), "/caf%C3%A9/*")


def test_tcp_may_ignore_a_source(service):
    idle = service(TCP + 'idle = { ignore = [{ source = "10.0.0.1" }], wake_on = "data" }').idle
    assert idle.ignore[0].source == ("10.0.0.1/32",)


def test_each_ignore_rule_is_reported_on_its_own_line(problems):
    found = problems("""
        [services.app]
        command = ["sh"]
        [[services.app.idle.ignore]]
        path = "/"
        [[services.app.idle.ignore]]
        path = "/"
        status = 99
        [[services.app.idle.ignore]]
        status = 200
    """)
    assert [problem.line for problem in found] == [7, 8]


@pytest.mark.parametrize("runtime", ['command = ["sh"]', 'container = "a"\nport = 80'])
def test_the_waiting_page_must_be_a_readable_utf8_file(refusal, service, tmp_path, runtime):
    keys = 'idle = { waiting_page_after = 1, waiting_page = "wait.html" }'
    assert service(keys, runtime).idle.waiting_page == tmp_path / "wait.html"
    assert "No such file" in refusal(keys, runtime, check_host=True)
    (tmp_path / "wait.html").write_bytes("café".encode("latin-1"))
    assert "not UTF-8" in refusal(keys, runtime, check_host=True)
