"""Makes every program trust the certificate authorities that any one of the operator's variables names.

Each language reads a variable of its own, and an operator seldom sets them all. So the certificates are gathered, and
all the variables are set in this process. Workers, installers, git and the server's own requests go by them.

A program keeps what it would trust anyway. Where the operator has replaced its authorities, they stay replaced.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from skillrack.files import write_private
from skillrack.platforms import certificate_variables as variables
from skillrack.platforms.certificate_files import CertificateReader, system_bundle

logger = logging.getLogger(__name__)


@contextmanager
def shared_certificates(state_folder: str) -> Iterator[None]:
    """Set the variables while the block runs. Their files go in the state folder, which no skill can change."""
    values = shared_variables(os.path.join(state_folder, "certificates"))
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def shared_variables(folder: str, *, git_file: str | None = None) -> dict[str, str]:
    """The variables to set, which are none if the operator has set none.

    New files are written to `folder`. `git_file` is one more to trust, which git's config names.
    """
    paths_by_name = {}
    for name in (*variables.FILES, variables.FOLDERS):
        if os.environ.get(name):
            paths_by_name[name] = variables.paths_in(name)
    # Children start in other folders, so even a path that cannot be used is made absolute.
    values = {name: os.pathsep.join(paths) for name, paths in paths_by_name.items()}

    reader = CertificateReader()
    named = _named_certificates(paths_by_name, reader)
    if not named:
        return values
    if git_file:
        named += reader.certificates_at(git_file, named_by="git's http.sslCAInfo")
    try:
        named_file = _file_with(named, folder, reader)
        whole_file = _file_with(reader.system_certificates + named, folder, reader)
    except OSError as error:
        logger.warning("Each certificate variable reaches only the programs that read it themselves: %s", error)
        return values

    shared = dict.fromkeys(variables.REPLACING, whole_file) | dict.fromkeys(variables.ADDING, named_file)
    for name, value in values.items():
        shared[name] = value if name == variables.FOLDERS else named_file
    shared[variables.BUNDLE] = whole_file
    return shared


def _named_certificates(paths_by_name: dict[str, list[str]], reader: CertificateReader) -> list[str]:
    certificates = []
    if variables.asks_for_system_store() and system_bundle():
        certificates += reader.system_certificates
    for name, paths in paths_by_name.items():
        for path in paths:
            certificates += reader.certificates_at(path, named_by=name)
    return certificates


def _file_with(certificates: list[str], folder: str, reader: CertificateReader) -> str:
    """The path of a file that holds these certificates and nothing else, such as a key that lay beside one."""
    text = "".join(dict.fromkeys(certificates))
    existing = reader.file_that_is(text)
    if existing:
        return existing
    # Named by its content, since servers with different variables can share a state folder.
    path = os.path.join(folder, f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.pem")
    if not os.path.exists(path):
        write_private(path, text)
    return path
