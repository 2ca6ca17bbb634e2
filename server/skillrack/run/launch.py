"""How a child Python is started: its command, its environment, and how it is killed."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any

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


def environment(home: str, token: str) -> dict[str, str]:
    kept = {name: os.environ[name] for name in _KEPT + CERTIFICATE_VARIABLES if name in os.environ}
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
