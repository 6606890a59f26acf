import pytest

from tests.e2e.dashboard.visitor import Visitor, launched


@pytest.fixture(scope="module")
def browser():
    """Not for longer: while Playwright runs, its event loop is in the way of other tests'."""
    with launched() as browser:
        yield browser


@pytest.fixture
def visitor(wakegate, browser):
    """Any error in the browser's console fails the test, a breach of the pages' policy too."""
    with browser.new_context() as context:
        visitor = Visitor(wakegate, context)
        yield visitor
    assert visitor.errors == []
