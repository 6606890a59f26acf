import subprocess
import sys

import pytest
from pydantic import ValidationError

from policyd.fleet.providers import provider_for
from policyd.fleet.providers.interface import Misconfigured
from policyd.settings.fleet import FleetSettings
from tests.policyd.fleet.providers.orders import KEY, SECRET

YELLOWDOG = {"key": KEY, "secret": SECRET, "namespace": "previews"}


def provider(name, **tables):
    return provider_for(FleetSettings.model_validate({"provider": name, **tables}), {})


def refusal(name, **tables):
    with pytest.raises(Misconfigured) as failure:
        provider(name, **tables)
    return str(failure.value)


@pytest.mark.parametrize(
    ("name", "table", "missing"),
    [
        ("yellowdog", {}, ["key", "secret", "namespace"]),
        ("yellowdog", {"secret": SECRET}, ["key", "namespace"]),
        ("ec2", {}, ["region", "launch_template"]),
        ("ec2", {"key": KEY, "region": "eu-west-2"}, ["launch_template", "secret"]),
    ],
)
def test_every_missing_key_is_named_with_its_variable(name, table, missing):
    assert refusal(name, **{name: table}).split("; ") == [
        f"fleet.{name}.{key} (or WAKEGATE_FLEET_{name.upper()}_{key.upper()}) is not set"
        for key in missing
    ]


def test_a_missing_extra_is_named_along_with_the_keys(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    text = refusal("ec2")
    assert "install wakegate[ec2]" in text
    assert "fleet.ec2.region" in text


def test_yellowdog_needs_no_url_or_worker_tag():
    assert provider("yellowdog", yellowdog=YELLOWDOG).describe() == {
        "url": "https://portal.yellowdog.co/api",
        "namespace": "previews",
        "worker_tag": "worker-previews",
        "task_type": "bash",
    }


@pytest.mark.parametrize(
    ("name", "key", "value", "reason"),
    [
        ("yellowdog", "url", "http://example.com/api", "https, or http to loopback"),
        ("yellowdog", "url", "https://login:hunter2@example.com", "no user or query"),
        ("yellowdog", "url", "example.com", "no user or query"),
        ("yellowdog", "url", "https://example.com:99999", "a port up to 65535"),
        ("yellowdog", "secret", "hunter2\n", "no space or line break"),
        ("yellowdog", "namespace", "../other", "starting with a letter"),
        ("yellowdog", "proxy", "socks5://login:hunter2@example.com", "a URL such as"),
        ("ec2", "region", "eu-west-2a", "a region such as"),
        ("ec2", "instance_types", ["m7i.large, m6i.large"], "a type such as"),
        ("ec2", "subnets", "private", "an id such as"),
        ("ec2", "launch_template_version", "latest", "Latest"),
    ],
)
def test_a_wrong_value_is_refused_with_what_is_allowed(name, key, value, reason):
    with pytest.raises(ValidationError, match=reason) as failure:
        provider(name, **{name: {key: value}})
    assert "hunter2" not in str(failure.value)


def test_the_settings_show_no_secret():
    table = {"key": KEY, "secret": SECRET, "proxy": f"http://login:{SECRET}@127.0.0.1:3128"}
    settings = FleetSettings.model_validate({"yellowdog": table, "ec2": table})
    assert SECRET not in f"{settings!r} {settings.as_table()}"


def test_no_library_is_imported_before_it_is_needed():
    program = """
import sys
from policyd.fleet.providers import FleetSettings, provider_for
table = {"region": "eu-west-2", "launch_template": "hosts", "url": "http://127.0.0.1:1"}
provider_for(FleetSettings.model_validate({"provider": "ec2", "ec2": table}), {})
print({"boto3", "httpx", "yellowdog_client"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_plug_in_whose_lag_is_no_number_is_refused(install, monkeypatch):
    install("racks", "tests.policyd.fleet.providers.plugin:Racks")
    monkeypatch.setattr("tests.policyd.fleet.providers.plugin.Racks.lag_seconds", "60")
    assert "lag_seconds" in refusal("racks", plugin={"url": "", "secret": ""})


def test_an_unknown_provider_is_refused_with_those_there_are(install):
    install("racks", "tests.policyd.fleet.providers.plugin:Racks")
    assert "no provider 'rack'; allowed ec2, yellowdog, racks, or install" in refusal("rack")


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("tests.policyd.fleet.providers.plugin:Racks", "fleet.plugin lacks url"),
        ("nowhere:Racks", "(nowhere:Racks) cannot be loaded: ModuleNotFoundError"),
        ("builtins:KeyError", "gave a KeyError, which is no Provider"),
        ("operator:getitem", "raised TypeError when it was made"),
    ],
)
def test_a_plug_in_that_cannot_be_made_is_refused_with_the_cause(install, target, reason):
    install("racks", target)
    text = refusal("racks", plugin={"secret": SECRET})
    assert reason in text
    assert SECRET not in text
