"""The alerts, the Grafana dashboard and the manual, against promtool and the real daemons."""

import json
import re
import socket
from collections import defaultdict
from pathlib import Path

import trustme
import yaml

from tests.support.ports import free_port
from tests.support.prometheus import Target, promtool, samples

ROOT = Path(__file__).parents[2]
ALERTS, CASES = ROOT / "config/alerts.yml", Path(__file__).with_name("alert_cases.yml")
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
GRAFANA = json.loads((ROOT / "config/grafana.json").read_text())
QUERIES = [target for panel in GRAFANA["panels"] for target in panel.get("targets", ())]
MANUAL = (ROOT / "docs/metrics.md").read_text()
OF_PROMETHEUS = {"job", "instance"}


def test_each_alert_fires_and_stays_quiet_as_its_case_says():
    promtool("check", "rules", "--lint-fatal", ALERTS)
    promtool("test", "rules", CASES)
    cases = yaml.safe_load(CASES.read_text())["tests"]
    tested = [check["alertname"] for case in cases for check in case["alert_rule_test"]]
    assert tested == [rule["alert"] for rule in RULES]


def test_every_query_of_the_dashboard_is_promql_and_asks_the_chosen_source(tmp_path):
    rules = [
        {"record": f"query_{number}", "expr": re.sub(r"\$__(range|rate_interval)", "5m", q["expr"])}
        for number, q in enumerate(QUERIES)
    ]
    (file := tmp_path / "rules.yml").write_text(
        yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]})
    )
    promtool("check", "rules", file)
    sources = {panel["datasource"]["uid"] for panel in GRAFANA["panels"] if "targets" in panel}
    assert sources == {"${datasource}"}
    assert [each["name"] for each in GRAFANA["templating"]["list"]] == ["datasource", "service"]


def test_the_daemons_serve_what_the_alerts_the_dashboard_and_the_manual_name(wakegate):
    texts = scrape_everything(wakegate)
    served = defaultdict(lambda: defaultdict(set))
    for text in texts:
        promtool("check", "metrics", text=text)
        for sample in samples(text):
            labels = served[sample.name]
            for label, value in sample.labels.items():
                labels[label].add(value)
    served["up"] = {}
    served = dict(served)

    for rule in RULES:
        check(rule["expr"], re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"]), served)
    for query in QUERIES:
        check(query["expr"], re.findall(r"{{(\w+)}}", query["legendFormat"]), served)
    variable = GRAFANA["templating"]["list"][1]["query"]
    name, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
    assert served[name][label] == {"app"}

    rows = re.findall(r"^\| `(wakegate_\w+)` \|(.*?)\|", MANUAL, re.MULTILINE)
    assert {name: set(re.findall(r"\w+", labels)) for name, labels in rows} == {
        re.sub(r"_(bucket|sum|count)$", "", name): labels.keys() - {"le"}
        for name, labels in served.items()
        if name != "up"
    }


def check(expression, shown, served):
    selectors = re.findall(r"\b(wakegate_\w+|up\b)(?:{(.*?)})?", expression)
    assert selectors, expression
    known = OF_PROMETHEUS | {label for name, _ in selectors for label in served[name]}
    grouped = re.findall(r"\b(?:by|on|ignoring|without) \((\w+)\)", expression)
    assert {*shown, *grouped} <= known, expression
    for name, matchers in selectors:
        for label, wanted in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            assert label in served[name].keys() | OF_PROMETHEUS, expression
            if label not in {"service", *OF_PROMETHEUS}:
                assert set(wanted.split("|")) <= served[name][label], expression


def scrape_everything(wakegate):
    """With a certificate, a wake, and a fleet whose provider refuses every connection."""
    pem = wakegate.folder / "app.pem"
    trustme.CA().issue_cert("app.test").private_key_and_cert_chain_pem.write_to_path(pem)
    app = wakegate.add(tls={"cert": str(pem), "key": str(pem)}, redirect=False)
    policyd, gateway = Target(wakegate, "api"), Target(wakegate, "gateway")
    wakegate.config["gateway"]["https"] = f"127.0.0.1:{free_port()}"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        wakegate.config["api"]["listen"] = f"127.0.0.1:{free_port()}"
        wakegate.config["fleet"] = {
            "provider": "yellowdog",
            "max": 3,
            "launch": ["true"],
            "yellowdog": {"key": "k", "secret": "s", "namespace": "tests", "url": url},
        }
        wakegate.run()
        app.request().json()
        policyd.until({"service_wake_seconds_count app": 1, "fleet_max_hosts": 3})
        return policyd.get().text, gateway.get().text
