"""Schemathesis holds the real daemon to its OpenAPI document."""

import hypothesis
import requests
import schemathesis
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from policyd.tokens import Grant
from tests.e2e.api import bearer, change, make_token, ok, run_policyd, scaling, settle
from tests.support.ports import free_port

EXAMPLES = 10
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# With none of the keys that name a runtime, an address, a file or a certificate, nothing is run.
HARMLESS = st.sampled_from(
    [
        *("hosts", "paths", "port", "protocol", "kind", "stateless", "copies", "plan", "env"),
        *("memory_mb", "resources", "depends_on", "idle", "scaling", "ready", "enabled"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(HARMLESS, inner, max_size=2),
    max_leaves=4,
)
TABLES = st.dictionaries(HARMLESS, VALUES, max_size=2).map({"hosts": "a.test", "port": 80}.__or__)


def tame(wakegate, case, table, action):
    """Aims it at what exists, and takes out what would run something or never end."""
    own = case.operation.path.endswith("{id}")
    aims = {"id": "made" if own else "app", "name": "app", "action": action["id"]}
    case.path_parameters = {k: aims.get(k, v) for k, v in (case.path_parameters or {}).items()}
    if case.path_parameters.get("verb") == "hold":
        case.path_parameters["verb"] = "stop"
    case.query = {k: v for k, v in (case.query or {}).items() if k not in ("follow", "wait")}
    if own and case.method == "PUT":
        case.body = table
    elif isinstance(case.body, dict):
        case.body.pop("image", None)
        if "digest" in case.body:
            case.body["digest"] = action["digest"]
        if "expected_revision" in case.body:
            case.body["expected_revision"] = scaling(wakegate)["revision"]


def test_every_answer_is_as_the_document_says(wakegate):
    address = f"127.0.0.1:{free_port()}"
    wakegate.config["api"] = {"listen": address}
    run_policyd(wakegate)
    ok(wakegate.api.put("projects/app", json={"hosts": "app.test", "port": 80}), 201)
    operator = bearer(make_token(wakegate, "operator"))
    agent = bearer(make_token(wakegate, "agent", grants=list(Grant)))
    schema = schemathesis.openapi.from_dict(ok(wakegate.api.get("http://policyd/openapi.json")))
    schema.validate()

    def pending_action():
        settle(wakegate)
        most = 3 if scaling(wakegate)["policy"]["max_copies"] == 2 else 2
        request = change(wakegate, policy={"max_copies": most})
        asker = bearer(make_token(wakegate, "agent", grants=[Grant.SCALE]))
        return ok(wakegate.api.post("agent/scaling", json=request, headers=asker), 202)["action"]

    def exercise(operation, session):
        headers = agent if "/agent" in operation.path else operator
        action = pending_action() if "{action}" in operation.path else {"id": "", "digest": ""}
        sound, unsound = (operation.as_strategy(mode) for mode in schemathesis.GenerationMode)

        @hypothesis.settings(
            max_examples=EXAMPLES,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(sound | unsound, TABLES)
        def call(case, table):
            tame(wakegate, case, table, action)
            reply = case.call(f"http://{address}", session=session, headers=headers)
            case.validate_response(reply, checks=CHECKS)

        call()

    with requests.Session() as session:
        session.trust_env = False
        for found in schema.exclude(path_regex="/(hold|overview)$").get_all_operations():
            exercise(found.ok(), session)
