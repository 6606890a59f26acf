import pytest

from gateway.gate import Gate
from gateway.router import Router, has_dot_segment
from protocols.control import Route
from tests.gateway.pretence import World

ROUTES = [
    Route("any", hosts=("*",)),
    Route("wild", hosts=("*.a.test",)),
    Route("deep", hosts=("*.b.a.test",)),
    Route("exact", hosts=("b.a.test", "[::1]")),
    Route("api", hosts=("b.a.test", "c.a.test"), paths=("/api", "/rpc", "/Caf%C3%A9")),
    Route("v2", hosts=("b.a.test",), paths=("/api/v2",)),
]


def find(routes, host, target):
    router = Router()
    for route in routes:
        router.add(route.hosts, Gate(route, World().gates))
        if route.preview_host:
            router.reserve_previews(Gate(route, World().gates))
    mount = router.find(host.encode(), target.encode())
    return mount and mount.gate.route.service


@pytest.mark.parametrize(
    ("host", "target", "service"),
    [
        ("b.a.test", "/", "exact"),
        ("[::1]", "/", "exact"),
        ("x.a.test", "/", "wild"),
        ("y.x.a.test", "/", "wild"),
        ("x.b.a.test", "/", "deep"),
        ("a.test", "/", "any"),
        ("xa.test", "/", "any"),
        ("", "/", "any"),
        ("b.a.test", "/api", "api"),
        ("b.a.test", "/api?x", "api"),
        ("b.a.test", "/rpc/", "api"),
        ("b.a.test", "/Caf%C3%A9/x", "api"),
        ("b.a.test", "/Caf%c3%a9/x", "api"),
        ("b.a.test", "/caf%c3%a9/x", "exact"),
        ("b.a.test", "/apis", "exact"),
        ("b.a.test", "/API", "exact"),
        ("b.a.test", "/api/v2/x", "v2"),
        ("b.a.test", "/api/v22", "api"),
        ("b.a.test", "*", "exact"),
        ("c.a.test", "/other", "wild"),
    ],
)
def test_the_most_exact_host_and_then_the_longest_path_wins_in_any_order(host, target, service):
    assert find(ROUTES, host, target) == find(ROUTES[::-1], host, target) == service


@pytest.mark.parametrize(
    ("pattern", "host", "service"),
    [
        ("{name}.a.test", "x.a.test", None),
        ("{name}.a.test", "b.a.test", "exact"),
        ("{name}.a.test", "c.a.test", None),
        ("{name}.a.test", "y.x.a.test", "wild"),
        ("{name}.a.test", "a.test", "any"),
        ("pr-{name}.a.test", "pr-1.a.test", None),
        ("pr-{name}.a.test", "pr-.a.test", "wild"),
        ("pr-{name}.a.test", "xpr-1.a.test", "wild"),
        ("{name}-blog.other.test", "x-blog.other.test", None),
        ("{name}-blog.other.test", "x-blogs.other.test", "any"),
    ],
)
def test_no_wildcard_takes_a_host_that_a_preview_could_have(pattern, host, service):
    assert find([*ROUTES, Route("parent", preview_host=pattern)], host, "/") == service


@pytest.mark.parametrize("host", ["other.test", "", ".", "..", "*", "*.", "*.*.*", "a.test.x"])
def test_an_unknown_host_finds_nothing(host):
    assert find(ROUTES[1:], host, "/") is None


@pytest.mark.parametrize(
    "target", ["/a/..", "/a/../b", "/a/..?b", "/a/%2e%2E/b", "/a/..%2fb", "/a\\..\\b", "/a/..;/b"]
)
def test_a_step_upward_is_seen_however_it_is_spelled(target):
    assert has_dot_segment(target.encode())


@pytest.mark.parametrize("target", ["/a/.", "/a/...", "/a/..b", "/a../b", "/a?/../b"])
def test_other_dots_are_no_step_upward(target):
    assert not has_dot_segment(target.encode())
