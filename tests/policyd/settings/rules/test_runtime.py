import pytest

UNIT = 'unit = "blog.service"\nport = 81'
CONTAINER = 'container = "blog"\nport = 80'
IMAGE = 'image = "blog:3"\nport = 80'
HOOKS = 'upstream = "10.0.0.5:80"\nhooks = { start = ["true"], stop = ["true"] }'
SWARM = 'swarm_service = "blog"\nport = 80'
COMMAND = 'command = ["sh"]'


@pytest.mark.parametrize(
    ("keys", "runtime"),
    [
        (UNIT, "unit"),
        ('unit = "blog@.service"', "unit"),
        ('unit = "blog.service"\nkind = "worker"', "unit"),
        (CONTAINER, "container"),
        ('container = "blog"\nkind = "worker"', "container"),
        (IMAGE, "image"),
        (f"{IMAGE}\n{COMMAND}", "image"),
        (HOOKS, "hooks"),
        (SWARM, "swarm_service"),
        (
            f"{SWARM}\ncopies = 2\nstateless = true\nscaling.singleton_schedules = true",
            "swarm_service",
        ),
        (f"{COMMAND}\nupstream = []", "command"),
    ],
)
def test_each_runtime_loads(service, keys, runtime):
    assert service("", keys).runtime == runtime


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        (f"{UNIT}\n{COMMAND}", 'unit: found "blog.service"; allowed either command or unit'),
        (f'{IMAGE}\ncontainer = "a"\nvolumes = "a:/a"', 'container: found "a"; allowed either'),
        (f"{HOOKS}\n{COMMAND}", "hooks: found a table; allowed either command or hooks"),
        ('unit = "blog.service"', "port: not set; add the port"),
        ('unit = "blog@one.service"', "port: not set; add the port"),
        ('container = "blog"', "port: not set; add the port"),
        ('swarm_service = "blog"', "port: not set; add the port"),
        (f'{SWARM}\nnetwork = "back"', 'network: found "back"; a swarm service keeps its own'),
        (f'{SWARM}\nidle.mode = "freeze"', 'idle.mode: found "freeze"; a swarm cannot freeze'),
        (f"{SWARM}\nscaling.enabled = true", "scaling.enabled: found true; with swarm_service"),
        (f"{SWARM}\nidle.busy.cpu_millicores = 50", "idle.busy.cpu_millicores: found 50; the CPU"),
        (
            f'{SWARM}\nprotocol = "tcp"\nlisten = ":81"\ndirect = true',
            "direct: found true; a swarm",
        ),
        ('image = "blog"', "port: not set; add the port"),
        ('upstream = "a:80"\nhooks.start = ["true"]', "hooks.stop: not set; add the command"),
        ('hooks = { start = ["true"], stop = ["true"] }', "upstream: not set; add the address"),
        (HOOKS.replace('"10.0.0.5:80"', '["a:80", "b:80"]'), "upstream: found"),
        (HOOKS.replace(" }", ", period = 5 }"), "hooks.period: found 5; it is the time between"),
        (f'{HOOKS}\nkind = "worker"', "kind: found"),
        (f'{IMAGE}\nvolumes = ["a:/x", "b:/x/"]', 'volumes: found "b:/x/"; another volume'),
        (f'{IMAGE}\ngpus = ["all", "0"]', "gpus: found"),
    ],
)
def test_what_a_runtime_needs_is_asked_for(refusal, keys, start):
    assert refusal("", keys).startswith(start)


@pytest.mark.parametrize(
    ("key", "keys"),
    [
        ("contaner", 'contaner = "blog"\nport = 80\nnetwork = "a"'),
        ("imge", 'imge = "blog"\ncommand = ["inside"]\nport = 8080\nvolumes = "a:/a"'),
        ("container", 'container = "a b"\nport = 8080\nready.command = ["inside"]'),
        ("unit", 'unit = "a blog@"'),
        ("hoks", HOOKS.replace("hooks", "hoks") + "\nenv.A = 1"),
        ("hooks.stp", HOOKS.replace("stop", "stp")),
        ("hooks.stop", HOOKS.replace('stop = ["true"]', 'stop = [1, "true"]')),
        ("kind", 'container = "blog"\nkind = "Worker"'),
    ],
)
def test_one_mistake_in_a_runtime_is_one_problem(refusal, key, keys):
    assert refusal("", keys, check_host=True).startswith(f"{key}: ")


LIMITS = ["memory_mb = 64", "cpu_millicores = 100"]
OWN = ['stop_signal = "INT"']
ENVIRONMENT = ["env = { A = 1 }", 'user = "root"', 'directory = "/"']
OF_AN_IMAGE = ['volumes = "a:/a"', 'gpus = "all"', 'oci_runtime = "runsc"']
REFUSED = {
    UNIT: [*OWN, *ENVIRONMENT, *OF_AN_IMAGE, "stop_seconds = 1", 'network = "a"'],
    CONTAINER: [*OWN, *ENVIRONMENT, *OF_AN_IMAGE, "stop_seconds = 1", 'unit_manager = "user"'],
    IMAGE: ['directory = "/"', 'unit_manager = "user"'],
    HOOKS: [*OWN, *LIMITS, *OF_AN_IMAGE, "port = 81"],
    SWARM: [*OWN, *LIMITS, *ENVIRONMENT, 'release_command = ["true"]', "resources = { gpu = 1 }"],
    COMMAND: [*OF_AN_IMAGE, 'network = "a"', 'unit_manager = "system"'],
}


@pytest.mark.parametrize("runtime", [UNIT, CONTAINER])
def test_a_unit_and_a_container_may_have_limits(service, runtime):
    assert service("\n".join(LIMITS), runtime).size == (64, 100)


@pytest.mark.parametrize(
    ("runtime", "keys"), [(runtime, keys) for runtime in REFUSED for keys in REFUSED[runtime]]
)
def test_a_key_that_the_runtime_cannot_honour_is_refused(refusal, runtime, keys):
    message = refusal(keys, runtime)
    assert message.startswith(keys.split()[0] + ":")
    assert "remove it" in message


@pytest.mark.parametrize(
    "runtime", [HOOKS, f'{UNIT}\nready.command = ["true"]', f'{UNIT}\nidle.busy.command = ["true"]']
)
def test_the_environment_serves_hooks_and_a_units_probes(service, runtime):
    assert service("\n".join(ENVIRONMENT), runtime).env == {"A": "1"}


def test_a_swarm_service_has_one_owner(problems):
    (problem,) = problems(f"[services.a]\n{SWARM}\n[services.b]\n{SWARM}")
    assert problem.key == "services.b.swarm_service"


def test_user_names_whose_manager_has_the_unit(service):
    assert service('unit_manager = "user"\nuser = "dev"', UNIT).user == "dev"


def test_a_containers_commands_and_user_are_not_looked_up_here(read):
    text = f"""
        [services.a]
        {IMAGE}
        command = ["inside"]
        user = "inside"
        ready.command = ["inside"]
        idle.busy.command = ["inside"]
    """
    assert read(text, check_host=True).services["a"].user == "inside"


@pytest.mark.parametrize(
    ("key", "keys"),
    [
        ("hooks.stop", HOOKS.replace('stop = ["true"]', 'stop = ["nowhere"]')),
        ("hooks.running", HOOKS.replace(" }", ', running = ["nowhere"] }')),
        ("idle.busy.command", f'{UNIT}\nidle.busy.command = ["nowhere"]'),
    ],
)
def test_hooks_and_busy_commands_are_looked_up(refusal, key, keys):
    assert refusal("", keys, check_host=True).startswith(f'{key}: found "nowhere"; no such program')


def test_a_containers_port_is_its_own_but_a_units_is_the_machines(read, refusal):
    text = """
        services.a = { container = "a", port = 8080 }
        services.b = { image = "b", port = 8080 }
    """
    assert len(read(text).services) == 2
    assert "gateway.http already takes" in refusal("", 'unit = "a.service"\nport = 8080')


@pytest.mark.parametrize("runtime", ['unit = "a.service"', 'container = "a"'])
def test_two_services_cannot_share_a_unit_or_container(refusal, runtime):
    said = refusal(f"port = 81\n[services.b]\n{runtime}\nport = 82", runtime)
    assert "services.app already starts and stops it" in said


def test_units_of_one_name_under_two_managers_are_two(read):
    text = """
        services.a = { unit = "x.service", port = 81, unit_manager = "system" }
        services.b = { unit = "x.service", port = 82, unit_manager = "user", user = "dev" }
        services.c = { unit = "x.service", port = 83, unit_manager = "user", user = "ops" }
    """
    assert len(read(text).services) == 3
