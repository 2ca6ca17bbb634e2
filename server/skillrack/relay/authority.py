"""A certificate authority for one worker, with which the relay answers as the hosts of that worker's secrets."""

import datetime
import ipaddress
import os
import ssl
import tempfile
from functools import lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from skillrack.platforms.network_filter import parse_address

_CLOCK_MARGIN = datetime.timedelta(days=1)
_LIFETIME = datetime.timedelta(days=365)
_REMEMBERED_HOSTS = 32
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


class Authority:
    """Signs certificates for some hosts. Its key exists only in this object."""

    def __init__(self, hosts: list[str]) -> None:
        """Each of `hosts` is a name, a `*.name` or an IP address."""
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("skillrack authority for one worker")
        builder = self._certificate_for(self._name, self._key)
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        builder = builder.add_extension(_SIGNS_CERTIFICATES, critical=True)
        builder = builder.add_extension(_constraints(hosts), critical=True)
        self.certificate = self._sign(builder).decode()
        """As PEM."""
        self.context_for = lru_cache(_REMEMBERED_HOSTS)(self._make_context)
        """Gives the TLS context with which to answer as a host."""

    def _make_context(self, host: str) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        address = parse_address(host)
        host_name = x509.IPAddress(address) if address else x509.DNSName(host)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        builder = self._certificate_for(_name("skillrack relay"), key)
        builder = builder.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        builder = builder.add_extension(x509.SubjectAlternativeName([host_name]), critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        builder = builder.add_extension(issuer, critical=False)
        return _server_context(self._sign(builder), key)

    def _certificate_for(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        builder = builder.not_valid_before(now - _CLOCK_MARGIN).not_valid_after(now + _LIFETIME)
        return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)

    def _sign(self, builder: x509.CertificateBuilder) -> bytes:
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _name(text: str) -> x509.Name:
    """A name with no common name, which GnuTLS would take for a host's and hold to the constraints."""
    return x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, text)])


def _constraints(hosts: list[str]) -> x509.NameConstraints:
    """Limit an authority to these hosts and the names below them.

    Bun refuses a certificate for an IP address under any limit on addresses. So if a host is one, they have no limit.
    """
    names = [host.removeprefix("*.") for host in hosts if not parse_address(host)]
    # A kind of name that has no entry is not limited, so these entries are for what no host has.
    permitted: list[x509.GeneralName] = [x509.DNSName(name) for name in names or ["invalid"]]
    if len(names) == len(hosts):
        permitted.append(x509.IPAddress(ipaddress.ip_network("0.0.0.0/32")))
    return x509.NameConstraints(permitted_subtrees=permitted, excluded_subtrees=None)


def _server_context(certificate: bytes, key: ec.EllipticCurvePrivateKey) -> ssl.SSLContext:
    """`ssl` reads keys only from files. So the host's key passes through one, under a password that stays in memory."""
    password = os.urandom(32).hex().encode()
    encryption = serialization.BestAvailableEncryption(password)
    encrypted_key = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "host.pem")
        file.write_bytes(certificate + encrypted_key)
        context.load_cert_chain(file, password=password)
    return context
