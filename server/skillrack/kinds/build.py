"""The steps from a manifest's data to a `Skill` that every kind shares.

A kind is one way of writing a skill. It parses its own files into the keys of skill.yaml, and then calls these.
`result` is the catalog's record of the folder or file that is being read, and takes its name and warnings.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from skillrack.problems import BadValue, Problem, ProblemError, did_you_mean, format_key_path, printable
from skillrack.schema.prepare import Warnings, prepare_parameters, prepare_returns
from skillrack.schema.schema import Schema
from skillrack.skills.code import Code
from skillrack.skills.manifest import Manifest, is_off
from skillrack.skills.manifest_file import ManifestFile
from skillrack.skills.read_result import ReadResult
from skillrack.skills.reader import SkillReader
from skillrack.skills.requirements import Dependency
from skillrack.skills.skill import Skill

_LONGEST_NAME = 64
_LONGEST_SAFE_NAME = 48
# The keys that only some kinds take, each with where it belongs.
_HOMES_OF_KEYS = {
    **dict.fromkeys(("steps", "output", "durable"), "a workflow: a skill.yaml with `steps`"),
    **dict.fromkeys(("command", "stdin", "stdout"), "a command: a skill.yaml with `command`"),
    "server": "an MCP server: a skill.yaml with `server`",
    "env": "a program: a skill.yaml with `command` or `server`",
}


@contextmanager
def problems_in(manifest_file: ManifestFile, result: ReadResult) -> Iterator[Warnings]:
    """Give a file and a line to what goes wrong in a block.

    A `BadValue` becomes a `ProblemError`. Each (key path, reason) added to the yielded list becomes a warning.
    """
    warnings: Warnings = []
    try:
        yield warnings
    except BadValue as bad:
        raise ProblemError(manifest_file.error_at(bad.key_path, bad.reason)) from None
    for key_path, reason in warnings:
        result.warnings.append(Problem(manifest_file.file, manifest_file.line_of(key_path), reason, result.name))


def note_name(data: Any, result: ReadResult) -> None:
    """Take the name from a manifest's data before it is checked, so that a broken skill still claims that name."""
    if not isinstance(data, dict):
        return
    name = data.get("name")
    if isinstance(name, str) and name.isascii() and name != result.name:  # Any other name is only the title.
        result.name = name[:_LONGEST_NAME]
        result.own_name = None


def is_switched_off(data: Any) -> bool:
    """Whether a manifest's data has `enabled: false`.

    Ask this before checking the manifest. Otherwise a mistake in it would keep the last good version on.
    """
    return isinstance(data, dict) and is_off(data.get("enabled"))


def listed_dependencies(manifest: Manifest, manifest_file: ManifestFile) -> list[Dependency]:
    """The packages under the manifest's `dependencies`, each with its line."""
    dependencies = []
    for index, text in enumerate(manifest.dependencies):
        line = manifest_file.line_of(("dependencies", index))
        dependencies.append(Dependency(text, manifest_file.file, line))
    return dependencies


def build_skill(
    kind: SkillReader,
    manifest: Manifest,
    manifest_file: ManifestFile,
    code: Code,
    result: ReadResult,
    *,
    needs_worker: bool = True,
    own_keys: tuple[str, ...] = (),
) -> Skill:
    """Prepare the manifest's schemas and make the skill. Raises `ProblemError`; warnings go to `result`.

    `own_keys` are the keys that this kind takes, of those that only some kinds do.
    """
    with problems_in(manifest_file, result) as warnings:
        _refuse_other_kinds_keys(manifest, own_keys)
        if len(manifest.name) > _LONGEST_SAFE_NAME:
            warnings.append((("name",), f"name is over {_LONGEST_SAFE_NAME} characters; some clients add a prefix."))
        parameters = _prepare_schema("parameters", prepare_parameters, manifest.parameters, warnings)
        _check_once_per(manifest, parameters)
        returns = None
        if manifest.returns is not None:
            returns = _prepare_schema("returns", prepare_returns, manifest.returns, warnings)

    if result.own_name and not manifest.title:
        manifest = manifest.changed(title=result.own_name)
    category = result.category
    if manifest.category:
        category = manifest.category
    elif category:
        category = printable(category)  # It is a folder's name, which need not be valid Unicode.
    return Skill(
        kind=kind.name,
        traits=kind.traits,
        manifest=manifest,
        manifest_file=manifest_file,
        category=category,
        parameters=parameters,
        returns=returns,
        code=code,
        needs_worker=needs_worker,
        own_name=result.own_name,
    )


def _refuse_other_kinds_keys(manifest: Manifest, own_keys: tuple[str, ...]) -> None:
    for key, home in _HOMES_OF_KEYS.items():
        if key in manifest.model_fields_set and getattr(manifest, key) and key not in own_keys:
            raise BadValue((key,), f"{key} belongs to {home} in place of a handler.")


def _check_once_per(manifest: Manifest, parameters: Schema) -> None:
    """Refuse a key that a call could leave out, since all such calls would then count as one effect."""
    properties = parameters.json["properties"]
    for index, name in enumerate(manifest.once_per):
        if name not in properties:
            reason = f'once_per has "{name}", but there is no such parameter. {did_you_mean(name, properties)}'
            raise BadValue(("once_per", index), reason)
        if name not in parameters.json.get("required", ()) and "default" not in properties[name]:
            raise BadValue(("once_per", index), f"once_per has {name}, so make that required, or give it a default.")


def _prepare_schema(key: str, prepare: Callable[[Any, Warnings], Schema], written: Any, warnings: Warnings) -> Schema:
    """Prepare the schema under one key, with that key put before the path of each error and warning."""
    own_warnings: Warnings = []
    try:
        schema = prepare(written, own_warnings)
    except BadValue as bad:
        key_path = (key, *bad.key_path)
        raise BadValue(key_path, f"{format_key_path(key_path)} {bad.reason}") from None
    for inner_path, reason in own_warnings:
        key_path = (key, *inner_path)
        warnings.append((key_path, f"{format_key_path(key_path)} {reason}"))
    return schema
