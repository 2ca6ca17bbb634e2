"""Runs every rule over a catalog."""

import re
from collections.abc import Iterator

from skillrack.authoring.lint.calls import check_calls
from skillrack.authoring.lint.finding import ERRORS, WARNINGS, Finding, at
from skillrack.authoring.lint.history import check_changes
from skillrack.authoring.lint.parameters import check_parameters
from skillrack.authoring.lint.signature import check_signature
from skillrack.authoring.lint.wording import check_likeness, check_wording
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.import_faults import known_fault
from skillrack.policy.exposure import exposures
from skillrack.problems import Problem, did_you_mean
from skillrack.skills.skill import Skill


def lint(catalog: Catalog, earlier: Catalog | None = None, revision: str = "") -> list[Finding]:
    """Versions that wait are checked too. Findings come in the order of their files and lines."""
    serving = {skill.location: skill for skill in catalog.skills.values()}
    skills = [serving.get(place, slot.skill) for place, slot in catalog.entries.items() if slot.skill]
    faults = filter(None, (known_fault(catalog.config.state, skill) for skill in skills))
    findings = [of_problem("load-error", each) for each in (*catalog.problems, *faults, *exposures(catalog))]
    findings += [of_problem("load-warning", each) for each in catalog.warnings]
    findings += check_likeness(list(serving.values()))
    for skill in skills:
        findings += [*check_signature(skill), *check_calls(skill, catalog), *check_wording(skill), *_ignores(skill)]
        findings += check_parameters(skill, catalog.config.settings.glossary)
        if earlier and skill.name in earlier.skills:
            olds = [old for old in earlier.claims[skill.name].values() if old and old.version == skill.version]
            findings += check_changes(skill, olds[0] if olds else earlier.skills[skill.name], revision)
    ignored = {(skill.name, rule.strip().lower()) for skill in skills for rule in skill.manifest.lint_ignore}
    kept = (each for each in dict.fromkeys(findings) if each.rule in ERRORS or (each.skill, each.rule) not in ignored)
    return sorted(kept, key=lambda finding: (finding.file, finding.line))


def of_problem(rule: str, problem: Problem) -> Finding:
    """Where a load fault has several sentences, the last is its fix."""
    parts = re.fullmatch(r"(.*[.?])\s+([A-Z`].*)", problem.reason, re.DOTALL)
    message, fix = parts.groups() if parts else (problem.reason, "Correct that line.")
    return Finding(rule, problem.skill, problem.file, problem.line or 1, message, fix)


def _ignores(skill: Skill) -> Iterator[Finding]:
    for index, rule in enumerate(skill.manifest.lint_ignore):
        if rule.strip().lower() not in WARNINGS:
            fix = "Errors cannot be ignored." if rule in ERRORS else did_you_mean(rule, sorted(WARNINGS))
            yield at(skill, ("lint_ignore", index), "unknown-ignore", f"{rule} is not the id of a warning.", fix)
