"""An Agent Skills folder: instructions in SKILL.md, with files and scripts beside it."""

import hashlib
import os
import re
from dataclasses import replace
from typing import Any

from skillrack import limits
from skillrack.kinds.build import assemble, is_switched_off, listed_dependencies, located
from skillrack.kinds.markdown.frontmatter import FrontMatter, split
from skillrack.models import NAME
from skillrack.problems import Problem, ProblemError, printable, read_text, show_value
from skillrack.runtime.scripts import INTERPRETERS
from skillrack.schema.prepare import prepare_parameters
from skillrack.skills.code import Code, walk_files
from skillrack.skills.disk import INSTRUCTIONS_NAME, MANIFEST_NAMES, Listings
from skillrack.skills.instructions import Instructions, is_bundled
from skillrack.skills.manifest import BUILT_IN, VERSION, read_manifest
from skillrack.skills.requirements import Dependency, collect, from_requirements_file
from skillrack.skills.skill import ManifestFile, ReadResult, Skill

_DESCRIPTION_CHARS = 4000
_RUNNER = {"_scripts.py": b"from skillrack.runtime.scripts import run"}
_PATH = {"type": "string", "minLength": 1, "maxLength": 1000}
_FILE = {"file": {**_PATH, "description": "A bundled file to read. Leave everything out to get the instructions."}}
_SCRIPT = {
    "script": {**_PATH, "description": "A bundled Python, shell or Node script to run, such as scripts/convert.py."},
    "args": {
        "type": "array",
        "items": {"type": "string", "maxLength": 100_000},
        "maxItems": 1000,
        "description": "The script's arguments, one word each. No shell reads them.",
    },
}
_TO_READ = prepare_parameters({"properties": _FILE}, [])
_TO_RUN = prepare_parameters({"properties": _FILE | _SCRIPT}, [])


def read_guide(
    folder: str, listings: Listings, reading: ReadResult, *, hides_code: bool = False
) -> tuple[Instructions, dict[str, Any], ManifestFile]:
    """With the manifest keys that it stands for. No other key of the front matter is ours."""
    name = listings[folder].named(INSTRUCTIONS_NAME)[0]
    path = os.path.join(folder, name)
    reading.stamps.take(path)
    text, front = _read(path, is_link=name in listings[folder].links)
    keys = _manifest_keys(front, printable(os.path.basename(folder)))
    if "description" not in keys:
        raise ProblemError(Problem(path, 1, "the file is empty. It needs a description or instructions."))
    reading.warnings += [Problem(path, line, reason, keys["name"]) for line, reason in front.warnings]
    hidden = (INSTRUCTIONS_NAME, "tests.yaml", *MANIFEST_NAMES)
    files = []
    for file, its_path, is_linked in walk_files(folder, listings, reading.stamps):
        reading.asset_stamps.take(its_path)
        is_hidden = file.lower() in hidden or (hides_code and file.lower().endswith(".py"))
        if not is_hidden and printable(file) == file and (not is_linked or is_bundled(its_path, folder)):
            files.append(file)
    files.sort()
    guide = Instructions(path, text, front.data, front.body, tuple(files), tuple(filter(_is_script, files)))
    return guide, keys, ManifestFile(path, lambda location: front.lines.get(str(location[0])) if location else None)


def _is_script(file: str) -> bool:
    extension = os.path.splitext(file)[1].lower()
    return extension in INTERPRETERS or (not extension and file.startswith(("scripts/", "bin/")))


def _read(path: str, *, is_link: bool) -> tuple[str, FrontMatter]:
    if is_link and not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "skipped: the link dangles, loops or leads to no file."))
    text = read_text(path, limits.MANIFEST_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise ProblemError(Problem(path, 1, "the file is binary, or its encoding is not UTF-8. Save it as UTF-8."))
    front = split(text)
    if is_link and not is_bundled(path, os.path.dirname(path)):
        # Its text goes to clients, so the link must lead to a skill and not to just any file.
        target = os.path.basename(os.path.realpath(path)).lower()
        if target != INSTRUCTIONS_NAME and not (re.fullmatch(r"[^.].*\.md", target) and "description" in front.data):
            reason = "skipped: the link must lead to a SKILL.md, or to a Markdown file with a description."
            raise ProblemError(Problem(path, None, reason))
    return text, front


def _manifest_keys(front: FrontMatter, folder_name: str) -> dict[str, Any]:
    def text(key: str, within: object = front.data) -> str:
        value = within.get(key) if isinstance(within, dict) else None
        return value.strip() if isinstance(value, str) else ""

    def warn(key: str, reason: str) -> None:
        front.warnings.append((front.lines.get(key, 1), reason))

    given, metadata = text("name"), front.data.get("metadata")
    name = given if NAME.fullmatch(given) else _fit_name(folder_name)
    keys: dict[str, Any] = {"name": f"{name}-skill" if name in BUILT_IN else name, "timeout": 60}
    if given and given != keys["name"]:
        keys["title"] = given[:200]
        warn(
            "name", f"name {show_value(given)} cannot be a tool's, so it is the title, and the tool is {keys['name']}."
        )
    if not (description := text("description")):
        paragraphs = [" ".join(part.split()) for part in re.split(r"\n\s*\n|^(#.*)$", front.body, flags=re.M) if part]
        prose = [part for part in paragraphs if re.match(r"\w", part)] or [part.strip("#- ") for part in paragraphs]
        description = next(filter(None, prose), given)[:300]
        if front.is_present:
            warn("description", "there is no description, so the start of the text stands in. Add one.")
    if len(description) > _DESCRIPTION_CHARS:
        warn("description", f"description is cut to {_DESCRIPTION_CHARS} characters. Move the rest into the body.")
    version = text("version") or text("version", metadata)
    if version and not VERSION.fullmatch(version):
        warn("version", f'version {show_value(version)} is ignored. Write it like "1.2.0".')
        version = ""
    if "permissions" in front.data:
        warn("permissions", "permissions in the front matter are ignored. Ask for them in a skill.yaml beside it.")
    optional = {
        "description": description[:_DESCRIPTION_CHARS],
        "version": version,
        "use_when": text("when_to_use")[:_DESCRIPTION_CHARS],
        "owner": text("owner", metadata) or text("author", metadata),
    }
    return keys | {key: value for key, value in optional.items() if value}


def _fit_name(name: str) -> str:
    if NAME.fullmatch(name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:40]
    return stem if stem and name.isascii() else f"{stem or 'skill'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def guide_skill(
    folder: str, listings: Listings, reading: ReadResult, extra: dict[str, Any], extra_written: ManifestFile | None
) -> Skill | None:
    """`extra` is the skill.yaml beside it, whose keys come first."""
    guide, keys, written = read_guide(folder, listings, reading)
    data = keys | {key: value for key, value in extra.items() if value is not None}
    if is_switched_off(guide.front, reading) | is_switched_off(data, reading):
        return None
    with located(extra_written or written, reading):
        manifest = read_manifest(data, reading.name)
    wanted = [*listed_dependencies(manifest, extra_written or written), *_required(folder, listings, reading, guide)]
    assets = hash(tuple(reading.asset_stamps.items()))
    code = Code(folder, folder, "_scripts.py", "run", _RUNNER, assets, requirements=collect(wanted))
    skill = replace(assemble("markdown", manifest, code, written, reading), instructions=guide, returns=None)
    # Until its scripts are granted, all that it can do is be read.
    harmless = (
        manifest
        if "destructive" in manifest.tags
        else manifest.changed(tags=tuple(dict.fromkeys((*manifest.tags, "read_only"))))
    )
    scripted = replace(skill, parameters=_TO_RUN) if guide.scripts else None
    return replace(skill, manifest=harmless, parameters=_TO_READ, with_scripts=scripted)


def _required(folder: str, listings: Listings, reading: ReadResult, guide: Instructions) -> list[Dependency]:
    """A line that cannot be installed costs a warning: the instructions are of use without it."""
    usable = []
    for place in (folder, os.path.join(folder, "scripts")) if guide.scripts else ():
        try:
            is_ours = place == folder or "scripts/requirements.txt" in guide.files
            for wanted in from_requirements_file(place, listings[place], reading.stamps) if is_ours else ():
                try:
                    collect([wanted])
                    usable.append(wanted)
                except ProblemError as error:
                    reading.warnings.append(replace(error.problem, skill=reading.name))
        except ProblemError as error:
            reading.warnings.append(replace(error.problem, skill=reading.name))
    return usable[: limits.DEPENDENCIES // 2]
