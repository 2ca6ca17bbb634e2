"""Writes the files of certificate authorities that one worker needs of its own, in its home folder.

wget and Java read no variable that names a PEM file, so each gets the operator's authorities in a file of its own.
A worker with a host-bound secret also trusts its relay's authority, so it gets a copy of each file with that added.
"""

import logging
import os
import warnings
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from skillrack.platforms.certificate_files import CertificateReader, system_bundle
from skillrack.platforms.certificate_variables import ADDING, BUNDLE, FILES, NPM

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.serialization.pkcs12 import PKCS12Certificate

logger = logging.getLogger(__name__)


def write_trust_stores(home: str, *, runs_programs: bool, authority: str | None = None) -> dict[str, str]:
    """Write the files, and return the variables that lead to them. May raise `OSError`.

    `authority` is one more certificate to trust, as PEM.
    """
    variables = {}
    operators_bundle = os.environ.get(BUNDLE)
    bundle = operators_bundle
    if authority:
        variables = _write_bundles(home, authority)
        bundle = variables[BUNDLE]
    if not bundle or bundle == system_bundle():  # wget and Java trust the system's authorities by themselves.
        return {}
    Path(home, ".wgetrc").write_bytes(os.fsencode(f"ca_certificate = {bundle}\n"))
    if not runs_programs:  # The sandbox lets no other worker start Java.
        return variables
    content = _java_store(operators_bundle, authority)
    if content is not None:
        store = Path(home, ".truststore.p12")
        store.write_bytes(content)
        variables["JAVA_TOOL_OPTIONS"] = f'-Djavax.net.ssl.trustStore="{store}"'
    return variables


def _write_bundles(home: str, authority: str) -> dict[str, str]:
    """Give each variable a file with what its programs would trust anyway, and the authority."""
    variables = {}
    files_by_content: dict[str, str] = {}
    for name in FILES:
        present = os.environ.get(name) or None
        if name in NPM and not present:
            continue
        content = authority
        if present or name not in ADDING:
            content += "".join(_certificates(present))
        if content not in files_by_content:
            file = Path(home, f".authorities-{len(files_by_content)}.pem")
            file.write_bytes(content.encode())
            files_by_content[content] = str(file)
        variables[name] = files_by_content[content]
    return variables


@cache
def _certificates(bundle: str | None) -> tuple[str, ...]:
    """The certificates in a file or, with None, the system's."""
    reader = CertificateReader()
    if bundle is None:
        return tuple(reader.system_certificates)
    return tuple(reader.certificates_at(bundle, named_by="A certificate variable"))


@lru_cache(maxsize=4)
def _java_store(bundle: str | None, authority: str | None) -> bytes | None:
    """The certificates as PKCS #12 with no password. None if there are none, as when the file has been deleted."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    entries = list(_java_entries(bundle))
    if authority:
        parsed = x509.load_pem_x509_certificate(authority.encode())
        entries.append(pkcs12.PKCS12Certificate(parsed, friendly_name=b"skillrack"))
    if not entries:
        return None
    return pkcs12.serialize_java_truststore(entries, NoEncryption())


@cache
def _java_entries(bundle: str | None) -> tuple["PKCS12Certificate", ...]:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import pkcs12

    entries = []
    for number, certificate in enumerate(_certificates(bundle)):
        try:
            with warnings.catch_warnings(action="ignore"):  # Some public authorities have a serial number of zero.
                parsed = x509.load_pem_x509_certificate(certificate.encode())
        except (ValueError, x509.InvalidVersion) as error:  # This parser is stricter than OpenSSL's.
            logger.warning("Java will not trust certificate %d of %s: %s", number + 1, bundle or "the system", error)
            continue
        entries.append(pkcs12.PKCS12Certificate(parsed, friendly_name=str(number).encode()))
    return tuple(entries)
