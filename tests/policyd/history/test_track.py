from policyd.history.track import DAY, MAX_SPANS, Track, without


def test_spans_and_gaps_are_cut_to_the_time_asked_for():
    track = Track(0, [10, 20, 30, 40, 50])
    assert track.spans(15, 60) == [(15, 20), (30, 40), (50, 60)]
    assert track.gaps(0, 35) == [(0, 10), (20, 30)]


def test_a_clock_that_is_set_back_leaves_the_edges_in_order():
    track = Track(0, [10, 20, 30])
    track.turn(False, 15)
    track.turn(True, 16)
    assert track.edges == [10, 15, 16]


def test_the_shortest_gaps_are_closed_but_never_the_latest():
    track = Track(0, [0, 10, 19, 20, 22, 30, 31])
    track.coarsen(3)
    assert track.edges == [0, 10, 19, 30, 31]


def test_yesterday_is_forgotten_before_today_is_made_coarse():
    today = [2 * DAY + second for second in range(2 * MAX_SPANS)]
    track = Track(0, [10, 20, *today])
    track.forget(today[-1])
    assert track == Track(20, today)


def test_holes_are_cut_out_of_spans():
    holes = [(0, 2), (4, 5), (8, 25), (27, 28)]
    assert without([(1, 10), (12, 14), (20, 30)], holes) == [(2, 4), (5, 8), (25, 27), (28, 30)]
