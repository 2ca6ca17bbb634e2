"""From a manifest's data to a skill: the steps that every form shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from skillrack.problems import BadValue, Problem, ProblemError, format_key_path, printable
from skillrack.schema.prepare import Warnings, prepare_parameters, prepare_returns
from skillrack.schema.schema import Schema
from skillrack.skills.code import Code
from skillrack.skills.manifest import Manifest
from skillrack.skills.requirements import Dependency
from skillrack.skills.skill import Form, ManifestFile, ReadResult, Skill

_LONGEST_SAFE_NAME = 48


@contextmanager
def located(written: ManifestFile, reading: ReadResult) -> Iterator[Warnings]:
    """Gives the faults and warnings of its block their file and line."""
    warnings: Warnings = []
    try:
        yield warnings
    except BadValue as bad:
        raise ProblemError(Problem(written.file, written.line_of(bad.key_path) or 1, bad.reason)) from None
    reading.warnings += [Problem(written.file, written.line_of(at), why, reading.name) for at, why in warnings]


def is_switched_off(data: Any, reading: ReadResult) -> bool:
    """Asked before anything else is checked: off must not leave the last good version on. Also notes the name."""
    if not isinstance(data, dict):
        return False
    if isinstance(data.get("name"), str):
        reading.name = data["name"][:64]
    return str(data.get("enabled")).lower() in ("false", "no", "off", "0", "0.0", "n", "f")


def listed_dependencies(manifest: Manifest, written: ManifestFile) -> list[Dependency]:
    listed = enumerate(manifest.dependencies)
    return [Dependency(text, written.file, written.line_of(("dependencies", at))) for at, text in listed]


def assemble(form: Form, manifest: Manifest, code: Code, written: ManifestFile, reading: ReadResult) -> Skill:
    with located(written, reading) as warnings:
        for key in ("steps", "output") if form != "workflow" else ():
            if getattr(manifest, key):
                raise BadValue((key,), f"{key} belongs to a workflow: a skill.yaml with `steps` in place of a handler.")
        if len(manifest.name) > _LONGEST_SAFE_NAME:
            warnings.append((("name",), f"name is over {_LONGEST_SAFE_NAME} characters; some clients add a prefix."))
        parameters = _schema("parameters", prepare_parameters, manifest.parameters, warnings)
        returns = None if manifest.returns is None else _schema("returns", prepare_returns, manifest.returns, warnings)
    category = manifest.category or (reading.category and printable(reading.category))
    return Skill(form, manifest, category, parameters, returns, code, written)


def _schema(key: str, prepare: Callable[[Any, Warnings], Schema], written: Any, warnings: Warnings) -> Schema:
    found: Warnings = []
    try:
        schema = prepare(written, found)
    except BadValue as bad:
        raise BadValue((key, *bad.key_path), f"{format_key_path((key, *bad.key_path))} {bad.reason}") from None
    warnings += [((key, *at), f"{format_key_path((key, *at))} {reason}") for at, reason in found]
    return schema
