"""Runs the cases from tests.yaml files for `skillrack test`, with every check that a client's call gets."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from skillrack.authoring.cases.compare import unmet_expectation
from skillrack.authoring.cases.read import Case
from skillrack.config.source import ConfigSource
from skillrack.testing import Caller, open_source


@dataclass(frozen=True)
class Verdict:
    """How one case went."""

    case: Case
    failure: str | None
    """What was wrong, or None if it passed."""
    seconds: float = 0


def run_cases(cases: list[Case], source: ConfigSource, *, confirms_all: bool) -> Iterator[Verdict]:
    """Run cases in order, and yield the verdict on each as it ends.

    A case with `files` runs in a scratch workspace that holds just those. The others run in the real one.
    """
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        scratch_workspace = Path(scratch, "work")
        # One for each of the two workspaces, opened when a case first needs it.
        callers: dict[ConfigSource, Caller] = {}
        for case in cases:
            if case.spec is None:
                yield Verdict(case, case.fault)
                continue
            case_source = source
            if case.spec.files is not None:
                case_source = replace(source, workspace=str(scratch_workspace))
                _reset_workspace(scratch_workspace, case.spec.files)
            if case_source not in callers:
                callers[case_source] = stack.enter_context(open_source(case_source, confirms_all=confirms_all))
            started = time.perf_counter()
            result = callers[case_source].result(case.skill, case.spec.arguments)
            failure = unmet_expectation(case.spec, result)
            yield Verdict(case, failure, seconds=time.perf_counter() - started)


def _reset_workspace(workspace: Path, files: dict[str, str]) -> None:
    """Make a folder hold just these files. The folder itself stays, and with it the workers that were granted it."""
    workspace.mkdir(exist_ok=True)
    for leftover in workspace.iterdir():
        if leftover.is_dir() and not leftover.is_symlink():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
    for name, text in files.items():
        file = workspace / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
