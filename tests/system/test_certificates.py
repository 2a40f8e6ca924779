import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509

from pytest_mqtls.errors import BadInput, RigFault
from pytest_mqtls.system import certificates

BAD_SERVER_NAME = 56


def der(path):
    return ssl.PEM_cert_to_DER_cert(path.read_text())


def contents(chain):
    return {name: path.read_bytes() for name, path in vars(chain).items()}


def changed(before, chain):
    return {name for name, content in contents(chain).items() if content != before[name]}


@pytest.mark.parametrize(
    ("kind", "algorithm", "sizes"),
    [
        ("rsa2048", "sha256WithRSAEncryption", [802, 777, 752]),
        ("rsa3072", "sha256WithRSAEncryption", [1058, 1033, 1008]),
        ("p256", "ecdsa-with-SHA256", [400, 378, 353]),
    ],
)
def test_each_kind_signs_its_own_and_has_fixed_sizes(site, kind, algorithm, sizes):
    for _ in range(12 if kind == "p256" else 1):
        for old in site.state.glob(f"certs/{kind}/*.pem"):
            old.unlink()
        chain = certificates.chain(site.state, kind, ["127.0.0.1"])
        found = [der(path) for path in (chain.ca, chain.server_certificate, chain.client_certificate)]
        assert [len(each) for each in found] == sizes
    assert {x509.load_der_x509_certificate(each).signature_algorithm_oid._name for each in found} == {
        algorithm
    }
    assert certificates.kind_of(chain.ca) == certificates.kind_of(chain.server_certificate) == kind


def test_bearssl_accepts_the_rigs_address_and_no_other(site, tmp_path):
    checker = tmp_path / "check"
    source = Path(__file__).with_name("bearssl_check.c")
    subprocess.run(["gcc", "-I/usr/include/bearssl", source, "-lbearssl", "-o", checker], check=True)
    for kind in certificates.KINDS:
        chain = certificates.chain(site.state, kind, ["192.0.2.7", "rig.example"])
        (tmp_path / "ca").write_bytes(der(chain.ca))
        (tmp_path / "server").write_bytes(der(chain.server_certificate))
        for name, verdict in (("192.0.2.7", 0), ("rig.example", 0), ("192.0.2.8", BAD_SERVER_NAME)):
            assert subprocess.run([checker, "ca", "server", name], cwd=tmp_path).returncode == verdict


def test_a_new_address_changes_only_the_servers_certificate(site):
    before = contents(certificates.chain(site.state, "p256", ["127.0.0.1"]))
    assert changed(before, certificates.chain(site.state, "p256", ["127.0.0.1"])) == set()
    assert changed(before, certificates.chain(site.state, "p256", ["192.0.2.7"])) == {"server_certificate"}


@pytest.mark.parametrize(
    ("days", "renewed"),
    [
        (3640, {"server_certificate", "client_certificate"}),
        (7400, {"ca", "server_certificate", "client_certificate"}),
    ],
)
def test_renewal_keeps_the_keys(tmp_path, monkeypatch, days, renewed):
    chain = certificates.chain(tmp_path, "p256", ["127.0.0.1"])
    before, old_ca = contents(chain), x509.load_der_x509_certificate(der(chain.ca))

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=days)

    monkeypatch.setattr(certificates, "datetime", Later)
    assert changed(before, certificates.chain(tmp_path, "p256", ["127.0.0.1"])) == renewed
    x509.load_der_x509_certificate(der(chain.server_certificate)).verify_directly_issued_by(old_ca)


def test_a_second_server_shares_the_ca_and_disturbs_nothing(site):
    broker = certificates.chain(site.state, "p256", ["127.0.0.1"])
    before = contents(broker)
    web = certificates.chain(site.state, "p256", ["web.example"], server="web")
    assert changed(before, web) == {"server_certificate", "server_key"}
    assert changed(before, broker) == set()


def test_workers_that_start_together_get_the_same_files(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        seen = list(
            pool.map(lambda _: contents(certificates.chain(tmp_path, "p256", ["127.0.0.1"])), range(6))
        )
    assert all(each == seen[0] for each in seen)
    assert {path.stat().st_mode & 0o777 for path in astuple(certificates.chain(tmp_path, "p256", ["a"]))} == {
        0o600
    }


def test_a_damaged_certificate_is_reissued_but_a_damaged_key_is_kept(site):
    chain = certificates.chain(site.state, "p256", ["127.0.0.1"])
    before = contents(chain)
    chain.client_certificate.write_text("cut off")
    assert changed(before, certificates.chain(site.state, "p256", ["127.0.0.1"])) == {"client_certificate"}
    assert certificates.kind_of(chain.client_certificate) == "p256"
    chain.server_key.write_text("cut off")
    with pytest.raises(RigFault, match=r"server-broker\.key; restore it"):
        certificates.chain(site.state, "p256", ["127.0.0.1"])
    assert chain.server_key.read_text() == "cut off"


def test_an_unknown_kind_names_the_known(tmp_path):
    with pytest.raises(BadInput, match="rsa2048, rsa3072, p256"):
        certificates.chain(tmp_path, "ed25519", ["a"])
