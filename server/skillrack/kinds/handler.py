"""The usual kind of skill: a folder with a skill.yaml and a Python function in handler.py.

The catalog offers each folder that it finds as a `Candidate`. Reading one gives a skill, or None if it is switched off.
"""

import os
import sys
from dataclasses import replace
from typing import Any

from skillrack.kinds.build import build_skill, is_switched_off, listed_dependencies, note_name, problems_in
from skillrack.kinds.kind import Kind
from skillrack.kinds.markdown.read import SkillMd, read_skill_md
from skillrack.problems import BadValue, ProblemError
from skillrack.schema.prepare import Warnings
from skillrack.skills.code import Code, read_files
from skillrack.skills.disk import INSTRUCTIONS_NAME
from skillrack.skills.manifest import Manifest, read_manifest
from skillrack.skills.reader import Candidate
from skillrack.skills.requirements import collect, from_requirements_file, from_script_block
from skillrack.skills.skill import Skill, Traits

_KEYS_FROM_SKILL_MD = ("name", "description", "version")


class HandlerKind(Kind):
    """Reads a folder's manifest and all of its Python files. It keeps `Kind`'s own `probe` and `run`, in a worker."""

    name = "handler"
    traits = Traits(has_separate_schema=True)

    def claims(self, candidate: Candidate) -> bool:
        return candidate.is_skill_folder

    def read(self, candidate: Candidate) -> Skill | None:
        data = candidate.manifest.data
        note_name(data, candidate.result)
        if is_switched_off(data):
            return None
        if not candidate.listings[candidate.path].named(INSTRUCTIONS_NAME):
            return self._build(candidate, data)
        if data is None:
            data = {}  # The SKILL.md can supply all that is required.
        return self._build_with_skill_md(candidate, data)

    def _build_with_skill_md(self, candidate: Candidate, data: Any) -> Skill | None:
        """Make the skill, with the instructions and a few keys from the SKILL.md beside the handler."""
        result = candidate.result
        try:
            skill_md = read_skill_md(candidate, hides_code=True)
        except ProblemError as error:  # The handler works without it.
            result.warnings.append(replace(error.problem, skill=result.name))
            return self._build(candidate, data)

        data = _with_inherited_keys(data, skill_md)
        note_name(skill_md.instructions.front, result)
        note_name(data, result)
        if is_switched_off(skill_md.instructions.front):
            return None
        skill = self._build(candidate, data)
        if skill is None:
            return None
        return replace(skill, instructions=skill_md.instructions)

    def _build(self, candidate: Candidate, data: Any) -> Skill | None:
        manifest_file = candidate.manifest.file
        with problems_in(manifest_file, candidate.result) as warnings:
            manifest = read_manifest(data, candidate.result.name)
            code = _read_code(candidate, manifest, warnings)
        if code is None:
            return None
        code = _with_dependencies(code, candidate, manifest)
        return build_skill(self, manifest, manifest_file, code, candidate.result)


def _with_inherited_keys(data: Any, skill_md: SkillMd) -> Any:
    if not isinstance(data, dict):
        return data  # `read_manifest` says what is wrong with it.
    inherited = {key: value for key, value in skill_md.manifest_keys.items() if key in _KEYS_FROM_SKILL_MD}
    return inherited | data


def _read_code(candidate: Candidate, manifest: Manifest, warnings: Warnings) -> Code | None:
    """The folder's Python files. None if the one that `execute` names is switched off."""
    folder = candidate.path
    result = candidate.result
    wanted_file, _, function = manifest.execute.partition(":")
    files = read_files(folder, candidate.listings, result.stamps, result.asset_stamps)

    entry = _find_in_any_case(wanted_file, list(files.sources))
    if entry is None:
        if os.path.exists(os.path.join(folder, wanted_file + ".disabled")):
            return None
        raise BadValue(
            ("execute",), f"there is no {wanted_file} in the folder. Add it, or name another with `execute`."
        )

    helper_modules = {name.removesuffix(".py") for name in files.sources if name != entry}
    for module in sorted(helper_modules & sys.stdlib_module_names):
        warnings.append(((), f"{module}.py has the name of a standard module, so an import may get either. Rename it."))

    return Code(
        location=folder,
        folder=folder,
        entry=entry,
        function=function,
        sources=files.sources,
        assets=files.assets,
        links=files.links,
        origin=_folder_behind_link(candidate),
    )


def _find_in_any_case(wanted: str, names: list[str]) -> str | None:
    if wanted in names:
        return wanted
    by_lower_case = {name.lower(): name for name in names}
    return by_lower_case.get(wanted.lower())


def _folder_behind_link(candidate: Candidate) -> str | None:
    """The folder where the manifest really is, if it is a symlink."""
    file = candidate.manifest.file.file
    if os.path.basename(file) not in candidate.listings[candidate.path].links:
        return None
    return os.path.dirname(os.path.realpath(file))


def _with_dependencies(code: Code, candidate: Candidate, manifest: Manifest) -> Code:
    """Add the packages that the manifest, requirements.txt and the handler's `# /// script` block ask for."""
    listing = candidate.listings[code.folder]
    dependencies = listed_dependencies(manifest, candidate.manifest.file)
    dependencies += from_requirements_file(code.folder, listing, candidate.result.stamps, code.origin)
    dependencies += from_script_block(code.sources[code.entry], os.path.join(code.folder, code.entry))
    if not dependencies:
        return code
    return code.with_requirements(collect(dependencies))
