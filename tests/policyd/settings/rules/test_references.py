import pytest


def graph(**needs):
    lines = (
        f'services.{k} = {{ command = ["sh"], depends_on = {list(v)} }}' for k, v in needs.items()
    )
    return "\n".join(lines)


def test_dependencies_may_be_shared_and_come_later_in_the_file(read):
    assert read(graph(a="bc", b="d", c="d", d="")).services["a"].depends_on == ("b", "c")


@pytest.mark.parametrize("keys", ['depends_on = "postgre"', 'access.allow = "service:postgre"'])
def test_an_unknown_service_gets_the_nearest_name(refusal, keys):
    said = refusal(f'{keys}\n[services.postgres]\ncontainer = "db"\nport = 1')
    assert said.endswith("no such service; did you mean postgres?")


def test_the_file_is_told_that_it_cannot_name_a_discovered_service(refusal):
    assert "cannot name a discovered" in refusal('depends_on = "db"\n[docker]\ndiscover = true')


@pytest.mark.parametrize(
    ("needs", "cycles"),
    [
        ({"a": "a"}, ["a -> a"]),
        ({"a": "b", "b": "c", "c": "aa", "d": "a"}, ["c -> a -> b -> c"]),
        ({"a": "b", "b": "a", "c": "d", "d": "c"}, ["b -> a -> b", "d -> c -> d"]),
    ],
)
def test_each_cycle_is_named_once(problems, needs, cycles):
    for problem, cycle in zip(problems(graph(**needs)), cycles, strict=True):
        assert problem.key == f"services.{cycle[0]}.depends_on"
        assert f"; {cycle} is a cycle" in problem.message


def test_only_a_service_with_addresses_of_its_own_can_be_admitted(service, refusal):
    keys = 'access.allow = ["10.0.0.1", "service:web"]\n[services.web]\nport = 81\n'
    assert service(keys + 'image = "web"').access.services == ("web",)
    assert "no address of their own" in refusal(keys + 'unit = "web.service"')
    assert refusal(keys + 'image = "Web"').startswith("services.web.image: ")
