"""What the two kinds share whose manifest names a program: `command` and `server`.

Neither has code of its own. Its worker is given a few generated lines, which hand the manifest's settings to a handler
in `skillrack.runtime`.
"""

from collections.abc import Mapping
from typing import Any

from skillrack.api.errors import SkillError
from skillrack.kinds.build import listed_dependencies
from skillrack.models import SECRET_NAME, Permissions
from skillrack.policy.commands import grant_command
from skillrack.problems import BadValue, KeyPath, format_key_path
from skillrack.runtime.programs.variables import FOLDERS, SECRET_PREFIX, variables_in
from skillrack.skills.code import Code, read_files
from skillrack.skills.manifest import Manifest
from skillrack.skills.reader import Candidate
from skillrack.skills.requirements import collect, from_requirements_file
from skillrack.workers.plan import Plan

_ENTRY = "_program.py"


def program_code(candidate: Candidate, manifest: Manifest, handler: str, settings: dict[str, Any]) -> Code:
    """The code of a worker whose `handler`, given as MODULE:CLASS, is made with these settings."""
    result = candidate.result
    folder = candidate.path
    module, _, class_name = handler.partition(":")
    source = f"from {module} import {class_name}\nrun = {class_name}({folder!a}, **{settings!a}).run\n"
    # The program reads the folder's files itself. They are looked at so that an edit to one starts it afresh.
    files = read_files(folder, candidate.listings, result.stamps, result.asset_stamps)
    dependencies = listed_dependencies(manifest, candidate.manifest.file)
    dependencies += from_requirements_file(folder, candidate.listings[folder], result.stamps)
    return Code(
        location=folder,
        folder=folder,
        entry=_ENTRY,
        function="run",
        sources={_ENTRY: source.encode()},
        assets=hash((files.assets, *files.sources.items())),
        requirements=collect(dependencies),
    )


def refuse_keys(manifest: Manifest, keys: tuple[str, ...], reason: str) -> None:
    """Raise `BadValue` if the manifest has one of these keys. `reason` follows the key's name."""
    for key in keys:
        if key in manifest.model_fields_set:
            raise BadValue((key,), f"{key} {reason}")


def secrets_in(texts: Mapping[str, str], key_path: KeyPath) -> list[str]:
    """Check the variables in `env` or `headers`, and return the names of the secrets among them."""
    secrets = []
    for key, text in texts.items():
        for name in variables_in(text):
            secret = name.removeprefix(SECRET_PREFIX)
            if secret != name and SECRET_NAME.fullmatch(secret):
                secrets.append(secret)
            elif name not in FOLDERS:
                raise unknown_variable(name, (*key_path, key), also="${secret.NAME}")
    return secrets


def unknown_variable(name: str, key_path: KeyPath, also: str | None = None) -> BadValue:
    """The error for a `${...}` that means nothing in its place. `also` is what may stand there besides the folders."""
    key = format_key_path(key_path)
    if name.startswith(SECRET_PREFIX) and "command" in key_path:
        return BadValue(key_path, f"{key} has a secret, which other processes could read there. Pass it in `env`.")
    known = [f"${{{folder}}}" for folder in FOLDERS]
    if also:
        known.append(also)
    return BadValue(key_path, f"{key} has ${{{name}}}. It can use {', '.join(known)}, and $${{ for a plain ${{.")


def asking_for(manifest: Manifest, needed: Permissions) -> Manifest:
    """The manifest, asking also for what its other keys show that it needs, so that nobody must write that twice."""
    return manifest.model_copy(update={"permissions": manifest.permissions.joined(needed)})


def with_advice(error: SkillError, plan: Plan) -> SkillError:
    """The error of a program, ending in how to allow a path that the sandbox seems to have refused it."""
    from skillrack.workers.remedies import SCANNED_CHARS, Remedy
    from skillrack.workers.symptoms import denied_paths

    denied = denied_paths(error.message[-SCANNED_CHARS:])
    if plan.program.confinement is None or not denied or "skillrack grant" in error.message:
        return error
    if error.message.startswith("The program cannot start"):
        remedy = Remedy(plan, uninstallable={})
        remedy.add_denied_paths(error.message, workdir=plan.skill.folder, command="")
        advice = str(remedy)
    else:
        advice = (
            f"If it needs {denied[0].path}, ask the user to list that under permissions.read or permissions.write in "
            f"{plan.skill.manifest_file.file}, and to run: {grant_command(plan.skill, plan.catalog)}"
        )
    return SkillError(f"{error.message.rstrip('.')}. {advice}".rstrip(), error.code, error.fields, error.chain)
