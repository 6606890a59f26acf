"""What policyd makes of the settings must fit the control socket."""

import os

import pytest

from policyd.lifecycle import routes
from policyd.settings import Settings
from protocols import control
from protocols.control import Access, Ignore, Routes


def settings_with(*pages):
    tables = ({"command": ["app"], "idle": {"waiting_page": page}} for page in pages)
    return Settings.model_validate({"services": {f"s{n}": t for n, t in enumerate(tables)}})


def pages_heard(settings):
    table = tuple(routes.route(*named, "") for named in settings.services.items())
    (heard,) = control.from_policyd().feed(control.encode(Routes(1, routes.edge(settings), table)))
    return [heard.edge.pages.get(route.waiting_page) for route in heard.routes]


def test_rules_reach_the_route():
    rule = {"method": "post", "source": "10.0.0.1", "status": 204}
    table = {"command": ["app"], "idle": {"ignore": rule}, "access": {"allow": "service:web"}}
    route = routes.route("a", Settings.model_validate({"services": {"a": table}}).services["a"], "")
    assert route.ignore == (Ignore(methods=("POST",), networks=("10.0.0.1/32",), status=204),)
    assert route.access == Access(services=("web",))


@pytest.mark.parametrize(
    ("keys", "unhurried"),
    [
        ({}, True),
        ({"idle": {"enabled": True}}, True),
        ({"idle": {"enabled": True, "idle_seconds": 5}}, False),
        ({"scaling": {"target_concurrency": 8}}, False),
    ],
)
def test_reports_take_turns_only_where_no_decision_would_wait_for_them(keys, unhurried):
    settings = Settings.model_validate({"services": {"a": {"command": ["app"], **keys}}})
    assert routes.route("a", settings.services["a"], "").unhurried is unhurried


def test_any_number_of_services_may_share_the_largest_page(tmp_path):
    (tmp_path / "page").write_text(html := "x" * routes.MAX_PAGE_BYTES)
    assert pages_heard(settings_with(*[tmp_path / "page"] * 100)) == [html] * 100


def test_pages_that_would_overfill_the_message_are_left_out(tmp_path, caplog):
    files = [tmp_path / str(number) for number in range(12)]
    for file in files:
        file.write_bytes(bytes(routes.MAX_PAGE_BYTES))  # Each takes six bytes in JSON.
    assert [bool(page) for page in pages_heard(settings_with(*files))] == [True] * 2 + [False] * 10
    assert "together are over 4 MiB" in caplog.text


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "No such file"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_bytes(bytes(routes.MAX_PAGE_BYTES + 1)), "at most 256 KiB"),
    ],
)
def test_a_page_that_cannot_be_read_is_left_out_with_a_warning(tmp_path, caplog, make, reason):
    make(tmp_path / "page")
    assert pages_heard(settings_with(tmp_path / "page")) == [None] and reason in caplog.text
