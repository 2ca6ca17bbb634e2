"""Reads one folder into a skill, or into the reason why it is none. No skill code runs here."""

import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from skillrack.load.code import Code, read_files
from skillrack.load.disk import MANIFEST_NAMES, Listings, Stamps
from skillrack.load.document import Document, read_document
from skillrack.load.manifest import TEXT_KEYS, Manifest, read_manifest
from skillrack.load.requirements import Wanted, collect, from_requirements_file, from_script_block
from skillrack.problems import BadValue, Problem, ProblemError, dotted, printable
from skillrack.schema.prepare import Warnings, prepare_parameters, prepare_returns
from skillrack.schema.schema import Schema

logger = logging.getLogger(__name__)

_LONGEST_SAFE_NAME = 48


@dataclass(frozen=True, eq=False)
class Skill:
    """One version of one skill. It holds all that a call needs, and never changes."""

    manifest: Manifest
    category: str | None
    parameters: Schema
    returns: Schema | None
    code: Code

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def folder(self) -> str:
        return self.code.folder

    @property
    def content(self) -> object:
        """Equal for two readings of the same manifest and code."""
        return self.manifest, self.category, self.code.digest

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version,
            "title": self.manifest.title,
            "description": self.manifest.published_description,
            "category": self.category,
            "tags": list(self.manifest.tags),
            "parameters": self.parameters.json,
        }


@dataclass(eq=False)
class Reading:
    """What a folder held when it was read: a skill, a problem or, if it is switched off, neither."""

    name: str
    category: str | None
    skill: Skill | None = None
    problem: Problem | None = None
    warnings: list[Problem] = field(default_factory=list)
    stamps: Stamps = field(default_factory=Stamps)
    asset_stamps: Stamps = field(default_factory=Stamps)

    @property
    def content(self) -> object:
        return self.skill.content if self.skill else self.problem

    def holds(self) -> bool:
        return self.stamps.hold() and self.asset_stamps.hold()


def read_folder(folder: str, category: str | None, listings: Listings) -> Reading:
    reading = Reading(printable(os.path.basename(folder)), category)
    try:
        reading.skill = _read(folder, listings, reading)
    except ProblemError as error:
        reading.problem = replace(error.problem, skill=reading.name)
    except Exception as error:  # The load boundary: no folder may stop the others from loading.
        logger.exception("%s could not be read", folder)
        reading.problem = Problem(folder, None, f"could not be read: {error!r}", reading.name)
    return reading


def _read(folder: str, listings: Listings, reading: Reading) -> Skill | None:
    listing = listings[folder]
    reading.stamps[folder] = listing.stamp
    names = listing.named(*MANIFEST_NAMES)
    if len(names) > 1:
        raise ProblemError(Problem(folder, None, f"the folder has both {' and '.join(names)}. Keep one."))
    path = os.path.join(folder, names[0])
    reading.stamps.take(path)
    if names[0] in listing.links and not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "the link does not lead to a file."))
    document = read_document(path, TEXT_KEYS)
    if isinstance(document.data, dict):
        if isinstance(document.data.get("name"), str):
            reading.name = document.data["name"][:64]
        if str(document.data.get("enabled")).lower() in ("false", "no", "off", "0", "n", "f"):
            return None  # Whatever else is wrong with it: off must not leave the last good version on.
    warnings: Warnings = []
    try:
        skill = _build(path, document, listings, reading, warnings)
    except BadValue as bad:
        raise ProblemError(Problem(path, document.line_of(bad.location) or 1, bad.reason)) from None
    reading.warnings = [Problem(path, document.line_of(at), reason, reading.name) for at, reason in warnings]
    return skill


def _build(path: str, document: Document, listings: Listings, reading: Reading, warnings: Warnings) -> Skill | None:
    folder = os.path.dirname(path)
    manifest = read_manifest(document.data, reading.name)
    if not manifest.enabled:
        return None
    wanted, _, function = manifest.execute.partition(":")
    files = read_files(folder, listings, reading.stamps, reading.asset_stamps)
    entry = wanted if wanted in files.sources else {name.lower(): name for name in files.sources}.get(wanted.lower())
    if entry is None:
        if os.path.exists(os.path.join(folder, wanted + ".disabled")):
            return None
        raise BadValue(("execute",), f"there is no {wanted} in the folder. Add it, or name another with `execute`.")
    if len(manifest.name) > _LONGEST_SAFE_NAME:
        warnings.append((("name",), f"name is over {_LONGEST_SAFE_NAME} characters; some clients add a prefix to it."))
    for stem in sorted({name.removesuffix(".py") for name in files.sources if name != entry} & sys.stdlib_module_names):
        warnings.append(((), f"{stem}.py has the name of a standard module, so an import may get either. Rename it."))
    listed = enumerate(manifest.dependencies)
    requirements = collect(
        [
            *(Wanted(text, path, document.line_of(("dependencies", at))) for at, text in listed),
            *from_requirements_file(folder, listings[folder], reading.stamps),
            *from_script_block(files.sources[entry], os.path.join(folder, entry)),
        ]
    )
    origin = os.path.dirname(os.path.realpath(path)) if os.path.basename(path) in listings[folder].links else None
    return Skill(
        manifest,
        manifest.category or (reading.category and printable(reading.category)),
        _schema("parameters", prepare_parameters, manifest.parameters, warnings),
        None if manifest.returns is None else _schema("returns", prepare_returns, manifest.returns, warnings),
        Code(folder, entry, function, files.sources, files.assets, files.links, origin, requirements),
    )


def _schema(key: str, prepare: Callable[[Any, Warnings], Schema], written: Any, warnings: Warnings) -> Schema:
    found: Warnings = []
    try:
        schema = prepare(written, found)
    except BadValue as bad:
        raise BadValue((key, *bad.location), f"{dotted((key, *bad.location))} {bad.reason}") from None
    warnings += [((key, *at), f"{dotted((key, *at))} {reason}") for at, reason in found]
    return schema
