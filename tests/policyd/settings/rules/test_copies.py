import pytest

SAFE = "stateless = true\nscaling.singleton_schedules = true\n"
AUTOMATED = "scaling.enabled = true\nscaling.horizontal = true\nscaling.max_copies = 3\n"
SLEEPS = "idle.enabled = true\nidle.no_background_work = true\n"
SEVERAL = {"copies": "copies = 2\n", "scaling.max_copies": AUTOMATED}
HOOKS = 'upstream = "10.0.0.9:80"\nhooks = { start = ["true"], stop = ["true"] }'


@pytest.mark.parametrize("several", SEVERAL.values())
@pytest.mark.parametrize(
    ("kind", "more"), [("web", []), ("worker", ["concurrent_workers", "acknowledged_jobs"])]
)
def test_several_copies_need_each_confirmation(service, refusal, several, kind, more):
    keys = ["stateless", *(f"scaling.{key}" for key in ["singleton_schedules", *more])]

    def confirmed(but=None):
        return f'{several}kind = "{kind}"\n' + "".join(f"{k} = true\n" for k in keys if k != but)

    assert service(confirmed()).overlaps
    for key in keys:
        said = refusal(confirmed(but=key))
        assert said.startswith(f"{key}: not set; with more") and said.endswith("set it to true")


@pytest.mark.parametrize("key", SEVERAL)
@pytest.mark.parametrize(
    ("runtime", "why"),
    [
        ('container = "a"\nport = 80', "its container is one copy"),
        ('unit = "a.service"\nport = 81', "its unit is one copy"),
        ('command = ["sh"]\nport = 81', "fixed port"),
        ('image = "a"\nport = 80\nnetwork = "host"', "fixed port"),
        ('image = "a"\nport = 80\nvolumes = "a:/a"', "share a volume"),
        ('command = ["sh"]\nkind = "database"', "a database"),
        ('command = ["sh"]\nidle.stateful = true', "idle.stateful is for one copy"),
    ],
)
def test_what_can_have_only_one_copy_is_asked_for_no_confirmation(refusal, key, runtime, why):
    said = refusal(SEVERAL[key] + 'plan = "free"', runtime)
    assert said.startswith(f"{key}: ") and "allowed 1, since" in said and why in said


@pytest.mark.parametrize("runtime", [HOOKS, 'upstream = "10.0.0.9:80"'])
def test_what_runs_elsewhere_gets_no_more_copies(refusal, runtime):
    assert refusal("copies = 2", runtime).startswith("copies: found 2")


@pytest.mark.parametrize("runtime", ['unit = "a@.service"', 'image = "a"\nport = 80'])
def test_a_template_and_an_image_may_have_several(service, runtime):
    assert service(SAFE + "copies = 3", runtime).copy_count == 3


@pytest.mark.parametrize("several", SEVERAL.values())
def test_a_scaled_service_sleeps_only_if_it_says_so(service, refusal, several):
    assert refusal(SAFE + SLEEPS + several).startswith("idle.with_scaling: not set; sleep needs")
    keys = SAFE + SLEEPS + several + "idle.with_scaling = true"
    assert service(keys).sleeps
    assert refusal(keys.replace("stateless = true", "")).startswith("stateless: ")


@pytest.mark.parametrize(
    ("plan", "cap"), {"free": 1, "ignite": 2, "pro": 4, "enterprise": 8}.items()
)
def test_a_plan_caps_copies(service, refusal, plan, cap):
    keys = f'{SAFE}plan = "{plan}"\n'
    assert service(f"{keys}copies = {cap}").copies == cap
    said = refusal(f"{keys}copies = {cap + 1}")
    assert said.startswith(f"copies: found {cap + 1}; allowed at most {cap} on the plan {plan}")


def test_an_unknown_plan_gets_the_nearest_or_all(refusal):
    assert refusal('plan = "Ignit"').endswith("no such plan; did you mean ignite?")
    assert refusal('plan = "x"\n[plans.mine]').endswith("pro, enterprise, mine")


PRO = "\n[plans.pro]\nmemory_mb = 512"
GROWS = "memory_mb = 64\nscaling.vertical = true\nscaling.max_memory_mb = 513\n"


def test_a_plans_table_changes_only_what_it_gives(service):
    assert service(f'{SAFE}plan = "pro"\ncopies = 4\nmemory_mb = 512{PRO}').copies == 4


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("", "memory_mb: not set; each copy needs a limit on the plan pro; set it to at most 512"),
        ("memory_mb = 513", "memory_mb: found 513; allowed at most 512"),
        ('memory_mb = "1"', 'memory_mb: found "1"; allowed a whole number'),
        (GROWS + "scaling.enabled = true", "scaling.max_memory_mb: found 513; allowed at most 512"),
        (AUTOMATED.replace("3", "5") + "memory_mb = 1", "scaling.max_copies: found 5; allowed at"),
    ],
)
def test_a_plan_caps_limits_and_automation(refusal, keys, said):
    assert refusal(f'{SAFE}plan = "pro"\n{keys}{PRO}').startswith(said)


def test_a_plan_caps_neither_mere_intent_nor_what_cannot_be_limited(service):
    assert service(f'plan = "pro"\n{GROWS}{PRO}').plan == "pro"
    assert service(f'plan = "pro"{PRO}', HOOKS).memory_mb is None


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("[plans.big]\ncopis = 9", "plans.big.copis: unknown key; did you mean copies?"),
        ("[plans.big]\ncopies = 0", "plans.big.copies: found 0"),
        ("[plans]\nbig = 9", "plans.big: found 9; allowed a table with the keys copies, memory_mb"),
        ("[plan.big]\ncopies = 9", "plan: unknown key; did you mean plans?"),
    ],
)
def test_a_mistake_in_a_plan_is_not_blamed_on_its_services(refusal, table, said):
    assert refusal(f'{SAFE}plan = "big"\ncopies = 9\n{table}').startswith(said)
