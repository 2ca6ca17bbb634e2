"""`@skill` functions in a *.skill.py file. Only a worker can read one, so this works from what a worker has said."""

import ast
import contextlib
import hashlib
import json
import os
import re
import time
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

from skillrack import limits
from skillrack.files import write_private
from skillrack.kinds.build import assemble, is_switched_off, located
from skillrack.kinds.json_file import shared_folder_code
from skillrack.problems import BadValue, KeyPath, Problem, ProblemError
from skillrack.runtime.typed import DESCRIBE, TYPED
from skillrack.schema.prepare import prepare_returns
from skillrack.skills.code import Code, syntax_fault
from skillrack.skills.disk import DECORATED_SUFFIX, Listings
from skillrack.skills.manifest import read_manifest
from skillrack.skills.requirements import Dependency, collect, from_script_block
from skillrack.skills.skill import ManifestFile, ReadResult, Skill

# Long enough for one reload to use a failure. After that, saving the file tries it again.
_FAILURE_SECONDS = 3
# The docstring parser drops sections that it does not know.
_CAUTION = re.compile(r"^(?:Warning|Caution|Note|Important|注意|警告)s?[:：].*(?:\n[ \t]+.*)*", re.MULTILINE)
Description = list[dict[str, Any]]


class Descriptions:
    """What workers have said of each file's content. Successes are kept in the state folder too."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, Description | Problem, float]] = {}
        self._version = version("skillrack")

    def get(self, code: Code, state: str) -> Description | Problem | None:
        digest, found, expires = self._known.get(code.location, ("", [], 0))
        if digest == code.digest and time.monotonic() < expires:
            return found
        with (
            contextlib.suppress(OSError, ValueError, TypeError),
            open(self._file(code, state), encoding="utf-8") as file,
        ):
            key, found = json.load(file)
            return found if key == [code.digest, self._version] else None
        return None

    def put(self, code: Code, state: str, found: Description | Problem) -> None:
        lasts = _FAILURE_SECONDS if isinstance(found, Problem) else float("inf")
        self._known[code.location] = code.digest, found, time.monotonic() + lasts
        if not isinstance(found, Problem):
            with contextlib.suppress(OSError):
                write_private(self._file(code, state), json.dumps([[code.digest, self._version], found]))

    def _file(self, code: Code, state: str) -> str:
        return os.path.join(state, "described", hashlib.sha256(os.fsencode(code.location)).hexdigest()[:32] + ".json")


def read_decorated(
    path: str, listings: Listings, whole: ReadResult, descriptions: Descriptions, state: str
) -> dict[str, ReadResult]:
    """A reading for each function. Nothing if there is only `whole` to tell."""
    whole.name = whole.name[: -len(DECORATED_SUFFIX)]
    whole.stamps.take(path)
    if not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "skipped: the link dangles, loops or leads to no file."))
    code = shared_folder_code(path, path, DESCRIBE, listings, whole.stamps)
    if fault := syntax_fault(code):
        raise ProblemError(fault)
    source = code.sources[code.entry]
    code = code.needing(collect([*_declared(source, path), *from_script_block(source, path)]))
    described = descriptions.get(code, state)
    if described is None:
        whole.undescribed = code
        return {}
    if isinstance(described, Problem):
        raise ProblemError(described)
    if not described:
        raise ProblemError(Problem(path, 1, "the file has no @skill function. Add one, or rename the file."))
    readings = {}
    for entry in described:
        place = f"{path}::{entry['function']}"
        reading = readings[place] = replace(whole, name=entry["function"], warnings=[])
        try:
            reading.skill = _skill(entry, replace(code, location=place, function=TYPED + entry["function"]), reading)
        except ProblemError as error:
            reading.problem = replace(error.problem, skill=reading.name)
    return readings


def _declared(source: bytes, path: str) -> list[Dependency]:
    """The file may import its dependencies at the top, so they must be known before it can be read."""
    if b"dependencies" not in source or len(source) > limits.MANIFEST_BYTES:
        return []
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    calls = [call for function in functions for call in function.decorator_list if isinstance(call, ast.Call)]
    listed = [keyword.value for call in calls for keyword in call.keywords if keyword.arg == "dependencies"]
    texts = [node for value in listed for node in ast.walk(value) if isinstance(node, ast.Constant)]
    return [Dependency(node.value, path, node.lineno) for node in texts if isinstance(node.value, str)]


def _line_of(line: int, location: KeyPath) -> int:
    return line


def _skill(entry: dict[str, Any], code: Code, reading: ReadResult) -> Skill | None:
    import docstring_parser

    written, options = ManifestFile(code.path(code.entry), partial(_line_of, entry["line"])), entry["options"]
    if is_switched_off(options, reading):
        return None
    with located(written, reading):
        if entry["fault"]:
            raise BadValue((), f"{entry['function']}: {entry['fault']}")
        for key in options.keys() & {"execute", "parameters"}:
            raise BadValue((), f"@skill takes no {key}: that comes from the function.")
        docstring = docstring_parser.parse(entry["docstring"])
        properties = dict(entry["parameters"].get("properties", {}))
        for documented in docstring.params:
            if documented.arg_name in properties and documented.description:
                told = " ".join(documented.description.split())
                properties[documented.arg_name] = {"description": told, **properties[documented.arg_name]}
        about = (docstring.description or "").strip()
        cautions = (
            " ".join(each.split()) for each in _CAUTION.findall(entry["docstring"]) if each.strip() not in about
        )
        derived = {
            "description": "\n".join([about, *cautions]).strip() or None,
            "parameters": {**entry["parameters"], "properties": properties},
            "returns": _servable(entry["returns"]),
        }
        manifest = read_manifest(derived | options, reading.name)
        installed = code.requirements.packages if code.requirements else ()
        asked = collect([Dependency(text, written.file, entry["line"]) for text in manifest.dependencies])
        if asked and not set(asked.packages) <= set(installed):
            raise BadValue((), "dependencies must be written out as a list in @skill(...), or in a script block.")
    return assemble("decorator", manifest, code, written, reading)


def _servable(returns: dict[str, Any] | None) -> dict[str, Any] | None:
    """A return type that makes no servable schema, such as a recursive one, only goes unchecked."""
    try:
        return returns if returns and prepare_returns(returns, []) else None
    except BadValue:
        return None
