import os
from datetime import UTC, datetime

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from policyd.certificates.files import Watched
from policyd.certificates.pem import BadPem, parse_certificate, read_authorities, read_certificate

AUTHORITY = trustme.CA()
PKCS8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8


def pair(*names, **options):
    leaf = AUTHORITY.issue_cert(*names or ["app.test"], **options)
    return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()


def encrypted(key):
    secret = serialization.load_pem_private_key(key, None)
    return secret.private_bytes(*PKCS8, serialization.BestAvailableEncryption(b"word"))


def weak_pair():
    key, name = rsa.generate_private_key(65537, 1024), x509.Name.from_rfc4514_string("CN=a")
    span = datetime(2020, 1, 1), datetime(2040, 1, 1)
    cert = x509.CertificateBuilder(name, name, key.public_key(), 1, *span).sign(
        key, hashes.SHA256()
    )
    return cert.public_bytes(PKCS8[0]), key.private_bytes(*PKCS8, serialization.NoEncryption())


CERT, KEY = pair()
BAD = {
    "C holds no valid PEM certificate": (KEY, KEY),
    "C ends in the middle of a certificate": (CERT + CERT[:200], KEY),
    "K holds no valid PEM private key": (CERT, KEY[:100]),
    "K is encrypted; remove its passphrase with openssl pkey": (CERT, encrypted(KEY)),
    "K is not the key of the first certificate in C": (CERT, pair()[1]),
    "OpenSSL refuses C: ee key too small": weak_pair(),
}


@pytest.mark.parametrize("reason", BAD)
def test_what_is_wrong_is_named_and_nothing_is_quoted(reason):
    with pytest.raises(BadPem) as caught:
        parse_certificate(*BAD[reason], "C", "K")
    assert str(caught.value) == reason


def test_a_file_that_only_looks_right_in_an_editor_is_told_why(tmp_path):
    (file := tmp_path / "ca.pem").write_text(CERT.decode(), encoding="utf-16")
    with pytest.raises(BadPem, match="perhaps UTF-16"):
        read_authorities(file)


def test_one_file_may_hold_both_and_no_key_leaks_into_what_is_public(tmp_path):
    (file := tmp_path / "both.pem").write_bytes("é\n".encode() + KEY + CERT)
    certificate = read_certificate(file, file)
    assert certificate.key.chain == read_authorities(file) == CERT.decode()
    assert "PRIVATE" not in repr(certificate)


def test_a_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BadPem, match="not a regular file"):
        read_authorities(tmp_path / "pipe")


def test_a_wildcard_covers_one_label_and_an_address_itself():
    certificate = parse_certificate(*pair("*.a.test", "::1"), "", "")
    assert not certificate.flaws(["b.a.test", "*.a.test", "[::1]", "*"])
    assert certificate.flaws(["a.test", "c.b.a.test", "*.b.a.test"]) == [
        "its certificate does not cover a.test, c.b.a.test, *.b.a.test"
    ]


def test_a_certificate_from_the_future_is_flawed():
    early = parse_certificate(*pair(not_before=datetime(2999, 1, 1, tzinfo=UTC)), "", "")
    assert early.flaws([]) == ["its certificate is not valid before 2999-01-01 00:00 UTC"]


def test_files_replaced_a_moment_apart_raise_no_alarm_but_a_lasting_mismatch_does(tmp_path):
    def replace(path, content):
        (tmp_path / "new").write_bytes(content)
        (tmp_path / "new").replace(path)

    cert, key = paths = tmp_path / "cert", tmp_path / "key"
    replace(cert, CERT)
    replace(key, KEY)
    watched, (new_cert, new_key) = Watched(read_certificate, paths), pair("new.test")
    assert watched.look(patient=False) and not watched.look(patient=True)
    replace(cert, new_cert)
    assert not watched.look(patient=True) and watched.content.names == ("app.test",)
    replace(key, new_key)
    assert watched.look(patient=True) and watched.content.names == ("new.test",)
    replace(key, KEY)
    assert [watched.look(patient=True) for _ in range(3)] == [False, True, False]
    assert "is not the key" in watched.problem
