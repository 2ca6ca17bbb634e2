"""Finds each skill's tests.yaml, and reads the cases in it for `skillrack test`."""

import logging
import os
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from skillrack.api.errors import CODES
from skillrack.catalog.catalog import Catalog
from skillrack.models import Listed, Model
from skillrack.problems import BadValue, KeyPath, Problem, ProblemError, did_you_mean
from skillrack.skills.document import read_document
from skillrack.skills.location import files_beside, path_of_location

logger = logging.getLogger(__name__)


def _known_error_code(text: str) -> str:
    if text not in CODES:
        suggestion = did_you_mean(text, sorted(CODES)).rstrip(".")
        raise ValueError(f"must be an error code. {suggestion}")
    return text


def _path_in_workspace(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or ":" in name or not path.parts:
        raise ValueError("must be a path inside the workspace")
    return str(path)


class Spec(Model):
    """The keys of one case in a tests.yaml: a call, and what is expected of it."""

    name: Annotated[str, BeforeValidator(str)] = ""
    skill: str | None = None
    """Needed only where several skills share the file."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    files: dict[Annotated[str, AfterValidator(_path_in_workspace)], str] | None = None
    """The files of a scratch workspace for the call, by path."""
    data: Any = None
    """The whole of the expected result."""
    contains: Any = None
    """A part of the expected result."""
    error: Annotated[str, AfterValidator(_known_error_code)] | None = None
    fields: Annotated[tuple[str, ...], Listed] | None = None
    """The arguments that the expected error names."""


@dataclass(frozen=True)
class Case:
    """A case and where it is written. A skill or a tests.yaml that does not load is a case too, which fails."""

    skill: str
    name: str
    file: str
    line: int
    spec: Spec | None
    fault: str | None = None
    """Why it cannot be run. Then it has no spec."""


def find_cases(catalog: Catalog, only: str | None) -> list[Case]:
    """Return the cases of every skill that is served, or only of the named one. Skills that do not load come first."""
    # A skill's location is its folder, its file, or FILE::FUNCTION. Its path is that without the function.
    served_names = {skill.location: name for name, skill in catalog.holders.items()}
    served_paths = {path_of_location(location) for location in served_names}
    unserved_names = _unserved_names(catalog, served_names)
    # A file of decorated functions holds several skills, and a server's folder its tools. They share their cases.
    names_by_path: dict[str, list[str]] = {}
    for location, entry in catalog.entries.items():
        names_by_path.setdefault(path_of_location(location), []).append(served_names.get(location, entry.name))
    for skill in catalog.holders.values():
        if skill.tools:
            names_by_path[skill.path] += skill.tool_names

    cases = _load_failures(catalog, only)
    for path, names in names_by_path.items():
        if path not in served_paths or only not in (None, *names):
            continue
        for case in _cases_beside(path, names):
            is_of_named_server = only in catalog.skills and case.skill in catalog.skills[only].tool_names
            is_wanted = (only in (None, case.skill) or is_of_named_server) and case.skill not in unserved_names
            if is_wanted or case.fault:
                cases.append(case)
    return cases


def _unserved_names(catalog: Catalog, served_names: dict[str, str]) -> set[str]:
    """Return the names of skills that have no problem, yet are served from no location, such as disabled ones."""
    names = set()
    for location, entry in catalog.entries.items():
        if not entry.problem and location not in served_names and entry.name not in catalog.skills:
            names.add(entry.name)
    return names


def _load_failures(catalog: Catalog, only: str | None) -> list[Case]:
    """Return a failing case for each skill that does not load."""
    cases = []
    for entry in catalog.entries.values():
        # An unfit skill is a workflow whose steps do not fit the skills that they call.
        problem = entry.problem or catalog.unfit.get(entry.name)
        if problem and only in (None, entry.name):
            cases.append(Case(entry.name, "loads", problem.file, problem.line or 1, spec=None, fault=problem.reason))
    return cases


def _cases_beside(path: str, names: list[str]) -> list[Case]:
    """Return the cases for the skills at a path. A file that cannot be read gives one failing case."""
    cases = []
    for file in files_beside(path, "tests.yaml", "tests.yml"):
        try:
            cases += read_cases(file, names)
        except ProblemError as error:
            line = error.problem.line or 1
            cases.append(Case(names[0], os.path.basename(file), file, line, spec=None, fault=error.problem.reason))
    return cases


def read_cases(file: str, names: list[str]) -> list[Case]:
    """Read a file of cases for the named skills. Raises `ProblemError`."""
    document = read_document(file)
    for warning in document.warnings:
        logger.warning("%s", warning)
    list_path, items = _find_list(document.data)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ProblemError(Problem(file, 1, 'the file must be a list of cases, each starting "- arguments:".'))
    cases = []
    for index, item in enumerate(items):
        item_path = (*list_path, index)
        try:
            spec = _checked_spec(item, names)
        except BadValue as bad:
            raise ProblemError(Problem(file, document.line_of((*item_path, *bad.key_path)), bad.reason)) from None
        name = spec.name or f"case {index + 1}"
        line = document.line_of(item_path) or 1
        cases.append(Case(spec.skill or names[0], name, file, line, spec))
    return cases


def _find_list(data: Any) -> tuple[KeyPath, Any]:
    """Return where a document's list of cases is, and what is there: the top, or a lone `tests` or `cases` key."""
    if isinstance(data, dict) and len(data) == 1:
        for key in ("tests", "cases"):
            if key in data:
                return (key,), data[key]
    return (), data


def _checked_spec(item: dict[str, Any], names: list[str]) -> Spec:
    """Check the keys of one case. Raises `BadValue`."""
    # An empty `arguments` or `name` counts as left out. `data: null` expects null.
    given = {key: value for key, value in item.items() if value is not None or key not in ("arguments", "name")}
    spec = Spec.checked(given)
    is_for_the_only_skill = not spec.skill and len(names) <= 1
    if spec.skill not in names and not is_for_the_only_skill:
        raise BadValue(("skill",), f"say with `skill` which of these the case is for: {', '.join(names)}.")
    expects_result = bool(spec.model_fields_set & {"data", "contains"})
    expects_error = bool(spec.error)
    if expects_result == expects_error:
        raise BadValue((), "a case expects either a result, with `data` or `contains`, or an `error` code.")
    if spec.fields is not None and not expects_error:
        raise BadValue(("fields",), "fields goes with `error`.")
    return spec
