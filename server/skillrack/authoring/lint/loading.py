"""Lint rules that pass on what was found as the skills were loaded.

The loader reports a `Problem`, which has one text. A rule must yield a `Fault`, which has a message and a fix.
"""

import re
from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.import_faults import known_fault
from skillrack.policy.exposure import exposures
from skillrack.problems import Problem

_SENTENCES_THEN_FIX = re.compile(r"(?P<message>.*[.?])\s+(?P<fix>[A-Z`].*)", re.DOTALL)


def load_error(catalog: Catalog, context: Context) -> Iterator[Fault]:
    """Find skills that do not load, whose code is known to fail on import, or that ask for a protected path."""
    for problem in catalog.problems:
        yield fault_of_problem(problem)
    for skill in context.skills:
        import_fault = known_fault(catalog.config.state, skill)
        if import_fault and import_fault not in catalog.problems:
            yield fault_of_problem(import_fault)
    for exposure in exposures(catalog):
        yield fault_of_problem(exposure)


def load_warning(catalog: Catalog, context: Context) -> Iterator[Fault]:
    """Find skills that load, but with a warning."""
    for warning in catalog.warnings:
        yield fault_of_problem(warning)


def fault_of_problem(problem: Problem) -> Fault:
    """Turn a problem into a fault. Where its reason has several sentences, the last is the fix."""
    line = problem.line or 1
    parts = _SENTENCES_THEN_FIX.fullmatch(problem.reason)
    if parts:
        return Fault(problem.skill, problem.file, line, parts["message"], parts["fix"])
    return Fault(problem.skill, problem.file, line, problem.reason, "Correct that line.")
