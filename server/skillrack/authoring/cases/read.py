"""Finds and reads the cases for each skill."""

import os
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from skillrack.api.errors import CODES
from skillrack.catalog.catalog import Catalog
from skillrack.models import Listed, Model
from skillrack.problems import BadValue, Problem, ProblemError, did_you_mean
from skillrack.skills.document import read_document
from skillrack.skills.skill import files_beside, path_of_location


def _code(text: str) -> str:
    if text not in CODES:
        raise ValueError(f"must be an error code. {did_you_mean(text, sorted(CODES)).rstrip('.')}")
    return text


def _inside(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or ":" in name or not path.parts:
        raise ValueError("must be a path inside the workspace")
    return str(path)


class Spec(Model):
    name: Annotated[str, BeforeValidator(str)] = ""
    skill: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    files: dict[Annotated[str, AfterValidator(_inside)], str] | None = None
    data: Any = None
    contains: Any = None
    error: Annotated[str, AfterValidator(_code)] | None = None
    fields: Annotated[tuple[str, ...], Listed] | None = None


@dataclass(frozen=True)
class Case:
    skill: str
    name: str
    file: str
    line: int
    spec: Spec | None
    fault: str | None = None
    """Why it cannot be run."""


def find_cases(catalog: Catalog, only: str | None) -> list[Case]:
    by_path: dict[str, list[str]] = {}
    serving = {skill.location: name for name, skill in catalog.skills.items()}
    cases = []
    for place, slot in catalog.entries.items():
        if (problem := slot.problem or catalog.unfit.get(slot.name)) and only in (None, slot.name):
            cases.append(Case(slot.name, "loads", problem.file, problem.line or 1, None, problem.reason))
        by_path.setdefault(path_of_location(place), []).append(serving.get(place, slot.name))
    idle = {
        slot.name for place, slot in catalog.entries.items() if not slot.problem and place not in serving
    } - catalog.skills.keys()
    live = set(map(path_of_location, serving))
    for path, names in by_path.items():
        if path in live and (only is None or only in names):
            cases += [
                each
                for each in _cases_of(path, names)
                if (only in (None, each.skill) and each.skill not in idle) or each.fault
            ]
    return cases


def _cases_of(path: str, names: list[str]) -> list[Case]:
    cases = []
    for file in files_beside(path, "tests.yaml", "tests.yml"):
        try:
            cases += read_cases(file, names)
        except ProblemError as error:
            cases.append(
                Case(names[0], os.path.basename(file), file, error.problem.line or 1, None, error.problem.reason)
            )
    return cases


def read_cases(file: str, names: list[str]) -> list[Case]:
    document = read_document(file)
    listed, start = document.data, tuple[str, ...]()
    if isinstance(listed, dict) and len(listed) == 1 and listed.keys() <= {"tests", "cases"}:
        start, listed = tuple(listed), next(iter(listed.values()))
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise ProblemError(Problem(file, 1, 'the file must be a list of cases, each starting "- arguments:".'))
    cases = []
    for index, written in enumerate(listed):
        try:
            spec = _spec(written, names)
        except BadValue as bad:
            raise ProblemError(Problem(file, document.line_of((*start, index, *bad.key_path)), bad.reason)) from None
        line = document.line_of((*start, index)) or 1
        cases.append(Case(spec.skill or names[0], spec.name or f"case {index + 1}", file, line, spec))
    return cases


def _spec(written: dict[str, Any], names: list[str]) -> Spec:
    # `data: null` expects null. Any other key that is left empty is left out.
    spec = Spec.checked(
        {key: value for key, value in written.items() if value is not None or key not in ("arguments", "name")}
    )
    given = spec.model_fields_set
    if spec.skill not in names and (spec.skill or len(names) > 1):
        raise BadValue(("skill",), f"say with `skill` which of these the case is for: {', '.join(names)}.")
    if bool(spec.error) == bool(given & {"data", "contains"}):
        raise BadValue((), "a case expects either a result, with `data` or `contains`, or an `error` code.")
    if spec.fields is not None and not spec.error:
        raise BadValue(("fields",), "fields goes with `error`.")
    return spec
