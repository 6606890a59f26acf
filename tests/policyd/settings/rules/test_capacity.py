import pytest

from policyd.settings import BadSettings
from policyd.settings.amending import check_fit, made
from policyd.settings.capacity import check_fit_among

SAFE = "stateless = true\nscaling.singleton_schedules = true\n"
ROOM = "\n[capacity]\nmemory_mb = 1000\ncpu_millicores = 1000\nresources = { gpu = 2 }"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("resources.gpus = 1" + ROOM, "resources.gpus: found 1; capacity.resources has none; did"),
        ("resources.gpu = 1", "resources.gpu: found 1; capacity.resources has none; add it there"),
        ("resources.memory_mb = 5000" + ROOM, "resources.memory_mb: found 5000; it has its own"),
        (f"resources.{'a' * 64} = 1", f"resources.{'a' * 64}: found 1; allowed a name of up"),
        ("resources.1st = 1", "resources.1st: found 1; allowed a name of up to 63 letters"),
        ("[capacity.resources]\nmemory_mb = 1", "capacity.resources.memory_mb: found 1; it has"),
        ("resources.gpu = 1\n[capacity]\nresources.gpu = 0", "capacity.resources.gpu: found 0"),
        ("resources.gpu = 1\n[capacity]\nresorces.gpu = 1", "capacity.resorces: unknown key; did"),
    ],
)
def test_a_resource_has_a_name_that_the_capacity_counts(refusal, keys, said):
    assert refusal(keys, check_host=True).startswith(said)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("memory_mb = 1073741824", "memory_mb: found 1073741824; no copy could start"),
        ("cpu_millicores = 1001" + ROOM, "cpu_millicores: found 1001; no copy could start"),
        ("resources.gpu = 3\ncopies = 2" + ROOM, "resources.gpu: found 3; no copy could start"),
        (
            "copies = 5\nmemory_mb = 300\nresources.gpu = 1" + ROOM,
            "copies: found 5; allowed at most 2, since each takes 1 and capacity.resources.gpu",
        ),
    ],
)
def test_what_could_never_fit_is_refused_but_does_not_keep_policyd_down(
    service, refusal, keys, said
):
    assert refusal(SAFE + keys, check_host=True).startswith(said)
    assert service(SAFE + keys).demand


def test_copies_may_fill_the_capacity_exactly(read):
    text = f'[services.app]\ncommand = ["sh"]\n{SAFE}copies = 2\nmemory_mb = 500{ROOM}'
    assert read(text, check_host=True).services["app"].copies == 2


def test_one_from_the_api_is_checked_apart_from_its_making(read):
    file = read(ROOM)
    check_fit(made({"port": 80, "memory_mb": 1000}, file), file)
    too_big = made({"port": 80, "memory_mb": 1001}, file)
    with pytest.raises(BadSettings, match=r"^memory_mb: found 1001; no copy could start"):
        check_fit(too_big, file)


def services(**tables):
    sleeps = "stateless = true\nidle = { enabled = true, no_background_work = true }"
    told = (f'[services.{n}]\ncommand = ["sh"]\n{sleeps}\n{keys}\n' for n, keys in tables.items())
    return "".join(told) + ROOM


LARGE, TURNS = "memory_mb = 600", "memory_mb = 600\nreserve = false"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (services(a=LARGE, b=LARGE), r"b.memory_mb: .* other services keep 600; .*reserve = false"),
        (services(a=TURNS, b=LARGE), r"a.memory_mb: found 600; it needs 600 MiB of memory"),
        (
            services(a=TURNS + '\ndepends_on = "b"', b=TURNS),
            r"a.memory_mb: .* it and its dependencies need 1200 MiB",
        ),
    ],
)
def test_what_could_never_fit_beside_the_reservations_is_refused(read, text, said):
    with pytest.raises(BadSettings, match=said) as refusal:
        read(text, check_host=True)
    (problem,) = refusal.value.problems
    with pytest.raises(BadSettings, match=r"^memory_mb: it"):
        check_fit_among(problem.key.split(".")[1], read(text))


def test_those_that_take_turns_may_add_up_to_more_than_there_is(read):
    text = services(a=TURNS, b=LARGE + '\ntier = "preview"', c="memory_mb = 400")
    assert len(read(text, check_host=True).services) == 3
