import os

import pytest
import trustme

from policyd.certificates.pem import parse_certificate
from policyd.certificates.renewal import Pause, Subject
from policyd.certificates.vault import Vault

USED, RECENT, OLD = (Subject("https://one", (name,)) for name in "abc")


@pytest.fixture
def certificate():
    both = trustme.CA().issue_cert("a").private_key_and_cert_chain_pem.bytes()
    return parse_certificate(both, both, "", "")


def test_each_directory_has_its_own_account_and_certificates(tmp_path, certificate):
    key = Vault(tmp_path).account_key("https://one")
    Vault(tmp_path).keep_issued(USED, certificate, Pause(1, 2, "no"))
    vault = Vault(tmp_path)
    assert vault.account_key("https://one") == key != vault.account_key("https://two")
    assert vault.issued(USED) == (certificate, Pause(1, 2, "no"))
    assert vault.issued(USED._replace(directory="https://two")) == (None, Pause())


def test_a_damaged_account_key_is_set_aside_for_a_new_one(tmp_path, caplog):
    vault = Vault(tmp_path)
    old = vault.account_key("https://one")
    next(tmp_path.iterdir()).write_text(old[:90])
    new = vault.account_key("https://one")
    assert new == vault.account_key("https://one") and len(new) == len(old) and new != old
    assert "is damaged" in caplog.text and next(tmp_path.glob("*.damaged")).read_text() == old[:90]


def test_keys_that_are_of_no_more_use_are_deleted(tmp_path, certificate):
    vault = Vault(tmp_path)
    for subject in (USED, OLD):
        vault.keep_issued(subject, certificate, Pause())
        vault.keep_served(*subject.names, certificate)
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    vault.keep_issued(RECENT, certificate, Pause())
    vault.prune(["a"], [USED])
    assert [bool(vault.issued(subject)[0]) for subject in (USED, RECENT, OLD)] == [
        True,
        True,
        False,
    ]
    assert (vault.last_served("a"), vault.last_served("c")) == (certificate, None)


def test_a_folder_that_cannot_be_written_is_only_logged(tmp_path, certificate, caplog):
    (tmp_path / "file").touch()
    Vault(tmp_path / "file").keep_served("a", certificate)
    assert "cannot write" in caplog.text
