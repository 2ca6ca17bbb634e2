"""Skills that share their folder: NAME.json beside NAME.py, and what these have in common with *.skill.py files."""

import os
import re
import sys

from skillrack import limits
from skillrack.kinds.build import assemble, is_switched_off, listed_dependencies, located
from skillrack.models import NAME
from skillrack.problems import BadValue, ProblemError, show_value
from skillrack.skills.code import Code, imported_words, read_files, read_source
from skillrack.skills.disk import DECORATED_SUFFIX, Listings, Stamps
from skillrack.skills.document import read_document
from skillrack.skills.manifest import TEXT_KEYS, read_manifest
from skillrack.skills.requirements import collect, from_script_block
from skillrack.skills.skill import ManifestFile, ReadResult, Skill

_SIGNS = re.compile(rb"""["'](handler|description|parameters)["']\s*:""", re.IGNORECASE)


def _has_signs(path: str, *, has_code: bool) -> bool:
    """Judged from its bytes, so that a skill with a syntax error is reported, and any other broken file is not."""
    try:
        with open(path, "rb") as file:
            content = file.read(limits.MANIFEST_BYTES).replace(b"\0", b"")
    except OSError:
        return has_code
    if not content:  # As a failed save leaves it.
        return has_code
    signs = {sign.lower() for sign in _SIGNS.findall(content)}
    return _is_skill({sign.decode() for sign in signs}, has_code=has_code)


def _is_skill(keys: set[str], *, has_code: bool) -> bool:
    signs = keys & {"handler", "description", "parameters"}
    return (has_code and ("handler" in signs or len(signs) == 2)) or ("handler" in signs and len(signs) >= 2)


def _is_a_skills_code(path: str) -> bool:
    twin = path.removesuffix(".py") + ".json"
    return path.endswith(DECORATED_SUFFIX) or (os.path.isfile(twin) and _has_signs(twin, has_code=True))


def read_json_skill(path: str, listings: Listings, reading: ReadResult, *, was_skill: bool) -> Skill | None:
    folder, stem = os.path.dirname(path), os.path.basename(path)[: -len(".json")]
    listing, reading.name = listings[folder], reading.name[: -len(".json")]
    code_file = os.path.join(folder, next(iter(listing.named(f"{stem}.py".lower())), f"{stem}.py"))
    reading.stamps.take(path)
    reading.stamps.take(code_file)
    has_code = os.path.isfile(code_file)
    reading.is_skill = os.path.isfile(path) and (was_skill or _has_signs(path, has_code=has_code))
    if not reading.is_skill or (not has_code and reading.stamps.take(f"{code_file}.disabled")):
        return None
    try:
        document = read_document(path, TEXT_KEYS)
    except ProblemError:
        reading.is_skill = has_code or was_skill
        if reading.is_skill:
            raise
        return None
    data, written = document.data, ManifestFile(path, document.line_of)
    reading.is_skill = (
        isinstance(data, dict)
        and _is_skill({key.lower() for key in data}, has_code=has_code)
        # Other tools have a "handler" too, such as "index.handler".
        and (has_code or str(data.get("handler", "")).isidentifier())
    )
    if not reading.is_skill:
        return None
    if isinstance(name := data.get("name"), str) and not NAME.fullmatch(name):
        data = {"title": name, **data, "name": None}
    if is_switched_off(data, reading):
        return None
    with located(written, reading):
        function = data.pop("handler", "run")
        if not isinstance(function, str) or not function.strip().isidentifier() or "execute" in data:
            reason = (
                f'name the function in {stem}.py with "handler", such as "handler": "run", got {show_value(function)}.'
            )
            raise BadValue(("execute" if "execute" in data else "handler",), reason)
        manifest = read_manifest(data, reading.name)
        if not has_code:
            raise BadValue(("handler",), f"there is no {stem}.py beside this file. Add it.")
    code = shared_folder_code(path, code_file, function.strip(), listings, reading.stamps)
    wanted = [*listed_dependencies(manifest, written), *from_script_block(code.sources[code.entry], code_file)]
    return assemble("json", manifest, code.needing(collect(wanted)), written, reading)


def shared_folder_code(place: str, file: str, function: str, listings: Listings, stamps: Stamps) -> Code:
    """The file, and the modules and packages beside it that it imports. Other skills' files are not among them."""
    folder, entry = os.path.split(file)
    sources, links, tried = {entry: read_source(file, stamps, limits.CODE_BYTES)}, {}, set(sys.stdlib_module_names)
    while words := sorted(imported_words(sources.values()) - tried):
        tried.update(words)
        for word in words[: limits.DEPENDENCIES]:
            stem, room = os.path.join(folder, word), limits.CODE_BYTES - sum(map(len, sources.values()))
            if stamps.take(f"{stem}.py") and os.path.isfile(f"{stem}.py"):
                if not _is_a_skills_code(f"{stem}.py"):
                    sources[f"{word}.py"] = read_source(f"{stem}.py", stamps, room)
            elif stamps.take(stem) and os.path.isdir(stem) and not listings[stem].is_skill:
                for name, text in read_files(stem, listings, stamps, Stamps(), room).sources.items():
                    if not _is_a_skills_code(os.path.join(stem, name)):
                        sources[f"{word}/{name}"] = text
    real_folder = os.path.realpath(folder)
    for name in sources:
        if (real := os.path.realpath(os.path.join(folder, name))) != os.path.join(real_folder, *name.split("/")):
            links[name] = real
    # A linked definition brings its own folder's code along, as a linked manifest does.
    real = os.path.realpath(place)
    is_definition = os.path.islink(place) and (place != file or real.lower().endswith(DECORATED_SUFFIX))
    return Code(
        place, folder, entry, function, sources, links=links, origin=os.path.dirname(real) if is_definition else None
    )
