"""Decides whether a folder is a SKILL.md skill, and makes the skill.

A skill.yaml beside the SKILL.md can add keys such as `permissions`, unless it is another tool's.
The catalog offers each folder that it finds as a `Candidate`: `claims` decides, and `read` makes the skill.
"""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import anyio.to_thread

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.config.grant import Grant
from skillrack.config.shell import why_files_are_open
from skillrack.config.source import Config
from skillrack.kinds.build import build_skill, is_switched_off, listed_dependencies, note_name, problems_in
from skillrack.kinds.kind import Kind, RunningCall
from skillrack.kinds.markdown.granted import as_granted
from skillrack.kinds.markdown.parameters import READ_PARAMETERS
from skillrack.kinds.markdown.read import read_skill_md
from skillrack.policy.commands import grant_command
from skillrack.problems import Problem, ProblemError, closest_names, show_value
from skillrack.skills.code import Code
from skillrack.skills.disk import DISABLED_MANIFEST_NAMES, INSTRUCTIONS_NAME, MANIFEST_NAMES
from skillrack.skills.folder_manifest import FolderManifest, has_handler, manifest_names
from skillrack.skills.instructions import Instructions
from skillrack.skills.manifest import Manifest, read_manifest
from skillrack.skills.manifest_file import ManifestFile
from skillrack.skills.reader import Candidate
from skillrack.skills.requirements import Dependency, collect, from_requirements_file
from skillrack.skills.skill import Skill, Traits
from skillrack.workers.result import Result
from skillrack.workers.runner import Runner

# This must not grow with the manifest, or a skill.yaml that is taken for another tool's would become ours.
_KEYS_BESIDE_SKILL_MD = (
    *("name", "version", "title", "description", "use_when", "avoid_when", "boundaries", "examples", "category"),
    *("tags", "priority", "owner", "enabled", "parameters", "returns", "execute", "steps", "output", "dependencies"),
    *("timeout", "retries", "rate_limit", "permissions", "lint_ignore"),
)
# A skill.yaml with one of these describes a handler or a workflow, to which the SKILL.md only adds instructions.
_KEYS_OF_OTHER_KINDS = frozenset({"execute", "parameters", "steps"})
# The worker of such a skill runs this function of ours, which starts the script or command as a child.
_SCRIPT_RUNNER_FILE = "_scripts.py"
_SCRIPT_RUNNER = {_SCRIPT_RUNNER_FILE: b"from skillrack.runtime.programs.handler import run"}


class MarkdownKind(Kind):
    """Serves a folder's instructions and files from the server, and runs what is granted in a worker."""

    name = "markdown"
    traits = Traits(
        yields_name=True,  # It is served as NAME-HASH if another skill wants its name.
        has_own_parameters=False,
        has_trigger_keys=False,  # It is not expected to have `use_when`, `avoid_when` or `examples`.
        serves_files=True,
        takes_direct_grants=True,
        local_result_keys=("folder", "workdir"),  # A replay ignores these when it compares two copies of a skill.
    )

    def claims(self, candidate: Candidate) -> bool:
        if not candidate.is_skill_folder:
            return False
        listing = candidate.listings[candidate.path]
        if not listing.named(INSTRUCTIONS_NAME):
            return False
        if not manifest_names(listing):
            return True
        if has_handler(listing):
            return False
        try:
            manifest = candidate.manifest
        except ProblemError:
            return True  # `read` reports it.
        if _foreign_keys(manifest):
            return True
        is_mapping_or_empty = manifest.data is None or isinstance(manifest.data, dict)
        return is_mapping_or_empty and not manifest.keys & _KEYS_OF_OTHER_KINDS

    def read(self, candidate: Candidate) -> Skill | None:
        listing = candidate.listings[candidate.path]
        if listing.named(*DISABLED_MANIFEST_NAMES) and not listing.named(*MANIFEST_NAMES):
            return None
        result = candidate.result
        result.kind_yields_name = True
        added = _added_manifest(candidate)
        if added:
            note_name(added.data, result)
            if is_switched_off(added.data):
                return None

        skill_md = read_skill_md(candidate)
        data = dict(skill_md.manifest_keys)
        data_file = skill_md.manifest_file
        if added:
            data |= _without_empty_keys(added.data or {})
            data_file = added.file
        note_name(skill_md.instructions.front, result)
        note_name(data, result)
        if is_switched_off(skill_md.instructions.front):
            return None

        with problems_in(data_file, result):
            manifest = read_manifest(data, result.name)
        code = _script_runner_code(candidate, manifest, data_file, skill_md.instructions)
        skill = build_skill(self, manifest, skill_md.manifest_file, code, result, needs_worker=False)
        instructions = skill_md.instructions
        return replace(
            skill, instructions=instructions, scripts=instructions.scripts, parameters=READ_PARAMETERS, returns=None
        )

    def as_granted(self, skill: Skill, grants: list[Grant], config: Config) -> Skill:
        return as_granted(skill, grants, config)

    async def probe(self, skill: Skill, catalog: Catalog, runner: Runner) -> None:
        """Pass every edit, since there is no code to import."""

    def reject_early(self, skill: Skill, arguments: Any, catalog: Catalog) -> None:
        """Say which grant an argument needs. Validation would only call it an unknown key."""
        if not isinstance(arguments, dict):
            return
        if not skill.has_shell and (arguments.get("command") or arguments.get("write")):
            raise SkillError(_why_no_shell(skill, catalog), code="permission_denied")
        if not skill.needs_worker and skill.scripts and arguments.get("script"):
            message = f"{skill.name} may not run its scripts. Ask the user to review them and run: "
            raise SkillError(message + grant_command(skill, catalog), code="permission_denied")

    async def run(self, call: RunningCall) -> Result:
        from skillrack.kinds.markdown.advice import with_advice_on_path
        from skillrack.kinds.markdown.run import run_program
        from skillrack.kinds.markdown.serve import file_of, instructions_of

        given = call.arguments
        _check_combination(given)
        call.rewrite_failures(partial(with_advice_on_path, call=call))
        if "file" in given:
            return await file_of(call, given["file"])
        if "script" in given or "command" in given or given.get("write"):
            return await run_program(call)
        return await anyio.to_thread.run_sync(instructions_of, call)


def _why_no_shell(skill: Skill, catalog: Catalog) -> str:
    message = f"{skill.name} may not run commands or write files."
    why_open = why_files_are_open(catalog.config)
    if why_open:
        message += f" Here a shell could reach all the user's files, since {why_open}."
    return f"{message} To allow it, ask the user to run: {grant_command(skill, catalog, '--shell')}"


def _check_combination(given: dict[str, Any]) -> None:
    """Refuse arguments that cannot go together, so that none is passed over in silence."""
    for first, second in (("file", "script"), ("file", "command"), ("file", "write"), ("script", "command")):
        if given.get(first) and given.get(second):
            raise SkillError(f"Pass either {first} or {second}, not both.", "invalid_arguments", [first, second])
    if given.get("args") and "script" not in given:
        raise SkillError("args go with a script. Name one with `script`.", "invalid_arguments", ["script"])
    if given.get("stdin") and "script" not in given and "command" not in given:
        raise SkillError("stdin goes with a script or a command.", "invalid_arguments", ["stdin"])


def _foreign_keys(manifest: FolderManifest) -> list[str]:
    """The keys that are not ours, nor misspellings of ours. One is enough to mark another tool's manifest."""
    return sorted(key for key in manifest.keys if not closest_names(key, _KEYS_BESIDE_SKILL_MD, cutoff=0.8))


def _added_manifest(candidate: Candidate) -> FolderManifest | None:
    """The skill.yaml beside the SKILL.md, if there is one and it is ours."""
    if not manifest_names(candidate.listings[candidate.path]):
        return None
    manifest = candidate.manifest
    foreign_keys = _foreign_keys(manifest)
    if not foreign_keys:
        return manifest
    key = foreign_keys[0]
    reason = f"ignored: with the key {show_value(key)}, it is another tool's manifest. Remove that key if it is ours."
    warning = Problem(manifest.file.file, manifest.file.line_of((key,)), reason, candidate.result.name)
    candidate.result.warnings.append(warning)
    return None


def _without_empty_keys(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}


def _script_runner_code(
    candidate: Candidate, manifest: Manifest, manifest_file: ManifestFile, instructions: Instructions
) -> Code:
    """The code of the worker that runs the skill's scripts, with the packages that they need."""
    dependencies = listed_dependencies(manifest, manifest_file)
    dependencies += _usable_requirements(candidate, instructions)
    return Code(
        location=candidate.path,
        folder=candidate.path,
        entry=_SCRIPT_RUNNER_FILE,
        function="run",
        sources=_SCRIPT_RUNNER,
        assets=hash(tuple(candidate.result.asset_stamps.items())),
        requirements=collect(dependencies),
    )


def _usable_requirements(candidate: Candidate, instructions: Instructions) -> list[Dependency]:
    """The lines of requirements.txt and scripts/requirements.txt that can be installed.

    Any other line costs only a warning, since the instructions are of use without it.
    """
    if not instructions.scripts:
        return []
    result = candidate.result
    folders = [candidate.path]
    if "scripts/requirements.txt" in instructions.files:
        folders.append(os.path.join(candidate.path, "scripts"))

    usable = []
    for folder in folders:
        try:
            dependencies = list(from_requirements_file(folder, candidate.listings[folder], result.stamps))
        except ProblemError as error:
            result.warnings.append(replace(error.problem, skill=result.name))
            continue
        for dependency in dependencies:
            try:
                collect([dependency])
            except ProblemError as error:
                result.warnings.append(replace(error.problem, skill=result.name))
            else:
                usable.append(dependency)
    return usable[: limits.DEPENDENCIES // 2]  # The rest is room for the manifest's and a script's own.
