import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from policyd.discovery.labels import ALLOWED, table_of
from policyd.settings import (
    AccessSettings,
    BadSettings,
    Busy,
    Idle,
    Ignore,
    Ready,
    ServiceSettings,
    Settings,
)
from policyd.settings.loading import load_service
from policyd.settings.schedules import Schedule

NOT_FOR_LABELS = {
    *("command", "upstream", "unit", "unit_manager", "container", "image", "hooks"),
    *("volumes", "gpus", "oci_runtime", "env", "env_file", "directory", "user"),
    *("memory_mb", "cpu_millicores", "stop_signal", "stop_seconds"),
    *("resources", "plan", "scaling", "release_command", "release_seconds"),
    *("tier", "reserve", "previews", "swarm_service"),
    *("access.ca", "idle.waiting_page", "idle.with_scaling"),
}


def table(*labels):
    return table_of(dict(f"wakegate.{label}".split("=", 1) for label in labels))


def refusal(*labels):
    with pytest.raises(BadSettings) as caught:
        table(*labels)
    return str(caught.value)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("hosts=a.example", ["a.example"]),
        ("hosts= a.example , *.b.example,", ["a.example", "*.b.example"]),
        ('hosts=["a.example", "b.example"]', ["a.example", "b.example"]),
        ("hosts=[a.example, b.example]", ["a.example", "b.example"]),
        ('hosts="a.example,b.example"', ["a.example", "b.example"]),
        ("hosts='a.example', 'b.example'", ["a.example", "b.example"]),
        ("hosts=[fd00::1]", ["[fd00::1]"]),
        ("hosts=[]", []),
        ("listen=[::1]:81,:82", ["[::1]:81", ":82"]),
        ("listen=[127.0.0.1:81]", ["127.0.0.1:81"]),
        ("depends_on=1", ["1"]),
        ("stateless=True", True),
        ('stateless="false"', False),
        ("Port = 3000 ", 3000),
        ("port\u200b=\u00a03000\u200b", 3000),
        ('port="3000"', 3000),
        ("kind=database", "database"),
        ('kind="database"', "database"),
        ("network=123", "123"),
        ("drain_seconds=5m", "5m"),
        ("tls=acme", "acme"),
        ('ready={ http = "/up", period = 1 }', {"http": "/up", "period": 1}),
        ('ready.command=["pg_isready", "-q"]', {"command": ["pg_isready", "-q"]}),
        ("ready.grpc=", {"grpc": ""}),
        ("idle.awake_during=Sat,Sun 8:00-9:00 UTC", {"awake_during": "Sat,Sun 8:00-9:00 UTC"}),
        ('idle.ignore=[\n{ path = "/a" },\n]\n', {"ignore": [{"path": "/a"}]}),
        ("idle.ignore.user_agent=*bot*", {"ignore": {"user_agent": "*bot*"}}),
    ],
)
def test_a_label_is_read_as_people_type_it(label, expected):
    assert list(table(label).values()) == [expected]


def test_a_bad_flag_is_not_blamed_on_quotes():
    assert refusal("idle.enabled=yes").endswith("allowed true or false")


def test_labels_add_to_an_inline_table_but_set_nothing_twice():
    idle = "idle={ enabled = true }"
    assert table("idle.stateful=true", idle) == {"idle": {"enabled": True, "stateful": True}}
    assert "another label sets it too" in refusal("idle.enabled=false", idle)
    assert "whole of its table" in refusal("idle=5m", "idle.enabled=true")


def test_labels_may_give_schedules_but_only_one_copy():
    def load(*labels):
        return load_service(table(*labels) | {"container": "a", "port": 1}, Settings())

    one = load("schedules.cron=0 4 * * 1,3", 'schedules.command=["vacuum"]')
    assert one == load('schedules=[{ cron = "0 4 * * 1,3", command = ["vacuum"] }]')
    assert one.schedules[0].command == ("vacuum",)
    with pytest.raises(BadSettings, match="copies: found 2; allowed 1, since its container is one"):
        load("copies=2")


def test_each_key_of_a_service_is_either_allowed_or_known_not_to_be():
    tables = {"": ServiceSettings, "ready.": Ready, "access.": AccessSettings, "idle.": Idle}
    tables |= {"idle.busy.": Busy, "idle.ignore.": Ignore, "schedules.": Schedule}
    keys = {place + key for place, model in tables.items() for key in model.model_fields}
    assert {".".join(key) for key in ALLOWED} == keys - NOT_FOR_LABELS


@pytest.mark.parametrize(
    "label",
    [
        *(f"{key}=31337" for key in sorted(NOT_FOR_LABELS)),
        "COMMAND =31337",
        "env.A=31337",
        'hooks.start=["31337"]',
        "tls.key=31337",
        'tls={ cert = "31337" }',
        'access={ allow = [], "ca" = "31337" }',
        'idle={ "waiting_\\u0070age" = "31337" }',
        'idle=[{ waiting_page = "31337" }]',
    ],
)
def test_no_spelling_reaches_the_machine_or_shows_its_value(label):
    said = refusal(label)
    assert "a label cannot set this" in said
    assert "31337" not in said


@pytest.mark.parametrize(
    ("label", "mend"),
    [
        ("host=a", "did you mean wakegate.hosts?"),
        ("idle_seconds=5m", "did you mean wakegate.idle.idle_seconds?"),
        ('idle.ignore=[{ useragent = "a" }]', "did you mean wakegate.idle.ignore.user_agent?"),
        ("hosts=", "empty, as when a ${VARIABLE} is not set"),
        ('paths=""', "empty"),
        ("tls=true", "allowed only acme"),
        ("tls={}", "allowed only acme"),
        ("zzz=1", "unknown label"),
        ("=1", "unknown label"),
        ("idle={ enabled = True }", "not one TOML value"),
        ("ready={ http = \u201c/up\u201d }", "has a curly quote"),
        ('idle={}\ncommand = ["sh"]', "not one TOML value"),
        ("idle=" + "[" * 5000, "not one TOML value"),
        ("idle=" + "[" * 200 + "]" * 200, "no list within a list"),
    ],
    ids=lambda text: text[:40],
)
def test_a_slip_gets_the_mend(label, mend):
    assert mend in refusal(label)


paths = [*ALLOWED, *(key.split(".") for key in NOT_FOR_LABELS), ("cert", "key")]
words = st.sampled_from(sorted({part for path in paths for part in path}))
values = st.recursive(
    st.sampled_from(["", "tcp", "acme", "*", "/", ":81", "5m", "\0", "worker", 1, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)


def inline(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={inline(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(inline, value))}]"
    return tomli_w.dumps({"v": value})[4:-1]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from([f"wakegate.{'.'.join(key)}" for key in ALLOWED]),
        values.map(inline) | st.text("[]{}\"',=.:a1 \n", max_size=6),
        max_size=3,
    )
)
def test_any_labels_give_a_plain_container_service_or_problems(labels):
    try:
        service = load_service({"port": 1} | table_of(labels) | {"container": "a"}, Settings())
    except BadSettings as bad:
        assert len(str(bad).splitlines()) == len(bad.problems) > 0
    else:
        assert service.runtime == "container"
        assert not (service.client_ca or service.idle.waiting_page)
        assert service.tls in (None, "acme")
