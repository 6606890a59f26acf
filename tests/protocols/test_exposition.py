from protocols.exposition import Family
from tests.support.prometheus import samples


def test_a_label_stays_text():
    odd = 'a"} 1\nb\\n{c="é'
    (sample,) = samples(Family("things", "gauge", "Things.").by("name", {odd: 2}))
    assert (sample.labels, sample.value) == ({"name": odd}, 2)
