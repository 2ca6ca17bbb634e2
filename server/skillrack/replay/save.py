"""Adds recorded calls to a skill's tests.yaml, leaving what is written there as it is.

This is `skillrack replay --save`. The calls are rows of the call log, and each becomes a case for `skillrack test`.
"""

import os
import re
import tempfile
from typing import Any

from skillrack import jsontext, limits
from skillrack.authoring.cases.read import read_cases
from skillrack.files import replace_text
from skillrack.problems import Problem, ProblemError, read_text
from skillrack.replay.diff import Ignored
from skillrack.replay.run import why_not_replayable
from skillrack.skills.disk import DECORATED_SUFFIX
from skillrack.skills.location import files_beside
from skillrack.skills.skill import Skill
from skillrack.store.reader import Row

# JSON takes these characters as they are, and YAML does not.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LINE_WITH_CONTENT = re.compile(r"(?m)^\s*[^\s#]")
_LIST_ITEM = re.compile(r"(?m)^(?P<indent> *)-\s")


def save_cases(skill: Skill, rows: list[Row], ignored: Ignored, names: list[str]) -> tuple[str, int]:
    """Append a case for each recorded call whose arguments no case has yet. Return the file and how many were added.

    `ignored` are the parts of a result that a case leaves out. `names` are all the skills that share the file.
    """
    file = _cases_file(skill.path)
    text = ""
    if os.path.exists(file):
        text = read_text(file, limits.MANIFEST_BYTES)
    covered = set()
    if _LINE_WITH_CONTENT.search(text):
        for case in read_cases(file, names):
            if case.spec and case.skill == skill.name:
                covered.add(jsontext.encode(case.spec.arguments, canonical=True))

    cases = _new_cases(rows, ignored, covered, skill_name=skill.name if len(names) > 1 else None)
    if cases:
        text = _with_cases_appended(text, cases)
        _check_that_it_loads(text, file, names)
        replace_text(file, text)
    return file, len(cases)


def _cases_file(skill_path: str) -> str:
    """Return a skill's file of cases or, if it has none, the path that a new one should have."""
    existing = files_beside(skill_path, "tests.yaml", "tests.yml")
    if existing:
        return existing[0]
    if os.path.isdir(skill_path):
        return os.path.join(skill_path, "tests.yaml")
    return re.sub(rf"(?i)(\.json|{re.escape(DECORATED_SUFFIX)})$", ".tests.yaml", skill_path)


def _new_cases(rows: list[Row], ignored: Ignored, covered: set[str], *, skill_name: str | None) -> list[dict[str, Any]]:
    """Make cases of recorded calls, oldest first. Of calls with the same arguments, the latest is used.

    `covered` holds, as canonical JSON, the arguments that have a case already. Each case names `skill_name`, if given.
    """
    seen = set(covered)
    cases = []
    for row in reversed(rows):
        expectation = _expectation(row, ignored)
        if expectation is None:
            continue
        arguments_json = jsontext.encode(row["arguments"], canonical=True)
        if arguments_json in seen:
            continue
        seen.add(arguments_json)
        case = {"name": f"recorded call {row['call_id'][:8]}"}
        if skill_name:
            case["skill"] = skill_name
        case["arguments"] = row["arguments"]
        cases.append(case | expectation)
    cases.reverse()
    return cases


def _expectation(row: Row, ignored: Ignored) -> dict[str, Any] | None:
    """Return the `data`, `contains` or `error` key of a case for a recorded call, or None if it makes no case."""
    if why_not_replayable(row) or not isinstance(row["arguments"], dict):
        return None
    if row["error_code"] in ("invalid_arguments", "needs_input"):
        return {"error": row["error_code"]}
    if row["error_code"]:
        return None  # A test should not demand that the skill goes on failing.
    result = row["result"]
    if _has_media(result):
        return None  # The log keeps no media.
    compared = ignored.removed_from(result)
    if compared == result:
        return {"data": compared}
    return {"contains": compared}


def _has_media(result: Any) -> bool:
    if not isinstance(result, list):
        return False
    return any(isinstance(part, dict) and "kind" in part and "mime_type" in part for part in result)


def _with_cases_appended(text: str, cases: list[dict[str, Any]]) -> str:
    """Add cases to the text of a file, with the indentation and the line endings that it already has."""
    first_item = _LIST_ITEM.search(text)
    indent = first_item["indent"] if first_item else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += newline
    lines = []
    for case in cases:
        prefix = f"{indent}- "
        for key, value in case.items():
            lines.append(f"{prefix}{key}: {_yaml_value(value)}{newline}")
            prefix = f"{indent}  "
    return text + "".join(lines)


def _yaml_value(value: Any) -> str:
    """Write a value as JSON on one line, which every version of YAML reads alike."""

    def escape(match: re.Match[str]) -> str:
        return match[0].encode("unicode_escape").decode()

    return _UNSAFE_IN_YAML.sub(escape, jsontext.encode(value))


def _check_that_it_loads(text: str, file: str, names: list[str]) -> None:
    """Raise `ProblemError` if the new text of `file` could not be read as cases, as when it is too large."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = os.path.join(scratch, "tests.yaml")
        replace_text(draft, text)
        try:
            read_cases(draft, names)
        except ProblemError as error:
            reason = f"nothing was added, since it would no longer load: {error.problem.reason}"
            raise ProblemError(Problem(file, None, f"{reason} Try a lower --limit, or move the file away.")) from None
