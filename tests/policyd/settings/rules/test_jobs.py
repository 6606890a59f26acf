import pytest

ONE = '{ cron = "@daily", command = ["true"] }'
UPSTREAM = 'upstream = "10.0.0.9:80"'
HOOKS = UPSTREAM + '\nhooks = { start = ["true"], stop = ["true"] }'
SLEEPS = "\nidle = { enabled = true, no_background_work = true }\nstateless = true"


@pytest.mark.parametrize(
    ("keys", "runtime"),
    [
        ('release_command = ["true"]', UPSTREAM),
        ('release_command = ["true"]', 'container = "a"\nport = 80'),
        (f"schedules = {ONE}", UPSTREAM),
        (f"schedules = {ONE}{SLEEPS}", HOOKS),
    ],
)
def test_a_job_needs_a_runtime_that_can_run_it(refusal, keys, runtime):
    assert refusal(keys, runtime).startswith(keys.split()[0] + ": ")


@pytest.mark.parametrize("job", ['release_command = ["true"]', f"schedules = {ONE}"])
def test_a_job_gives_a_unit_a_use_for_an_environment(service, job):
    keys = f'{job}\nenv.A = 1\nuser = "root"\ndirectory = "/"'
    assert service(keys, 'unit = "a@.service"').env == {"A": "1"}


@pytest.mark.parametrize(
    ("key", "keys"),
    [
        ("release_command", 'release_command = ["./absent"]'),
        ("schedules.command", 'schedules = { cron = "@daily", command = ["./absent"] }'),
    ],
)
def test_its_program_is_looked_for_unless_it_is_in_an_image(read, refusal, key, keys):
    assert refusal(keys, check_host=True).startswith(f'{key}: found "./absent"; there is no')
    assert read(f'[services.app]\nimage = "a"\nport = 80\n{keys}', check_host=True).services


def test_schedules_never_go_with_sleep(refusal):
    said = refusal(f"schedules = {ONE}{SLEEPS}")
    assert said.startswith("idle.enabled: found true; its schedules would not run")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('command = ["a"]', "schedules.cron: not set; add its times"),
        ('cron = "@daily"', "schedules.command: not set; add what it runs"),
        ('cron = "@daily", command = "a b"', 'schedules.command: found "a b"; allowed a list'),
        ('cron = "@daily", comand = ["a"]', "schedules.comand: unknown key; did you mean command?"),
        ('crn = "@daily", command = ["a"]', "schedules.crn: unknown key; did you mean cron?"),
        ('cron = "61 * * * *", command = ["a"]', "bad minute; allowed minute, hour"),
        ('cron = "@reboot", command = ["a"]', "wrong number of fields"),
        ('cron = "0 0 30 2 *", command = ["a"]', "bad day-of-month"),
        ('cron = "0 0 */20 * Mon#2", command = ["a"]', "that day never comes"),
        ('cron = "@daily", command = ["a"], zone = "../x"', "allowed a time zone"),
    ],
)
@pytest.mark.parametrize("form", ["{{ {} }}", f"[{{{ONE}}}, {{{{ {{}} }}}}]"], ids=["lone", "list"])
def test_one_mistake_in_a_schedule_is_one_problem(refusal, form, keys, said):
    assert said in refusal(f"schedules = {form.format(keys)}")


def test_schedules_are_few_and_distinct(service, refusal):
    def some(count):
        tables = (f'{{ cron = "@daily", command = ["job{n}"] }}' for n in range(count))
        return f"schedules = [{', '.join(tables)}]"

    assert len(service(some(64)).schedules) == 64
    assert refusal(some(65)).endswith("allowed 64 schedules")
    assert refusal(f"schedules = [{ONE}, {ONE}]").endswith("same times and command; remove one")
