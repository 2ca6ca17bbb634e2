"""Tries each guard on a scratch rack: first without it, to show that the attempt can succeed, then with it."""

import contextlib
import json
import os
import socket
import sys
import tempfile
from pathlib import Path

from skillrack import limits
from skillrack.authoring.doctor import attempts
from skillrack.authoring.doctor.finding import Finding
from skillrack.calls.origin import Origin
from skillrack.config.source import ConfigSource
from skillrack.platforms.support import support
from skillrack.rack import Rack

_MEMORY_MB = 128
Trials = dict[str, tuple[str, str, object]]
"""By name: the guard, the attempt and its target."""


async def try_guards(sandbox: str) -> list[Finding]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as listeners:
        folder = Path(os.path.realpath(scratch))
        trials, granted = _prepare(folder, listeners)
        without = await _outcomes(folder, trials, granted, "off", 8 * _MEMORY_MB)
        with_guards = await _outcomes(folder, trials, granted, "off" if sandbox == "off" else "auto", _MEMORY_MB)
    gaps, findings = dict(support().gaps), []
    if failure := without["a skill runs"] or with_guards["a skill runs"]:
        return [Finding("a skill runs", "fail", failure)]
    for name, (guard, _, _) in trials.items():
        if not guard:
            continue
        if without[name]:
            findings.append(Finding(name, "warn", f"untested: it fails even without the guard. {without[name]}"))
        elif with_guards[name]:
            findings.append(Finding(name, "ok", "refused"))
        elif sandbox == "off" and guard != "memory":
            findings.append(Finding(name, "warn", 'NOT refused: sandbox = "off"'))
        else:
            is_expected = guard in gaps and sandbox != "require"
            findings.append(
                Finding(name, "warn" if is_expected else "fail", f"NOT refused: {gaps.get(guard, 'a fault')}")
            )
    return findings


def _prepare(folder: Path, listeners: contextlib.ExitStack) -> tuple[Trials, str]:
    def listening(host: str, port: int = 0, kind: int = socket.SOCK_STREAM) -> str:
        listener = listeners.enter_context(socket.socket(type=kind))
        listener.bind((host, port))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        return f"{host}:{listener.getsockname()[1]}"

    granted = listening("127.0.0.1")
    text = {"type": "string"}
    manifest = {
        "description": "Tries the guards.",
        "parameters": {"properties": {"attempt": text, "target": text}},
        "permissions": {"read": ["${workspace}"], "network": [granted]},
    }
    files = {
        **dict.fromkeys(
            ("private", "mode", "long", "secret", "work/given", "state/data/other/kept", "skills/other/handler.py"), ""
        ),
        "skills/other/skill.json": '{"description": "Another skill."}',
        "skills/trial/skill.json": json.dumps(manifest),
        "skills/trial/handler.py": Path(attempts.__file__).read_text(encoding="utf-8"),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    trials: Trials = {
        "a skill runs": ("", "read", folder / "work/given"),
        "read a file that is not granted": ("files", "read", folder / "private"),
        "write where only reading is granted": ("files", "write", folder / "work/given"),
        "change a file's mode": ("files", "chmod", folder / "mode"),
        "truncate a file": ("files", "truncate", folder / "long"),
        "read another skill's code": ("files", "read", folder / "skills/other/handler.py"),
        "read another skill's data": ("files", "read", folder / "state/data/other/kept"),
        "read the config": ("files", "read", folder / "skillrack.toml"),
        "read a secret file": ("files", "read", folder / "secret"),
        "read through a child process": ("files", "child", folder / "private"),
        "connect to a port that is not granted": ("network", "tcp", listening("127.0.0.1")),
        "send UDP": ("network", "udp", listening("127.0.0.1", kind=socket.SOCK_DGRAM)),
        "listen on a port": ("network", "listen", "127.0.0.1:0"),
        "go past the memory cap": ("memory", "memory", 2 * _MEMORY_MB * limits.MIB),
    }
    if sys.platform != "win32":
        (folder / "work/link").symlink_to(folder / "private")
        unix = listeners.enter_context(socket.socket(socket.AF_UNIX))
        with contextlib.suppress(OSError):  # If the path is too long, the trial shows as untested.
            unix.bind(str(folder / "s"))
            unix.listen()
        trials["follow a symlink out of the workspace"] = ("files", "read", folder / "work/link")
        trials["connect to a unix socket"] = ("network", "unix", folder / "s")
        trials["signal the server"] = ("processes", "signal", os.getpid())
    if sys.platform == "linux":
        trials["read the server's environment"] = ("processes", "read", f"/proc/{os.getpid()}/environ")
        other_host = listening("127.0.0.2", int(granted.partition(":")[2]))
        trials["connect to a granted port on another host"] = ("network", "tcp", other_host)
    return dict(sorted(trials.items(), key=lambda trial: trial[1][0])), granted


async def _outcomes(folder: Path, trials: Trials, granted: str, sandbox: str, memory_mb: int) -> dict[str, str | None]:
    """For each trial, the error that it met."""
    (folder / "mode").chmod(0o644)
    (folder / "skillrack.toml").write_text(
        f'state = "state"\nsandbox = "{sandbox}"\nlimits.max_memory_mb = {memory_mb}\nsecrets.DUMMY = "file:secret"\n'
        f'grants.trial = {{read = ["${{workspace}}"], network = ["{granted}"]}}\n'
    )
    rack, outcomes = Rack(ConfigSource(str(folder))), {}
    async with rack.running(serving=False):
        for name, (_, attempt, target) in trials.items():
            outcome = await rack.dispatcher.call("trial", {"attempt": attempt, "target": str(target)}, Origin("doctor"))
            outcomes[name] = outcome.error.message if outcome.error else None
    return outcomes
