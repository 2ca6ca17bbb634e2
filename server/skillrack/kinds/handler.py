"""A folder with skill.yaml and a handler, or with a SKILL.md, or with both."""

import os
import sys
from dataclasses import replace
from typing import Any

from skillrack.kinds.build import assemble, is_switched_off, listed_dependencies, located
from skillrack.kinds.markdown.read import guide_skill, read_guide
from skillrack.kinds.workflow.read import workflow_skill
from skillrack.problems import BadValue, Problem, ProblemError, closest_names, show_value
from skillrack.skills.code import Code, read_files
from skillrack.skills.disk import DISABLED_MANIFEST_NAMES, INSTRUCTIONS_NAME, MANIFEST_NAMES, Listings
from skillrack.skills.document import read_document
from skillrack.skills.manifest import TEXT_KEYS, Manifest, read_manifest
from skillrack.skills.requirements import collect, from_requirements_file, from_script_block
from skillrack.skills.skill import ManifestFile, ReadResult, Skill


def read_folder(folder: str, listings: Listings, reading: ReadResult) -> Skill | None:
    listing = listings[folder]
    reading.stamps[folder] = listing.stamp
    names, has_guide = listing.named(*MANIFEST_NAMES), bool(listing.named(INSTRUCTIONS_NAME))
    if not names and listing.named(*DISABLED_MANIFEST_NAMES):
        return None
    has_handler = bool(listing.named("handler.py", "handler.py.disabled"))
    if has_guide and (len(names) > 1 or not has_handler):
        # Other tools put a skill.json of their own beside a SKILL.md, with permissions that are not ours.
        names = [name for name in names if not name.lower().endswith(".json")]
    reading.yields_name = has_guide and not (names and has_handler)
    if not names:
        return guide_skill(folder, listings, reading, {}, None)
    if len(names) > 1:
        raise ProblemError(Problem(folder, None, f"the folder has both {' and '.join(names)}. Keep one."))
    path = os.path.join(folder, names[0])
    reading.stamps.take(path)
    if names[0] in listing.links and not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "the link does not lead to a file."))
    document = read_document(path, TEXT_KEYS)
    data, written = document.data, ManifestFile(path, document.line_of)
    keys = set(data) if isinstance(data, dict) else set()
    if names[0] in listing.links and not keys & Manifest.model_fields.keys() - {"name", "version"}:
        # An error about its keys would quote a file that may be anything.
        raise ProblemError(Problem(path, None, "the link does not lead to a manifest."))
    foreign = (
        sorted(key for key in keys if not closest_names(key, Manifest.model_fields, cutoff=0.8))
        if reading.yields_name
        else []
    )
    if foreign:
        reason = f"ignored: with the key {show_value(foreign[0])}, it is another tool's manifest. Remove that key if it is ours."
        reading.warnings.append(Problem(path, document.line_of((foreign[0],)), reason, reading.name))
        return guide_skill(folder, listings, reading, {}, None)
    if is_switched_off(data, reading):
        return None
    if (
        reading.yields_name
        and (data is None or isinstance(data, dict))
        and not keys & {"execute", "parameters", "steps"}
    ):
        return guide_skill(folder, listings, reading, data or {}, written)
    reading.yields_name = False
    if "steps" in keys:
        return workflow_skill(folder, data, written, reading)
    return _handler_skill(folder, {} if data is None and has_guide else data, written, listings, reading)


def _handler_skill(
    folder: str, data: Any, written: ManifestFile, listings: Listings, reading: ReadResult
) -> Skill | None:
    listing, guide = listings[folder], None
    if listing.named(INSTRUCTIONS_NAME):
        try:
            guide, keys, _ = read_guide(folder, listings, reading, hides_code=True)
        except ProblemError as error:  # The handler does not need it.
            reading.warnings.append(replace(error.problem, skill=reading.name))
        else:
            inherited = {key: keys[key] for key in ("name", "description", "version") if key in keys}
            data = inherited | data if isinstance(data, dict) else data
            if is_switched_off(guide.front, reading) | is_switched_off(data, reading):
                return None
    with located(written, reading) as warnings:
        manifest = read_manifest(data, reading.name)
        wanted, _, function = manifest.execute.partition(":")
        files = read_files(folder, listings, reading.stamps, reading.asset_stamps)
        entry = (
            wanted if wanted in files.sources else {name.lower(): name for name in files.sources}.get(wanted.lower())
        )
        if entry is None:
            if os.path.exists(os.path.join(folder, wanted + ".disabled")):
                return None
            raise BadValue(("execute",), f"there is no {wanted} in the folder. Add it, or name another with `execute`.")
        for stem in sorted(
            {name.removesuffix(".py") for name in files.sources if name != entry} & sys.stdlib_module_names
        ):
            warnings.append(
                ((), f"{stem}.py has the name of a standard module, so an import may get either. Rename it.")
            )
    origin = (
        os.path.dirname(os.path.realpath(written.file)) if os.path.basename(written.file) in listing.links else None
    )
    requirements = collect(
        [
            *listed_dependencies(manifest, written),
            *from_requirements_file(folder, listing, reading.stamps, origin),
            *from_script_block(files.sources[entry], os.path.join(folder, entry)),
        ]
    )
    code = Code(folder, folder, entry, function, files.sources, files.assets, files.links, origin, requirements)
    skill = assemble("handler", manifest, code, written, reading)
    return replace(skill, instructions=guide) if guide else skill
