"""How a child Python is started: its command, its environment, and how it is killed."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from typing import Any

from skillrack.files import make_private_folder
from skillrack.sandbox.paths import CERTIFICATE_VARIABLES, import_roots

TOKEN_VARIABLE = "SKILLRACK_WORKER"
_KEPT = (
    "USER",
    "PATH",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "SYSTEMROOT",
    "WINDIR",
    "COMSPEC",
    "PATHEXT",
    "SYSTEMDRIVE",
)


def python_command(module: str) -> list[str]:
    program = f"import sys; sys.path += sys.argv[1:]; del sys.argv[1:]; from {module} import main; main()"
    return [sys.executable, "-I", "-X", "utf8", "-c", program, *import_roots()]


def make_home(scratch: str | None) -> str | None:
    """In the state folder, which no grant can open, as a grant of /tmp would open the system's."""
    for parent in (scratch, None):
        with contextlib.suppress(OSError):
            if parent:
                make_private_folder(parent)
            return tempfile.mkdtemp(prefix="skillrack-", dir=parent)
    return None  # A full disk need not stop a skill that writes nothing.


def environment(home: str, token: str) -> dict[str, str]:
    kept = {name: os.environ[name] for name in _KEPT + CERTIFICATE_VARIABLES if name in os.environ}
    kept["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), kept.get("PATH") or os.defpath])
    # The sandbox closes /etc/passwd and /etc/gitconfig, and these keep programs from needing them.
    kept |= {"USER": kept.get("USER", "skill"), "GIT_CONFIG_NOSYSTEM": "1"}
    return {**kept, **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), home), TOKEN_VARIABLE: token}


def own_group() -> dict[str, Any]:
    """Options for `Popen` that let a process and its children be killed together, and spare them our Ctrl-C."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def kill_group(leader: int) -> None:
    """Windows has no such groups. There the reaper finds a worker's children by their token."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
