"""Certificate chains in the shapes that public authorities issue: a root, an intermediate and a host name."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID, NameOID

_PEM = serialization.Encoding.PEM
_CURVES = {"p256": ec.SECP256R1(), "p384": ec.SECP384R1()}


class Shape(NamedTuple):
    root: str
    intermediate: str
    leaf: str
    hash: type = hashes.SHA384
    name: str = "mqtt.example.org"

    def __str__(self):
        return f"{self.root} > {self.intermediate} > {self.leaf}, {self.hash.name}"


@cache
def _key(kind):
    """One of each kind serves for all, since a large RSA key takes seconds to make."""
    if kind in _CURVES:
        return ec.generate_private_key(_CURVES[kind])
    return rsa.generate_private_key(65537, int(kind.removeprefix("rsa")))


def _name(common):
    parts = {
        NameOID.COUNTRY_NAME: "US",
        NameOID.ORGANIZATION_NAME: "Example Trust",
        NameOID.COMMON_NAME: common,
    }
    return x509.Name([x509.NameAttribute(oid, text) for oid, text in parts.items()])


def _issue(subject, kind, issuer, issuer_kind, algorithm, host=None):
    now, authority = datetime.now(UTC), host is None
    usage = x509.KeyUsage(True, False, kind not in _CURVES, False, False, authority, authority, False, False)
    where = x509.UniformResourceIdentifier("http://ca.example.org/issuer.der")
    others = [
        x509.SubjectKeyIdentifier.from_public_key(_key(kind).public_key()),
        x509.AuthorityInformationAccess(
            [x509.AccessDescription(AuthorityInformationAccessOID.CA_ISSUERS, where)]
        ),
        x509.CertificatePolicies([x509.PolicyInformation(x509.ObjectIdentifier("2.23.140.1.2.1"), None)]),
        x509.CRLDistributionPoints([x509.DistributionPoint([where], None, None, None)]),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
    ]
    if host:
        others.append(x509.SubjectAlternativeName([x509.DNSName(host)]))
    builder = x509.CertificateBuilder(
        _name(issuer),
        _name(subject),
        _key(kind).public_key(),
        1 << 126,
        now - timedelta(1),
        now + timedelta(90),
    )
    for extension in (x509.BasicConstraints(authority, None), usage):
        builder = builder.add_extension(extension, critical=True)
    for extension in others:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(_key(issuer_kind), algorithm()).public_bytes(_PEM)


def write(folder, shape):
    """Returns the keys for the rig file's [broker]."""
    contents = {
        "ca": _issue("Root", shape.root, "Root", shape.root, shape.hash),
        "certificate": _issue(shape.name, shape.leaf, "Issuer", shape.intermediate, shape.hash, shape.name)
        + _issue("Issuer", shape.intermediate, "Root", shape.root, shape.hash),
        "key": _key(shape.leaf).private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / f"{name}.pem").write_bytes(content)
    return {name: folder / f"{name}.pem" for name in contents}
