"""Tells the model why a script or a command failed, where the sandbox or a missing grant is the cause."""

import os
import re
from typing import Any

import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.kinds.kind import RunningCall
from skillrack.kinds.markdown.paths import expand, lasting_workdir
from skillrack.packages.install_lines import runs_installer
from skillrack.policy.remote import for_remote
from skillrack.workers.remedies import SCANNED_CHARS, Remedy

_CHANGE_OF_FOLDER = re.compile(r"""(?:^|[;&(]) *cd +("[^"]+"|'[^']+'|[^\s;&|)]+)""", re.MULTILINE)
_NO_SUCH_FILE = re.compile(r"No such file|Cannot find module|Module not found")


async def advice_on(data: dict[str, Any], call: RunningCall) -> str:
    """What to add to the `stderr` of a program's result."""
    output = _error_output(call, data)
    if not output and not call.refused_hosts:
        return ""
    has_failed = data.get("exit_code") != 0
    return await anyio.to_thread.run_sync(_advice, call, output, has_failed)


def with_advice_on_path(error: SkillError, call: RunningCall) -> SkillError:
    """The error for a file that the worker could not write or read, with the command that would allow it."""
    if error.code != "permission_denied" or not error.fields:
        return error
    remedy = Remedy(call.plan, uninstallable={})
    remedy.add_denied_paths(error.message, workdir=call.skill.folder, command="")
    return SkillError(f"{error.message} {remedy}".rstrip(), error.code, error.fields)


def _error_output(call: RunningCall, data: dict[str, Any]) -> str:
    """The part of what a program printed in which to look for errors."""
    stderr: str = data["stderr"][-SCANNED_CHARS:]
    # Many scripts print their errors with the rest, and after `2>&1 | tail` the exit code is tail's.
    if data.get("exit_code") != 0 or "2>&1" in call.arguments.get("command", ""):
        return f"{str(data.get('stdout'))[-SCANNED_CHARS:]}\n{stderr}"
    return stderr


def _last_folder(call: RunningCall, command: str) -> str:
    """Where a command's relative paths most likely start: in the working folder, or where its last `cd` leads."""
    folder = lasting_workdir(call.plan) or call.skill.folder
    for target in _CHANGE_OF_FOLDER.findall(command):
        path = re.sub(r"\$\{?WORKSPACE\}?", "${workspace}", target.strip("\"'"))
        folder = os.path.join(folder, expand(path, call.plan, "command"))
    return folder


def _advice(call: RunningCall, output: str, has_failed: bool) -> str:
    """Word the advice for a program's output. This looks at the disk, so run it in a thread."""
    command = call.arguments.get("command", "")
    remedy = Remedy(call.plan, call.missing_packages())
    may_have_installed = call.plan.access.held.network and not has_failed and not call.refused_hosts
    if runs_installer(command) and not may_have_installed:
        remedy.add_failed_install(command)  # An installer's own hosts and paths are not what to grant.
    else:
        remedy.add_hosts(call.refused_hosts)
        remedy.add_denied_paths(output, _last_folder(call, command), command)
        if has_failed:
            remedy.add_suggested_installs(output)
    remedy.add_missing(output)

    sentences = [call.plan.explain_failure(output).strip(), _misplaced_script(call, command, output), str(remedy)]
    advice = " ".join(filter(None, sentences))
    if not advice:
        return ""
    if call.principal:
        advice = for_remote(advice, call.catalog.config)
    return f"\n[skillrack] {advice}"


def _misplaced_script(call: RunningCall, command: str, output: str) -> str:
    """Advice for a command that names a script as the instructions do, from the skill's folder."""
    if _NO_SUCH_FILE.search(output):
        words = {word.removeprefix("./") for word in command.split()}
        for script in call.skill.scripts:
            if script in words:
                return f'The script is at "$SKILL_DIR/{script}".'
    return ""
