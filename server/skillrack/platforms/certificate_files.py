"""Reads PEM certificates from the operator's files and folders, and from the system."""

import contextlib
import errno
import logging
import os
import re
import ssl
import stat
from functools import cached_property

from skillrack import limits

logger = logging.getLogger(__name__)

# Where Linux distributions keep their store, with what the administrator has added.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
# OpenSSL's TRUSTED form also says what a certificate must not be trusted for, so it is never converted.
_CERTIFICATE = re.compile(r"(-----BEGIN (?:TRUSTED )?CERTIFICATE-----)([^-]*)(-----END (?:TRUSTED )?CERTIFICATE-----)")
_MAX_FILE_BYTES = 16 * limits.MIB
_HOW_TO_CONVERT = "If it is a binary .cer file, convert it: openssl x509 -inform der -in FILE -out ca.pem"


def system_bundle() -> str | None:
    """The file that is the system's store. macOS and Windows have none."""
    for path in _SYSTEM_BUNDLES:
        if os.access(path, os.R_OK):
            return path
    return None


class CertificateReader:
    """Gives certificates as PEM texts with plain line endings, and warns once of each path that it cannot use."""

    def __init__(self) -> None:
        self._files_by_content: dict[bytes, str] = {}
        self._seen: set[str] = set()

    @cached_property
    def system_certificates(self) -> list[str]:
        """The authorities that a program trusts when no variable says otherwise."""
        bundle = system_bundle()
        if bundle:
            return self._read_file(bundle)
        import certifi  # Windows fetches most public authorities only when it meets them.

        store = ssl.create_default_context().get_ca_certs(binary_form=True)
        return self._read_file(certifi.where()) + [ssl.DER_cert_to_PEM_cert(each) for each in store]

    def certificates_at(self, path: str, named_by: str) -> list[str]:
        """The sound certificates in a file, or in a folder's files. A path that was asked for before gives none."""
        if path in self._seen:
            return []
        self._seen.add(path)
        try:
            found = self._read_folder(path) if os.path.isdir(path) else self._read_file(path)
        except OSError as error:
            logger.warning("%s names %s, which cannot be read: %s. Mend or unset it.", named_by, path, error.strerror)
            return []
        if not found and not os.path.isdir(path):
            logger.warning("%s names %s, which holds no PEM certificate. %s", named_by, path, _HOW_TO_CONVERT)

        # Parsing is slow, so the system's are taken on trust. One damaged certificate would spoil a whole bundle.
        known = set(self.system_certificates)
        sound = [each for each in found if each in known or _is_sound(each)]
        if len(sound) < len(found):
            logger.warning("%s names %s, in which a certificate is damaged. Export it again.", named_by, path)
        return sound

    def file_that_is(self, text: str) -> str | None:
        """A file that was read, and has exactly this content."""
        return self._files_by_content.get(text.encode())

    def _read_folder(self, folder: str) -> list[str]:
        certificates = []
        for name in sorted(os.listdir(folder)):
            with contextlib.suppress(OSError):  # Such as a dead link, or a key that only root may read.
                certificates += self._read_file(os.path.join(folder, name))
        return certificates

    def _read_file(self, path: str) -> list[str]:
        import webencodings

        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # Reading a pipe could wait for ever.
            return []
        if status.st_size > _MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it is over {limits.size(_MAX_FILE_BYTES)}")
        with open(path, "rb", buffering=0) as file:
            content = file.readall()
        self._files_by_content.setdefault(content, path)
        text, _ = webencodings.decode(content, "ascii")  # PowerShell writes UTF-16.
        certificates = []
        for header, body, footer in _CERTIFICATE.findall(text):
            certificates.append("\n".join([header, *body.split(), footer, ""]))
        return certificates


def _is_sound(certificate: str) -> bool:
    plain_form = certificate.replace(" TRUSTED ", " ")  # This parser stops before what the TRUSTED form adds.
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=plain_form)
    except (ssl.SSLError, TypeError):  # The second is for a text that is not ASCII.
        return False
    return True
