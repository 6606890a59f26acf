import pytest

FILES = 'cert = "a.pem"\nkey = "a.key"\nca = "ca.pem"'


def test_remote_gateways_are_off_unless_there_is_an_address(read):
    assert not read("[services]").control.listen
    assert not read(f"[control]\nlisten = []\n{FILES}").control.listen
    assert read(f'[control]\nlisten = ":7443"\n{FILES}').control.lease == 20


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            'listen = ":7443"\ncert = "a"\nkey = "b"',
            "control.ca: not set; add the path of the auth",
        ),
        (FILES, "control.listen: not set; add where gateways join"),
        (f'lisen = ":7443"\n{FILES}', "did you mean listen?"),
        (f"listen = 7443\n{FILES}", "a port alone is no address"),
        (f'listen = ":7443"\nlease = 0\n{FILES}', "allowed 1 to 3600 seconds"),
        (f'listen = ":8080"\n{FILES}', "gateway.http already takes"),
    ],
)
def test_one_mistake_in_control_is_one_problem(refusal, keys, said):
    assert said in refusal(f"[control]\n{keys}")


def test_a_check_reads_the_files(problems):
    found = problems(f'[control]\nlisten = ":7443"\n{FILES}', check_host=True)
    assert [problem.key for problem in found] == ["control.cert", "control.ca"]
    assert all("No such file" in problem.message for problem in found)
