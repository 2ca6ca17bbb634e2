"""What every worker may open, whatever its grants: the interpreter and the system's public files."""

import importlib.util
import mimetypes
import os
import ssl
import sys
import zoneinfo
from functools import cache

from skillrack.platforms import certificate_variables
from skillrack.platforms.current import worker_side

# Not /etc as a whole, which holds credentials, and never /proc, which shows other processes.
_SYSTEM_PATHS = """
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
# The parts of Python's `sys.prefix` that are opened. Not all of it, since it can be ~/.local or a project's folder.
_PREFIX_PARTS = ("bin", "lib", "lib64", "ssl", "pyvenv.cfg", "Python", "Resources")


@cache
def import_roots() -> tuple[str, ...]:
    """The folders that skillrack and the libraries that its children use are installed in.

    Children run in isolated mode, which hides user site-packages and PYTHONPATH, so they must be told of these.
    """
    roots = []
    for package in ("skillrack", "jsonschema_rs", "psutil"):
        spec = importlib.util.find_spec(package)
        if spec and spec.origin:
            package_folder = os.path.dirname(spec.origin)
            roots.append(os.path.dirname(package_folder))
    return tuple(dict.fromkeys(roots))


@cache
def interpreter_paths() -> tuple[str, ...]:
    """The real paths of the code that the server and every worker run."""
    paths = [sys.executable, *import_roots()]
    for prefix in {sys.prefix, sys.base_prefix, sys.base_exec_prefix}:
        for part in _PREFIX_PARTS:
            paths.append(os.path.join(prefix, part))
    return _existing_real_paths(paths)


def system_paths() -> tuple[str, ...]:
    """The real paths of the system's programs, libraries, certificates, time zones and the like."""
    return _system_paths_with(certificate_variables.current_values())


@cache
def _system_paths_with(certificate_values: tuple[str | None, ...]) -> tuple[str, ...]:
    """The argument is only the cache's key: a rack changes those variables as it starts."""
    paths = [*_SYSTEM_PATHS.split(), *map(str, mimetypes.knownfiles), *zoneinfo.TZPATH]
    openssl = ssl.get_default_verify_paths()
    paths += [openssl.openssl_cafile, openssl.openssl_capath, *certificate_variables.named_paths()]
    paths += _program_paths("bash")
    paths += _program_paths("node")
    return _existing_real_paths(paths)


def _program_paths(name: str) -> list[str]:
    """The paths that must be readable to run an installed program. Empty if it is not installed."""
    program = worker_side().find_program(name)
    if not program:
        return []
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(program)))
    if os.path.isdir(os.path.join(prefix, "conda-meta")):
        # conda's builds load libraries and settings from beside them.
        return [program, os.path.join(prefix, "lib"), os.path.join(prefix, "ssl")]
    return [program]


def _existing_real_paths(paths: list[str]) -> tuple[str, ...]:
    return tuple(sorted({os.path.realpath(path) for path in paths if os.path.exists(path)}))
