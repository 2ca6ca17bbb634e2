"""Reads the `@skill` functions in a NAME.skill.py file.

Their schemas come from type hints, so the file has to be imported, and only a worker may do that. A file is therefore
read twice: `read` marks it as undescribed, `describe` asks a worker, and the next `read` makes the skills.
"""

import ast
import os
from dataclasses import replace
from typing import Any

from skillrack import limits
from skillrack.catalog.catalog import Catalog
from skillrack.kinds.build import build_skill, is_switched_off, note_name, problems_in
from skillrack.kinds.decorated.cache import DescriptionCache
from skillrack.kinds.decorated.manifest import manifest_data
from skillrack.kinds.kind import Kind
from skillrack.kinds.single_file import read_file_code
from skillrack.problems import BadValue, Problem, ProblemError
from skillrack.runtime.typed import DESCRIBE, TYPED
from skillrack.schema.schema import Schema
from skillrack.skills.code import Code, syntax_problem
from skillrack.skills.disk import DECORATED_SUFFIX
from skillrack.skills.manifest import Manifest, read_manifest
from skillrack.skills.manifest_file import ManifestFile
from skillrack.skills.read_result import ReadResult
from skillrack.skills.reader import Candidate
from skillrack.skills.requirements import Dependency, collect, from_script_block
from skillrack.skills.skill import Skill
from skillrack.workers.runner import Runner


class DecoratedKind(Kind):
    """Makes one skill of each `@skill` function in a file. It keeps `Kind`'s own `probe` and `run`, in a worker."""

    name = "decorator"
    file_suffix = DECORATED_SUFFIX

    def __init__(self) -> None:
        self._descriptions = DescriptionCache()

    def claims(self, candidate: Candidate) -> bool:
        # Whatever its name, since `skillrack replay --against` can name any Python file.
        return not candidate.is_skill_folder

    def read(self, candidate: Candidate) -> None:
        """Add a part to the candidate for each function. The skills are in those parts, so none is returned."""
        result = candidate.result
        result.name_after(os.path.basename(candidate.path)[: -len(DECORATED_SUFFIX)])
        code = _read_code(candidate)
        description = self._descriptions.get(code, candidate.config.state)
        if description is None:
            result.undescribed = code
            return
        if isinstance(description, Problem):
            raise ProblemError(description)
        if not description:
            reason = "the file has no @skill function. Add one, or rename the file."
            raise ProblemError(Problem(candidate.path, 1, reason))

        for function in description:
            name = function["function"]
            # With TYPED before the function's name, the worker converts the arguments to its type hints.
            function_code = replace(code, location=f"{candidate.path}::{name}", function=TYPED + name)
            part = candidate.add_part(function_code.location, name)
            try:
                part.skill = self._build(function, function_code, part)
            except ProblemError as error:  # One function's mistake does not cost the others.
                part.problem = replace(error.problem, skill=part.name)

    async def describe(self, code: Code, catalog: Catalog, runner: Runner) -> None:
        answer = await runner.describe(code, catalog)
        self._descriptions.put(code, catalog.config.state, answer)

    def _build(self, function: dict[str, Any], code: Code, result: ReadResult) -> Skill | None:
        """The skill for one described function, whose `options` are those of `@skill`. None if it is switched off."""
        note_name(function["options"], result)
        if is_switched_off(function["options"]):
            return None
        manifest_file = ManifestFile(code.path(code.entry), line=function["line"])
        with problems_in(manifest_file, result):
            manifest = read_manifest(manifest_data(function), result.name)
            _check_dependencies(manifest, manifest_file, code)
        skill = build_skill(self, manifest, manifest_file, code, result)
        if "parameters" in function["options"]:
            return replace(skill, traits=replace(skill.traits, has_separate_schema=True))
        # pydantic fills in a model's defaults itself, and must be able to tell them from what the caller has set.
        return replace(skill, parameters=Schema(skill.parameters.json, fills_nested_defaults=False))


def _read_code(candidate: Candidate) -> Code:
    """The file's code and dependencies, set up for a worker that describes it."""
    path = candidate.path
    stamps = candidate.result.stamps
    stamps.take(path)
    if not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "skipped: the link dangles, loops or leads to no file."))
    code = read_file_code(location=path, file=path, function=DESCRIBE, listings=candidate.listings, stamps=stamps)
    fault = syntax_problem(code)
    if fault:
        raise ProblemError(fault)
    source = code.sources[code.entry]
    dependencies = [*_dependencies_in_decorators(source, path), *from_script_block(source, path)]
    return code.with_requirements(collect(dependencies))


def _dependencies_in_decorators(source: bytes, path: str) -> list[Dependency]:
    """The strings under `dependencies=` in the file's decorators, found without importing it.

    The file may import those packages at the top, so they must be installed before a worker can describe it.
    """
    if b"dependencies" not in source or len(source) > limits.MANIFEST_BYTES:
        return []
    dependencies = []
    for keyword in _decorator_keywords(ast.parse(source)):
        if keyword.arg != "dependencies":
            continue
        for node in ast.walk(keyword.value):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                dependencies.append(Dependency(node.value, path, node.lineno))
    return dependencies


def _decorator_keywords(module: ast.Module) -> list[ast.keyword]:
    keywords = []
    for statement in module.body:
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        for decorator in statement.decorator_list:
            if isinstance(decorator, ast.Call):
                keywords += decorator.keywords
    return keywords


def _check_dependencies(manifest: Manifest, manifest_file: ManifestFile, code: Code) -> None:
    """Refuse dependencies that were computed at import, since those were not installed."""
    asked = collect([Dependency(text, manifest_file.file, manifest_file.line) for text in manifest.dependencies])
    if asked is None:
        return
    if code.requirements is None or not set(asked.packages) <= set(code.requirements.packages):
        raise BadValue((), "dependencies must be written out as a list in @skill(...), or in a script block.")
