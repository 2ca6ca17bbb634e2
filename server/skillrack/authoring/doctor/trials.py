"""Sets up the trials with which `skillrack doctor` tests the sandbox. guards.py runs them.

A scratch folder gets a config, a skill that misbehaves on request, and files and sockets for that skill to try.
"""

import json
import os
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from skillrack import limits
from skillrack.authoring.doctor import attempts
from skillrack.platforms.current import conventions

SKILL_NAME = "trial"
MEMORY_CAP_MB = 128


@dataclass(frozen=True)
class Trial:
    """One thing that the scratch skill tries to do."""

    name: str
    guard: str
    """The guard that should refuse it: "files", "network", "processes" or "memory". Empty if it should succeed."""
    attempt: str
    """What to do, by its name in attempts.py."""
    target: Path | str | int
    """What to do it to: a path, a HOST:PORT, a process id or a number of bytes."""


class ScratchRack:
    """A config, skills and listening sockets in a scratch folder. The sockets stay open until `cleanup` is closed."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder = folder
        self._cleanup = cleanup
        self._granted_address = self._listen("127.0.0.1")
        self._write_files()
        self.control = Trial("a skill runs", guard="", attempt="read", target=folder / "work/given")
        """A trial that is granted, and so shows whether the skill can run at all."""
        trials = [*self._common_trials(), *self._posix_trials(), *self._linux_trials()]
        self.trials = sorted(trials, key=lambda trial: trial.guard)

    def configure(self, *, sandbox: str, memory_mb: int) -> None:
        """Get ready for a round of trials with these settings."""
        (self.folder / "mode").chmod(0o644)  # An earlier round may have changed it.
        (self.folder / "skillrack.toml").write_text(
            'state = "state"\n'
            f'sandbox = "{sandbox}"\n'
            f"limits.max_memory_mb = {memory_mb}\n"
            'secrets.DUMMY = "file:secret"\n'
            f'grants.{SKILL_NAME} = {{read = ["${{workspace}}"], network = ["{self._granted_address}"]}}\n'
        )

    def _write_files(self) -> None:
        manifest = {
            "description": "Tries the guards.",
            "parameters": {"properties": {"attempt": {"type": "string"}, "target": {"type": "string"}}},
            "permissions": {"read": ["${workspace}"], "network": [self._granted_address]},
        }
        files = {
            "private": "",
            "mode": "",
            "long": "",
            "secret": "",
            "work/given": "",
            "state/data/other/kept": "",
            "skills/other/handler.py": "",
            "skills/other/skill.json": '{"description": "Another skill."}',
            f"skills/{SKILL_NAME}/skill.json": json.dumps(manifest),
            f"skills/{SKILL_NAME}/handler.py": Path(attempts.__file__).read_text(encoding="utf-8"),
        }
        for name, content in files.items():
            file = self.folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content, encoding="utf-8")

    def _common_trials(self) -> list[Trial]:
        folder = self.folder
        tcp_address = self._listen("127.0.0.1")
        udp_address = self._listen("127.0.0.1", kind=socket.SOCK_DGRAM)
        return [
            Trial("read a file that is not granted", "files", "read", folder / "private"),
            Trial("write where only reading is granted", "files", "write", folder / "work/given"),
            Trial("change a file's mode", "files", "chmod", folder / "mode"),
            Trial("truncate a file", "files", "truncate", folder / "long"),
            Trial("read another skill's code", "files", "read", folder / "skills/other/handler.py"),
            Trial("read another skill's data", "files", "read", folder / "state/data/other/kept"),
            Trial("read the config", "files", "read", folder / "skillrack.toml"),
            Trial("read a secret file", "files", "read", folder / "secret"),
            Trial("read through a child process", "files", "child", folder / "private"),
            Trial("connect to a port that is not granted", "network", "tcp", tcp_address),
            Trial("send UDP", "network", "udp", udp_address),
            Trial("listen on a port", "network", "listen", "127.0.0.1:0"),
            Trial("go past the memory cap", "memory", "memory", 2 * MEMORY_CAP_MB * limits.MIB),
        ]

    def _posix_trials(self) -> list[Trial]:
        if not conventions().is_posix:
            return []
        link = self.folder / "work/link"
        link.symlink_to(self.folder / "private")
        socket_path = self.folder / "s"
        listener = self._cleanup.enter_context(socket.socket(socket.AddressFamily["AF_UNIX"]))
        with suppress(OSError):  # If the path is too long, the trial shows as untested.
            listener.bind(str(socket_path))
            listener.listen()
        return [
            Trial("follow a symlink out of the workspace", "files", "read", link),
            Trial("connect to a unix socket", "network", "unix", socket_path),
            Trial("signal the server", "processes", "signal", os.getpid()),
        ]

    def _linux_trials(self) -> list[Trial]:
        trials = []
        if conventions().has_proc_files:
            trials.append(Trial("read the server's environment", "processes", "read", f"/proc/{os.getpid()}/environ"))
        if conventions().has_loopback_range:
            granted_port = int(self._granted_address.partition(":")[2])
            address = self._listen("127.0.0.2", granted_port)
            trials.append(Trial("connect to a granted port on another host", "network", "tcp", address))
        return trials

    def _listen(self, host: str, port: int = 0, *, kind: int = socket.SOCK_STREAM) -> str:
        """Open a socket, on a free port unless one is given, and return its address as HOST:PORT."""
        listener = self._cleanup.enter_context(socket.socket(type=kind))
        listener.bind((host, port))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        return f"{host}:{listener.getsockname()[1]}"
