import pytest


def policy(keys, own="", enabled="true"):
    confirmed = f"enabled = {enabled}, singleton_schedules = true"
    return f"stateless = true\n{own}\nscaling = {{ {confirmed}{keys and ', '}{keys} }}"


OUT = "horizontal = true, max_copies = 4"
UP = "vertical = true, max_memory_mb = 512"
MISTAKES = [
    ("", "", "scaling.enabled: found true; it would be allowed nothing"),
    ("horizontal = true", "", "scaling.max_copies: not set"),
    (f"{OUT}, min_copies = 5", "", "scaling.min_copies: found 5; allowed at most max_copies"),
    (f"{OUT}, min_copies = 2", "", "copies: not set; allowed min_copies to max_copies, so 2 to 4"),
    (OUT, "copies = 5", "copies: found 5; allowed min_copies to max_copies, so 1 to 4"),
    (f"{OUT}, remove_copy_percent = 70", "", "scaling.remove_copy_percent: found 70; allowed less"),
    (f"{OUT}, safe_cpu_percent = 71", "", "scaling.safe_cpu_percent: found 71; allowed less"),
    (f"{OUT}, add_copies_percent = 30", "", "scaling.add_copies_percent: found 30; allowed more"),
    ("vertical = true", "memory_mb = 64", "scaling.max_memory_mb: not set; vertical needs a bound"),
    (UP, "", "memory_mb: not set; it is what grows to max_memory_mb"),
    (UP, "memory_mb = 513", "scaling.max_memory_mb: found 512; allowed no less than memory_mb"),
    (f"{UP}, max_cpu_millicores = 500", "memory_mb = 64", "cpu_millicores: not set"),
    (f"{UP}, target_concurrency = 5", "memory_mb = 64", "scaling.target_concurrency: found 5; it"),
    (f"{OUT}, target_concurrency = 5", "", "scaling.target_concurrency: found 5; no request comes"),
]


@pytest.mark.parametrize(("keys", "own", "said"), MISTAKES)
def test_a_policy_is_judged_only_while_it_is_on(service, refusal, keys, own, said):
    assert refusal(policy(keys, own)).startswith(said)
    assert not service(policy(keys, own, enabled="false")).scaling.enabled


@pytest.mark.parametrize(
    ("keys", "own"),
    [
        (f"{OUT}, min_copies = 4", "copies = 4"),
        (f"{OUT}, target_concurrency = 5", 'hosts = "a"'),
        (UP, 'memory_mb = 512\nkind = "database"'),
        ("vertical = true, max_cpu_millicores = 500", "cpu_millicores = 100"),
    ],
)
def test_a_policy_may_stand_at_its_bounds(service, keys, own):
    assert service(policy(keys, own)).scaling.enabled


@pytest.mark.parametrize("hooks", ["", 'hooks = { start = ["true"], stop = ["true"] }'])
def test_what_runs_elsewhere_cannot_be_automated(refusal, hooks):
    said = refusal(policy(OUT, hooks), 'upstream = "10.0.0.9:80"')
    assert said.startswith("scaling.enabled: ") and "nothing can be observed" in said


def test_a_direct_route_has_no_requests_to_count(refusal):
    own = 'protocol = "tcp"\nlisten = ":81"\ndirect = true'
    said = refusal(policy(f"{OUT}, target_concurrency = 5", own), 'image = "a"\nport = 80')
    assert said.startswith("direct: found true; target_concurrency needs the gateway")


@pytest.mark.parametrize(
    ("keys", "own", "said"),
    [
        ("horizontl = true, max_copies = 4", "", "did you mean horizontal?"),
        ("horizontal = true, maxCopies = 4", "", "did you mean max_copies?"),
        (
            "horizontal = true",
            "max_copies = 4",
            "did you mean max_copies in [services.app.scaling]",
        ),
        (f"{OUT}, min_copies = 2, copies = 2", "", "did you mean copies in [services.app]?"),
        ("horizontal = true, max_copies = 0", "", "allowed a whole number"),
        (UP, "memory = 64", "did you mean memory_mb?"),
    ],
)
def test_a_slip_is_one_problem(refusal, keys, own, said):
    assert said in refusal(policy(keys, own))
