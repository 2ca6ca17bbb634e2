"""Reads and writes the baseline file of `skillrack eval`, which records the checks that each case passed."""

import json
import os
from typing import Any

from skillrack import jsontext, limits
from skillrack.files import replace_text
from skillrack.models import Model
from skillrack.problems import BadValue, Problem, ProblemError, read_text

_MAX_FILE_BYTES = 8 * limits.CASES_BYTES


class _BaselineCase(Model):
    """What a baseline keeps of a scored case."""

    query: str
    expected: list[str]
    """The skills of which any one is the right answer to the query."""
    checks: dict[str, bool]
    """Whether it passed each check, such as "hit@1"."""
    history: str = ""
    """A hash of the turns before the query, if there were any."""


def read_baseline(file: str) -> list[dict[str, Any]]:
    """Return the cases in a baseline. Raises `ProblemError` if the file is something else."""
    cases = _parse(file)
    if cases is None:
        raise ProblemError(Problem(file, None, "this is no baseline. Make one with `skillrack eval --save`."))
    return cases


def check_overwritable(file: str) -> None:
    """Raise `ProblemError` if writing a baseline to this file would destroy anything but an older baseline."""
    if not os.path.exists(file) or os.path.getsize(file) == 0:
        return
    if _parse(file) is None:
        reason = "this is no baseline, so it is not overwritten. Give --save another name."
        raise ProblemError(Problem(file, None, reason))


def write_baseline(file: str, cases: list[dict[str, Any]]) -> None:
    """Write scored cases as JSON, one on each line."""
    lines = [json.dumps(_baseline_fields(case), ensure_ascii=False) for case in cases]
    replace_text(file, '{"cases": [\n' + ",\n".join(lines) + "\n]}\n")


def _parse(file: str) -> list[dict[str, Any]] | None:
    """The cases in the file, or None if it does not have the shape of a baseline."""
    cases = []
    try:
        document = jsontext.decode(read_text(file, _MAX_FILE_BYTES))
        for case in document["cases"]:
            checked = _BaselineCase.checked(_baseline_fields(case))
            cases.append(checked.model_dump())
    except (ValueError, LookupError, TypeError, BadValue):
        return None
    return cases


def _baseline_fields(case: dict[str, Any]) -> dict[str, Any]:
    return {key: case[key] for key in _BaselineCase.model_fields if key in case}
