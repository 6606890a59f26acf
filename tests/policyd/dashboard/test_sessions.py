from types import SimpleNamespace

import pytest

from policyd.dashboard.sessions import LIFE_SECONDS, MAX_OF_A_KIND, Kind, Sessions
from policyd.tokens import Role, Tokens


@pytest.fixture
def clock():
    return SimpleNamespace(now=1000)


@pytest.fixture
def tokens(journal, clock):
    return Tokens(journal, lambda: clock.now)


@pytest.fixture
def sessions(journal, tokens):
    return Sessions(journal, tokens)


@pytest.mark.parametrize("kind", Kind)
def test_each_kind_holds_for_its_time_and_is_then_cleared_away(sessions, clock, journal, kind):
    ticket, secret = sessions.issue(kind, "", 8000)
    clock.now += LIFE_SECONDS[kind] - 1
    assert (sessions.with_secret(secret), sessions.ports()) == (ticket, {8000})
    clock.now += 1
    assert (sessions.with_secret(secret), sessions.ports()) == (None, set())
    sessions.issue(kind, "", None)
    assert journal.run("SELECT port FROM sessions") == [(None,)]


def test_a_code_hands_on_its_token_and_is_used_up(sessions, tokens):
    token, secret = tokens.make("member", Role.MEMBER, "app", None)
    _, code = sessions.issue(Kind.CODE, secret, None)
    _, session = sessions.issue(Kind.SESSION, code, None)
    assert (sessions.with_secret(code), sessions.with_secret(session).token) == (None, token)
    tokens.revoke(token)
    assert sessions.with_secret(session) is None


def test_a_secret_that_has_just_lapsed_begins_nothing(sessions, clock):
    _, code = sessions.issue(Kind.CODE, "", None)
    clock.now += LIFE_SECONDS[Kind.CODE]
    assert sessions.issue(Kind.SESSION, code, None) is None


def test_a_session_expires_no_later_than_its_token(sessions, tokens):
    _, secret = tokens.make("member", Role.MEMBER, "app", expires_at=1060)
    assert sessions.issue(Kind.SESSION, secret, None)[0].expires_at == 1060


def test_the_oldest_makes_room_but_only_for_its_own_kind_and_token(sessions, tokens):
    _, secret = tokens.make("member", Role.MEMBER, "app", None)
    spared = [sessions.issue(Kind.SESSION, "", None), sessions.issue(Kind.CODE, secret, None)]
    oldest, *rest = (sessions.issue(Kind.SESSION, secret, None) for _ in range(MAX_OF_A_KIND + 1))
    assert sessions.with_secret(oldest[1]) is None
    assert all(sessions.with_secret(secret) for _, secret in spared + rest)


def test_those_of_revoked_tokens_do_not_pile_up(sessions, tokens, journal):
    _, operators = sessions.issue(Kind.SESSION, "", None)
    for _ in range(3):
        token, secret = tokens.make("member", Role.MEMBER, "app", None)
        sessions.issue(Kind.SESSION, secret, None)
        tokens.revoke(token)
    sessions.issue(Kind.CODE, "", None)
    assert journal.run("SELECT count(*) FROM sessions") == [(2,)]
    assert sessions.with_secret(operators)
