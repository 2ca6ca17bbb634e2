"""Adds recorded calls to a skill's tests.yaml, leaving what is written there as it is."""

import os
import re
import tempfile
from typing import Any

from skillrack import jsontext, limits
from skillrack.authoring.cases.read import read_cases
from skillrack.files import replace_text
from skillrack.problems import Problem, ProblemError, read_text
from skillrack.replay.diff import Ignored
from skillrack.replay.run import obstacle
from skillrack.skills.disk import DECORATED_SUFFIX
from skillrack.skills.skill import Skill, files_beside
from skillrack.store.reader import Row

# JSON takes these as they are, and YAML does not.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def save_cases(skill: Skill, rows: list[Row], ignored: Ignored, names: list[str]) -> tuple[str, int]:
    """The file, and how many were added. `names` are all the skills that share it."""
    file = next(iter(files_beside(skill.path, "tests.yaml", "tests.yml")), None) or _new_file(skill.path)
    text = read_text(file, limits.MANIFEST_BYTES) if os.path.exists(file) else ""
    has_cases = re.search(r"(?m)^\s*[^\s#]", text)
    written = read_cases(file, names) if has_cases else []
    known = {
        jsontext.encode(each.spec.arguments, canonical=True)
        for each in written
        if each.spec and each.skill == skill.name
    }
    cases = []
    for row in reversed(rows):  # Of calls with the same arguments, the latest.
        if (case := _case(row, ignored)) and (key := jsontext.encode(row["arguments"], canonical=True)) not in known:
            known.add(key)
            cases.append(
                {"name": f"recorded call {row['call_id'][:8]}", **({"skill": skill.name} if names[1:] else {}), **case}
            )
    if cases:
        indent = match[1] if (match := re.search(r"(?m)^( *)-\s", text)) else ""
        added = "".join(_as_yaml(case, indent) for case in reversed(cases))
        newline = "\r\n" if "\r\n" in text else "\n"
        text += newline * (text[-1:] not in ("", "\n")) + added.replace("\n", newline)
        _check(text, file, names)
        replace_text(file, text)
    return file, len(cases)


def _new_file(path: str) -> str:
    if os.path.isdir(path):
        return os.path.join(path, "tests.yaml")
    return re.sub(rf"(?i)(\.json|{re.escape(DECORATED_SUFFIX)})$", ".tests.yaml", path)


def _case(row: Row, ignored: Ignored) -> dict[str, Any] | None:
    """A failure of the skill's own is nothing to hold it to, and the log keeps no media."""
    if obstacle(row) or not isinstance(row["arguments"], dict):
        return None
    if row["error_code"]:
        is_meant = row["error_code"] in ("invalid_arguments", "needs_input")
        return {"arguments": row["arguments"], "error": row["error_code"]} if is_meant else None
    data = row["result"]
    if isinstance(data, list) and any(isinstance(each, dict) and each.keys() >= {"kind", "mime_type"} for each in data):
        return None
    kept = ignored.removed_from(data)
    return {"arguments": row["arguments"], "data" if kept == data else "contains": kept}


def _as_yaml(case: dict[str, Any], indent: str) -> str:
    """Values are written as JSON, which every version of YAML reads alike."""
    lines = (
        f"{key}: {_UNSAFE.sub(lambda match: ascii(match[0])[1:-1], jsontext.encode(value))}"
        for key, value in case.items()
    )
    return f"{indent}- " + f"\n{indent}  ".join(lines) + "\n"


def _check(text: str, file: str, names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        replace_text(draft := os.path.join(scratch, "tests.yaml"), text)
        try:
            read_cases(draft, names)
        except ProblemError as error:
            reason = f"nothing was added, since it would no longer load: {error.problem.reason}"
            raise ProblemError(Problem(file, None, f"{reason} Try a lower --limit, or move the file away.")) from None
