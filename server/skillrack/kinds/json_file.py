"""The kind of skill that is a manifest in NAME.json, with its function in NAME.py beside it.

The catalog offers each .json file that it finds as a `Candidate`. Reading one gives a skill, or None if it is switched
off or is no skill.
"""

import os
from typing import Any

from skillrack.kinds.build import build_skill, is_switched_off, listed_dependencies, note_name, problems_in
from skillrack.kinds.kind import Kind
from skillrack.kinds.single_file import are_skill_keys, looks_like_json_skill, read_file_code
from skillrack.models import NAME
from skillrack.problems import BadValue, ProblemError, show_value
from skillrack.skills.document import Document, read_document
from skillrack.skills.manifest import TEXT_KEYS, read_manifest
from skillrack.skills.manifest_file import ManifestFile
from skillrack.skills.names import with_name_as_title
from skillrack.skills.reader import Candidate
from skillrack.skills.requirements import collect, from_script_block
from skillrack.skills.skill import Skill, Traits

_SUFFIX = ".json"


class JsonFileKind(Kind):
    """Reads the JSON files that are meant as skills, and passes over all others.

    It keeps `Kind`'s own `claims`, which goes by `file_suffix`, and its `probe` and `run`, in a worker.
    """

    name = "json"
    traits = Traits(has_separate_schema=True)
    file_suffix = _SUFFIX

    def read(self, candidate: Candidate) -> Skill | None:
        result = candidate.result
        result.name_after(_stem(candidate.path))
        code_file = _code_file(candidate)
        document = _read_if_skill(candidate, code_file)
        if document is None:
            return None

        data = _with_usable_name(document.data)
        note_name(data, result)
        if is_switched_off(data):
            return None

        manifest_file = ManifestFile(candidate.path, text=document.text)
        code_name = f"{_stem(candidate.path)}.py"
        with problems_in(manifest_file, result):
            function = _pop_function(data, code_name)
            manifest = read_manifest(data, result.name)
            if not os.path.isfile(code_file):
                raise BadValue(("handler",), f"there is no {code_name} beside this file. Add it.")

        code = read_file_code(candidate.path, code_file, function, candidate.listings, result.stamps)
        dependencies = listed_dependencies(manifest, manifest_file)
        dependencies += from_script_block(code.sources[code.entry], code_file)
        return build_skill(self, manifest, manifest_file, code.with_requirements(collect(dependencies)), result)


def _stem(path: str) -> str:
    return os.path.basename(path)[: -len(_SUFFIX)]


def _code_file(candidate: Candidate) -> str:
    """The path of NAME.py, in whatever letter case it has. It need not exist."""
    folder = os.path.dirname(candidate.path)
    name = f"{_stem(candidate.path)}.py"
    present = candidate.listings[folder].named(name.lower())
    if present:
        name = present[0]
    return os.path.join(folder, name)


def _read_if_skill(candidate: Candidate, code_file: str) -> Document | None:
    """Parse the file, unless it is no skill or its code is switched off. Sets `is_skill` in the result."""
    path = candidate.path
    result = candidate.result
    result.stamps.take(path)
    result.stamps.take(code_file)
    has_code = os.path.isfile(code_file)

    result.is_skill = os.path.isfile(path) and (candidate.was_skill or looks_like_json_skill(path, has_code=has_code))
    if not result.is_skill:
        return None
    if not has_code and result.stamps.take(f"{code_file}.disabled"):  # A stamp is None if the file is missing.
        return None

    try:
        document = read_document(path, TEXT_KEYS)
    except ProblemError:
        if has_code or candidate.was_skill:
            raise
        result.is_skill = False
        return None

    result.is_skill = _is_manifest(document.data, has_code=has_code)
    if not result.is_skill:
        return None
    return document


def _is_manifest(data: Any, *, has_code: bool) -> bool:
    if not isinstance(data, dict):
        return False
    if not are_skill_keys({key.lower() for key in data}, has_code=has_code):
        return False
    # Other tools have a "handler" too, such as "index.handler".
    return has_code or str(data.get("handler", "")).isidentifier()


def _with_usable_name(data: dict[str, Any]) -> dict[str, Any]:
    """Turn a name that no tool can have, such as one with spaces, into the title."""
    name = data.get("name")
    if isinstance(name, str) and not NAME.fullmatch(name):
        return with_name_as_title(data)
    return data


def _pop_function(data: dict[str, Any], code_name: str) -> str:
    """Take out the "handler" key, which this kind has in place of `execute`, and give the function's name."""
    function = data.pop("handler", "run")
    reason = f'name the function in {code_name} with "handler", such as "handler": "run", got {show_value(function)}.'
    if "execute" in data:
        raise BadValue(("execute",), reason)
    if not isinstance(function, str) or not function.strip().isidentifier():
        raise BadValue(("handler",), reason)
    return function.strip()
