import os

import pytest

from gateway.workers.board import Board
from gateway.workers.census import Census
from gateway.workers.figures import Clerk, read
from tests.support.prometheus import values


class Gate:
    def __init__(self, requests, held=0):
        self.figures = lambda: (requests, held, 0, 0, 0, 0)


@pytest.fixture
def board():
    yield (board := Board.create())
    os.close(board.memory)
    os.close(board.bell)


def scrape(board, clerk, gates):
    clerk.note(gates, {}, 0, 1, True, 0)
    notes = [read(board, 0)]
    found = values(Census(notes, notes, notes).text.decode())
    return {key: value for key, value in found.items() if "blog" in key}


def test_previews_share_their_series_and_the_count_outlasts_each_of_them_and_the_worker(board):
    clerk, blog = Clerk(board, 0), {"blog": Gate(7)}
    previews = {f"blog.pr-{number}": Gate(2, held=1) for number in range(1000)}
    found = scrape(board, clerk, blog | previews)
    assert {key.split()[1] for key in found} == {"blog", "blog.*"}
    assert (found["gateway_requests_total blog.*"], found["gateway_held blog.*"]) == (2000, 1000)

    found = scrape(board, clerk, blog | {"blog.pr-0": Gate(1)})
    assert (found["gateway_requests_total blog.*"], found["gateway_held blog.*"]) == (2001, 0)

    successor = Clerk(board, 0)
    found = scrape(board, successor, {"blog": Gate(0), "blog.pr-0": Gate(1)})
    assert found["gateway_requests_total blog.*"] == 2002
    assert found["gateway_requests_total blog"] == 7
    assert {key.split()[1] for key in scrape(board, successor, blog)} == {"blog"}
