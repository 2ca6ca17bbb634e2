"""Words the note that comes with a skill's instructions. Those were written for another host, with other tools."""

import os
import re

from skillrack.kinds.kind import RunningCall
from skillrack.package_specs import package_name
from skillrack.platforms.current import worker_side
from skillrack.policy.commands import grant_command
from skillrack.policy.remote import ASK_OPERATOR

_READING = "To read one of the files, call this tool with `file`."
_MAX_NAMES = 40
# Instructions with a block of code in one of these expect a model that can run it.
_CODE_BLOCK = re.compile(r"^[ \t]*```[ \t]*(python|py|javascript|js|typescript|ts|bash|sh|shell)\b", re.MULTILINE)


def note_without_shell(call: RunningCall) -> str:
    skill = call.skill
    assert skill.instructions
    if skill.needs_worker:  # Its scripts are granted.
        return f"{_READING} To run a script, call it with `script` and `args`; name input files by their full paths."
    if not skill.scripts:
        return _READING
    if call.principal:
        return f"{_READING} Its scripts cannot be run yet. {ASK_OPERATOR}"
    note = _READING
    if _CODE_BLOCK.search(skill.instructions.body):
        note += " To run code of your own, the user must add --shell to the command that follows."
    return f"{note} Its scripts can be run only after the user has run: {grant_command(skill, call.catalog)}"


def note_with_shell(call: RunningCall, workdir: str) -> str:
    """Where the model is, what is installed, and how to hand a file back."""
    shell = os.path.basename(worker_side().shell()).lower().removesuffix(".exe")
    skill_dir = "%SKILL_DIR%" if shell == "cmd" else "$SKILL_DIR"
    lines = [
        f"Run things by calling this tool with `command`, a {shell} command line, and create files with `write`. "
        f"Each call starts in `workdir`, where files last, and may take {call.skill.manifest.timeout:g} s.",
        f"The files that the instructions name are in {skill_dir}, which is read-only.",
        _what_is_installed(call),
        *_how_to_use_secrets(call, shell),
        _how_to_hand_back(call, workdir),
        "To read a file or look at a picture, call this tool with its path as `file`.",
    ]
    return "\n".join(lines)


def _what_is_installed(call: RunningCall) -> str:
    program = call.plan.program
    names = ["python"]
    if program.node:
        names.append("node")
    names += [each.name for each in program.programs]
    missing = call.missing_packages()
    for packages in program.packages:
        names += [package_name(spec) for spec in packages.specs if spec not in missing]

    text = f"Installed: {_listed(names)}. Skip any step that installs something."
    if missing:
        text += f" These could not be installed: {_listed(list(map(package_name, missing)))}."
    if program.confinement:
        text += f" Network: {_listed(list(program.held.network)) or 'none'}."
    return text


def _how_to_use_secrets(call: RunningCall, shell: str) -> list[str]:
    lines = []
    for name, binding in call.plan.program.bindings.items():
        variable = f"%{name}%" if shell == "cmd" else f"${name}"
        lines.append(
            f"{variable} is a placeholder. It becomes the real secret in the {' or '.join(binding.headers)} header "
            f"of requests to {_listed(list(binding.hosts))}, and nowhere else."
        )
    return lines


def _how_to_hand_back(call: RunningCall, workdir: str) -> str:
    if workdir == call.catalog.config.workspace:
        return (
            "`workdir` is the user's workspace. Save results there and tell the user their paths. "
            "Delete your own scratch files, and no others."
        )
    return "Save results in `workdir`, and tell the user their full paths."


def _listed(names: list[str]) -> str:
    unique = list(dict.fromkeys(names))
    text = ", ".join(unique[:_MAX_NAMES])
    if len(unique) > _MAX_NAMES:
        text += f" and {len(unique) - _MAX_NAMES} more"
    return text
