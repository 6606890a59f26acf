from contextlib import closing
from types import SimpleNamespace

import pytest

from policyd.lifecycle.verbs import Refused
from policyd.store.database import IN_MEMORY
from policyd.store.journal import Journal
from policyd.tokens import MAX_TOKENS, Role, Tokens


@pytest.fixture
def clock():
    return SimpleNamespace(now=1000)


@pytest.fixture
def tokens(clock):
    with closing(Journal(IN_MEMORY)) as journal:
        yield Tokens(journal, lambda: clock.now)


def test_a_token_is_found_by_its_secret_until_it_expires(tokens, clock):
    token, secret = tokens.make("ci", Role.ADMIN, "app", expires_at=1060)
    clock.now = 1059
    assert (tokens.with_secret(secret), tokens.with_secret(secret[:-1])) == (token, None)
    clock.now = 1060
    assert (tokens.with_secret(secret), tokens.all()) == (None, [])


@pytest.mark.parametrize(("role", "project"), [(Role.MEMBER, "app"), (Role.OPERATOR, None)])
def test_each_project_has_its_own_bound_in_which_expired_tokens_do_not_count(
    tokens, clock, role, project
):
    for _ in range(MAX_TOKENS):
        tokens.make("x", role, project, expires_at=1001)
    with pytest.raises(Refused, match="revoke one"):
        tokens.make("x", role, project, None)
    other, _ = tokens.make("x", Role.MEMBER, "other", None)
    clock.now = 1001
    fresh, _ = tokens.make("x", role, project, None)
    assert tokens.all() == [other, fresh]
