import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

from policyd.settings import (
    AccessSettings,
    AcmeSettings,
    Busy,
    DockerSettings,
    GatewaySettings,
    Hooks,
    Idle,
    Ignore,
    Limits,
    Ready,
    ServiceSettings,
    load,
)
from policyd.settings.api import ApiSettings
from policyd.settings.control import ControlSettings
from policyd.settings.fleet import FleetSettings
from policyd.settings.metering import MeteringSettings
from policyd.settings.previews import PreviewSettings
from policyd.settings.providers import Ec2Settings, YellowDogSettings
from policyd.settings.scaling import CapacitySettings, Plan, Scaling
from policyd.settings.schedules import Schedule
from policyd.settings.schema import json_schema

ROOT = Path(__file__).parents[3]
REFERENCE = ROOT / "config/reference.toml"
SCHEMA = json.loads((ROOT / "config/schema.json").read_text())
PAGES = {path.name: path.read_text() for path in sorted(ROOT.glob("docs/**/*.md"))}
DESCRIBED_IN = {
    **dict.fromkeys((GatewaySettings, Limits, ServiceSettings, Ready, Idle), "configuration.md"),
    **dict.fromkeys((Ignore, Busy), "sleep.md"),
    **dict.fromkeys((CapacitySettings, Plan), "capacity.md"),
    **dict.fromkeys((YellowDogSettings, Ec2Settings), "providers.md"),
    AccessSettings: "access.md",
    AcmeSettings: "tls.md",
    ApiSettings: "api.md configuration.md",
    ControlSettings: "remote-gateways.md",
    DockerSettings: "containers.md discovery.md",
    FleetSettings: "fleet.md",
    Hooks: "hooks.md",
    MeteringSettings: "usage.md",
    PreviewSettings: "previews.md",
    Scaling: "automation.md scaling.md",
    Schedule: "schedules.md",
}


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/**/*.toml")), ids=lambda path: path.name)
def test_each_file_loads_and_fits_the_schema(path):
    settings = load(path)
    assert settings.services or settings.docker.discover
    jsonschema.validate(tomllib.loads(path.read_text()), SCHEMA)


@pytest.mark.parametrize(
    "services", [{"a": {"hots": []}}, {"a": {"port": 0}}, {"a": {"idle": 5}}, {"a/b": {}}]
)
def test_the_schema_catches_mistakes(services):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"services": services}, SCHEMA)


def test_the_schema_is_current():
    assert json_schema() == SCHEMA, "run: python -m policyd.settings.schema > config/schema.json"


def test_the_reference_names_every_key():
    document = tomllib.loads(REFERENCE.read_text())
    services = document["services"].values()
    idles = [service.get("idle", {}) for service in services]
    written = {
        GatewaySettings: [document["gateway"]],
        Limits: [document["limits"]],
        AcmeSettings: [document["acme"]],
        AccessSettings: [service.get("access", {}) for service in services],
        ServiceSettings: services,
        Ready: [service.get("ready", {}) for service in services],
        Hooks: [service.get("hooks", {}) for service in services],
        DockerSettings: [document["docker"]],
        ApiSettings: [document["api"]],
        CapacitySettings: [document["capacity"]],
        Plan: document["plans"].values(),
        Scaling: [service.get("scaling", {}) for service in services],
        Schedule: [each for service in services for each in service.get("schedules", [])],
        MeteringSettings: [document["metering"]],
        PreviewSettings: [service.get("previews", {}) for service in services],
        ControlSettings: [document["control"]],
        FleetSettings: [document["fleet"]],
        YellowDogSettings: [document["fleet"]["yellowdog"]],
        Ec2Settings: [document["fleet"]["ec2"]],
        Idle: idles,
        Busy: [idle.get("busy", {}) for idle in idles],
        Ignore: [rule for idle in idles for rule in idle.get("ignore", [])],
    }
    for model in DESCRIBED_IN:
        assert {key for table in written[model] for key in table} == set(model.model_fields)


def test_the_reference_gives_the_defaults_where_it_says_so(tmp_path):
    text = REFERENCE.read_text().partition("# From here on")[0]
    path = tmp_path / "defaults.toml"
    path.write_text(re.sub(r"(?m)^(?!command).*# Example.*$", "", text))
    settings = load(path)
    blog = settings.services["blog"]
    assert (settings.gateway, settings.limits) == (GatewaySettings(), Limits())
    assert dict(blog) == dict(ServiceSettings(command=blog.command, directory=tmp_path))


def test_the_reference_and_the_manual_give_the_default_figures_of_automation():
    text = REFERENCE.read_text().partition("# The rest of this table")[2].partition("\n\n")[0]
    figures = tomllib.loads(f"#{text}")
    assert figures and figures == Scaling().model_dump(include=set(figures))
    page = " ".join(PAGES["automation.md"].split())
    assert all(f"`{key}` ({value})" in page for key, value in figures.items())


@pytest.mark.parametrize("model", DESCRIBED_IN)
def test_the_manual_names_every_key(model):
    text = "".join(PAGES[page] for page in DESCRIBED_IN[model].split())
    spans = re.findall(r"`(.*?)`", re.sub(r"(?s)```.*?```", "", text))
    assert set(model.model_fields) <= set(re.findall(r"\w+", " ".join(spans)))


@pytest.mark.parametrize("page", PAGES)
def test_each_service_in_the_manual_loads(read, page):
    for example in re.findall(r"(?s)```toml\n(.*?)```", PAGES[page]):
        if "[services." in example:
            assert read(example).services
