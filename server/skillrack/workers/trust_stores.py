"""Hands the operator's certificate authorities to wget and Java, which read no variable that names a PEM file.

Each gets a file of its own in the worker's home folder.
"""

import logging
import os
import warnings
from functools import cache
from pathlib import Path

from skillrack.platforms.certificate_files import CertificateReader, system_bundle
from skillrack.platforms.certificate_variables import BUNDLE

logger = logging.getLogger(__name__)


def write_trust_stores(home: str, *, runs_programs: bool) -> dict[str, str]:
    """Write the files, and return the variables that lead to them. May raise `OSError`."""
    bundle = os.environ.get(BUNDLE)
    if not bundle or bundle == system_bundle():  # Both trust the system's authorities by themselves.
        return {}
    Path(home, ".wgetrc").write_bytes(os.fsencode(f"ca_certificate = {bundle}\n"))
    if not runs_programs:  # The sandbox lets no other worker start Java.
        return {}
    content = _java_store(bundle)
    if content is None:
        return {}
    store = Path(home, ".truststore.p12")
    store.write_bytes(content)
    return {"JAVA_TOOL_OPTIONS": f'-Djavax.net.ssl.trustStore="{store}"'}


@cache
def _java_store(bundle: str) -> bytes | None:
    """A PEM file's certificates as PKCS #12 with no password. None if it has none, as when it has been deleted."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    entries = []
    for number, certificate in enumerate(CertificateReader().certificates_at(bundle, named_by=BUNDLE)):
        try:
            with warnings.catch_warnings(action="ignore"):  # Some public authorities have a serial number of zero.
                parsed = x509.load_pem_x509_certificate(certificate.encode())
        except (ValueError, x509.InvalidVersion) as error:  # This parser is stricter than OpenSSL's.
            logger.warning("Java will not trust certificate %d of %s: %s", number + 1, bundle, error)
            continue
        entries.append(pkcs12.PKCS12Certificate(parsed, friendly_name=str(number).encode()))
    if not entries:
        return None
    return pkcs12.serialize_java_truststore(entries, NoEncryption())
