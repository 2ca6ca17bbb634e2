"""How a child Python is started: its command, its environment, and its place apart from the server."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

from skillrack.files import make_private_folder
from skillrack.platforms.paths import CERTIFICATE_VARIABLES, import_roots

TOKEN_VARIABLE = "SKILLRACK_WORKER"
_KEPT = ("USER", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", *CERTIFICATE_VARIABLES)
_HOME_VARIABLES = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")
_KEPT_ON_WINDOWS = """
    COMSPEC NUMBER_OF_PROCESSORS PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT WINDIR
"""
_PROGRAM = """
import site, sys
for root in sys.argv[1:]:
    if root not in sys.path:
        site.addsitedir(root)
del sys.argv[1:]
from {module} import main
main()
"""


def python_command(module: str) -> list[str]:
    """The command that runs a module's `main` in an isolated Python. It needs `environment`."""
    interpreter = sys.executable
    if sys.platform == "win32":
        # A venv's python.exe only starts this one, which would be out before the launcher is in a Job Object.
        interpreter = getattr(sys, "_base_executable", interpreter)
    return [interpreter, "-I", "-X", "utf8", "-c", _PROGRAM.format(module=module), *import_roots()]


def make_home(scratch: str | None) -> str | None:
    """In the state folder, which no grant can open, as a grant of /tmp would open the system's."""
    for parent in (scratch, None):
        with contextlib.suppress(OSError):
            if parent:
                make_private_folder(parent)
            return tempfile.mkdtemp(prefix="skillrack-", dir=parent)
    return None  # A full disk need not stop a skill that writes nothing.


def environment(home: str, token: str) -> dict[str, str]:
    """A worker's variables: a few of ours, and none that could hold a secret."""
    variables = _inherited(_KEPT)
    variables["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), variables.get("PATH") or os.defpath])
    variables |= dict.fromkeys(_HOME_VARIABLES, home)
    variables[TOKEN_VARIABLE] = token
    # The sandbox closes /etc/passwd and /etc/gitconfig, and these keep programs from needing them.
    variables.setdefault("USER", "skill")
    variables["GIT_CONFIG_NOSYSTEM"] = "1"
    if sys.platform == "win32":
        variables |= _inherited(_KEPT_ON_WINDOWS.split())
        variables |= dict.fromkeys(("APPDATA", "LOCALAPPDATA"), home)
        variables["__PYVENV_LAUNCHER__"] = sys.executable  # How a venv's launcher tells the interpreter of the venv.
    return variables


def _inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def own_group() -> dict[str, Any]:
    """Options for `Popen` that make a process fit to lead a `ProcessTree`, and spare it our Ctrl-C."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}
