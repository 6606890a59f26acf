from contextlib import closing

import pytest

from policyd.store.database import IN_MEMORY
from policyd.store.journal import Journal


@pytest.fixture
def journal():
    with closing(Journal(IN_MEMORY)) as opened:
        yield opened
