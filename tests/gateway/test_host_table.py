import random
import sys

from gateway.host_table import HostTable


def test_it_answers_as_a_dict_would_through_growth_and_removals():
    chance, table, model = random.Random(1), HostTable(), {}
    hosts = [b"", *(b"%d." % n + b"a" * (n % 70) for n in range(500)), b"a" * 255, b"a" * 256]
    for step in range(10_000):
        host = chance.choice(hosts)
        model[host] = chance.choice([(), (step,)])
        table.put(host, model[host])
        asked = chance.choice(hosts)
        assert table.get(asked) == model.get(asked, ())
    assert {host: table.get(host) for host in model} == model


def test_hosts_that_come_and_go_leave_nothing_behind():
    table, value = HostTable(), (object(),)
    references = sys.getrefcount(value)
    for number in range(10_000):
        table.put(b"%d" % number, value)
        table.put(b"%d" % number, ())
    assert sys.getrefcount(value) == references
    assert table.get(b"9999") == table.get(b"other") == ()
