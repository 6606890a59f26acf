import pytest


@pytest.fixture
def steady(wakegate):
    """A service that never sleeps, and that no fault may disturb."""
    return wakegate.add("steady", idle=False)
