"""What every worker may open, whatever its grants: the interpreter and the system's public files."""

import importlib.util
import mimetypes
import os
import ssl
import sys
import zoneinfo
from collections.abc import Iterator
from functools import cache

from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.runtime.scripts import find_program

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# Not /etc as a whole, which holds credentials, and never /proc, which shows other processes.
_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /nix/store /opt/local/bin /opt/local/lib /opt/local/share
    /opt/homebrew/Cellar /opt/homebrew/bin /opt/homebrew/lib /opt/homebrew/opt /opt/homebrew/share
    /opt/homebrew/etc/ca-certificates /opt/homebrew/etc/openssl@3
    /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Frameworks
    /Library/Developer/CommandLineTools /private/var/db/timezone /private/var/db/dyld /private/var/select
    /etc/ld.so.cache /etc/localtime /etc/timezone /etc/services /etc/protocols /etc/fonts /etc/os-release
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
    /etc/pki/ca-trust /etc/ca-certificates /etc/crypto-policies
    /dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu /sys/fs/cgroup
"""
# A prefix can be ~/.local or a project's folder, so only these parts of it.
_IN_PREFIX = ("bin", "lib", "lib64", "ssl", "pyvenv.cfg", "Python", "Resources")


@cache
def import_roots() -> tuple[str, ...]:
    """Isolated mode hides user site-packages and PYTHONPATH, which may be where these are installed."""
    specs = map(importlib.util.find_spec, ("skillrack", "jsonschema_rs", "psutil"))
    return tuple(dict.fromkeys(os.path.dirname(os.path.dirname(spec.origin)) for spec in specs if spec and spec.origin))


@cache
def interpreter_paths() -> tuple[str, ...]:
    """Code that the server and every worker run."""
    prefixes = {sys.prefix, sys.base_prefix, sys.base_exec_prefix}
    paths = [*(os.path.join(prefix, part) for prefix in prefixes for part in _IN_PREFIX), sys.executable]
    return _real([*paths, *import_roots()])


@cache
def system_paths() -> tuple[str, ...]:
    certificates = ssl.get_default_verify_paths()
    named = [certificates.cafile, certificates.capath, *map(os.environ.get, CERTIFICATE_VARIABLES)]
    for program in filter(None, map(find_program, ("bash", "node"))):
        prefix = os.path.dirname(os.path.dirname(os.path.realpath(program)))
        # conda's builds load libraries and settings from beside them.
        parts = ("lib", "ssl") if os.path.isdir(os.path.join(prefix, "conda-meta")) else ()
        named += [program, *(os.path.join(prefix, part) for part in parts)]
    return _real([*_SYSTEM.split(), *map(str, mimetypes.knownfiles), *zoneinfo.TZPATH, *filter(None, named)])


def _real(paths: list[str]) -> tuple[str, ...]:
    return tuple(sorted({os.path.realpath(path) for path in paths if os.path.exists(path)}))


def without_private(path: str, places: ProtectedPaths) -> Iterator[str]:
    """`path` or, if the config, a skill or the like lies below it, all that is beside those.

    Landlock can only allow, so this is how a project in /usr/src/app stays closed while /usr is open.
    """
    if path not in places.above_private:
        yield path
        return
    try:
        children = sorted(entry.path for entry in os.scandir(path) if not entry.is_symlink())
    except OSError:
        return
    for child in children:
        if child not in places.private:
            yield from without_private(child, places)
