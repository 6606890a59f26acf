from contextlib import closing

import pytest

from policyd.store.journal import IN_MEMORY, Journal


@pytest.fixture
def journal():
    with closing(Journal(IN_MEMORY)) as opened:
        yield opened
