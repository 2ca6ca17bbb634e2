"""Runs cases through the call path, and judges what comes back."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skillrack import jsontext
from skillrack.authoring.cases.read import Case, Spec
from skillrack.config.source import ConfigSource
from skillrack.problems import KeyPath, format_key_path
from skillrack.testing import Caller, open_source

_SHOWN_CHARS = 500


@dataclass(frozen=True)
class Verdict:
    case: Case
    failure: str | None
    seconds: float = 0


def run_cases(cases: list[Case], source: ConfigSource) -> Iterator[Verdict]:
    """A case with `files` gets a scratch workspace that holds just those."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()), "work")
        callers: dict[ConfigSource, Caller] = {}
        for case in cases:
            if case.spec is None:
                yield Verdict(case, case.fault)
                continue
            its_source = source if case.spec.files is None else replace(source, workspace=str(scratch))
            if case.spec.files is not None:
                _fill(scratch, case.spec.files)
            if its_source not in callers:
                callers[its_source] = stack.enter_context(open_source(its_source))
            began = time.perf_counter()
            result = callers[its_source].result(case.skill, case.spec.arguments)
            yield Verdict(case, _judge(case.spec, result), time.perf_counter() - began)


def _fill(workspace: Path, files: dict[str, str]) -> None:
    workspace.mkdir(exist_ok=True)
    for left in workspace.iterdir():  # The folder itself stays, and with it the workers that were granted it.
        shutil.rmtree(left) if left.is_dir() and not left.is_symlink() else left.unlink()
    for name, text in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(text.encode())


def _judge(spec: Spec, result: dict[str, Any]) -> str | None:
    if error := result.get("error"):
        if error["code"] != spec.error:
            return f"expected {spec.error or 'a result'}, got {error['code']}: {error['message']}"
        fields = sorted(error.get("fields", ()))
        return (
            None
            if spec.fields is None or sorted(spec.fields) == fields
            else f"expected fields {list(spec.fields)}, got {fields}"
        )
    data = result.get("data", result.get("parts"))
    if spec.error:
        return f"expected {spec.error}, got the result {_shown(data)}"
    expected = [(getattr(spec, key), key == "data") for key in ("data", "contains") if key in spec.model_fields_set]
    return next(filter(None, (_difference(wanted, data, ("data",), exact=exact) for wanted, exact in expected)), None)


def _difference(wanted: Any, got: Any, at: KeyPath, *, exact: bool) -> str | None:
    """Unless `exact`, an object may have more keys, a list more items and a string more text."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        if odd := [*(wanted.keys() - got.keys()), *(got.keys() - wanted.keys() if exact else ())]:
            return f"{format_key_path((*at, min(odd)))} is {'missing' if min(odd) in wanted else 'not expected'}"
        pairs = [(wanted[key], got[key], key) for key in wanted]
    elif isinstance(wanted, list) and isinstance(got, list) and not exact:
        lacking = [item for item in wanted if all(_difference(item, each, at, exact=False) for each in got)]
        return f"{format_key_path(at)} has no item {_shown(lacking[0])}; it is {_shown(got)}" if lacking else None
    elif isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        pairs = list(zip(wanted, got, range(len(got)), strict=True))
    else:
        is_within = not exact and isinstance(wanted, str) and isinstance(got, str) and wanted in got
        is_equal = wanted == got and isinstance(wanted, bool) == isinstance(got, bool)
        return None if is_within or is_equal else f"{format_key_path(at)}: expected {_shown(wanted)}, got {_shown(got)}"
    return next(filter(None, (_difference(one, other, (*at, step), exact=exact) for one, other, step in pairs)), None)


def _shown(value: Any) -> str:
    text = jsontext.encode(value, max_depth=999)
    return text if len(text) <= _SHOWN_CHARS else text[:_SHOWN_CHARS] + "…"
