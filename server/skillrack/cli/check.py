"""`skillrack check`: lints all the skills, or those at one path."""

import os
import sys
import tempfile
from dataclasses import replace

import click

from skillrack.authoring.lint.finding import Finding
from skillrack.authoring.lint.git import GitError, check_out
from skillrack.authoring.lint.run import finding_of_problem, lint
from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_text
from skillrack.config.source import ConfigSource
from skillrack.paths import absolute_path, is_within
from skillrack.problems import ProblemError
from skillrack.skills.skill import Skill


@click.command()
@click.argument("path", required=False, type=click.Path(exists=True))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--against", metavar="GIT_REF", help="Also look for parameter changes since then that break callers.")
@json_option
@config_options()
def check(source: ConfigSource, path: str | None, strict: bool, against: str | None, as_json: bool) -> None:
    """Find what fails to load, and what is known to cause wrong tool calls. PATH is a skill or a folder of them."""
    if path:
        path = absolute_path(path, source.cwd)
    try:
        findings, skill_count = _lint_skills(source, path, revision=against)
    except ProblemError as error:
        findings = [finding_of_problem("load-error", error.problem)]
        skill_count = 0

    error_count = sum(finding.severity == "error" for finding in findings)
    totals = {"skills": skill_count, "errors": error_count, "warnings": len(findings) - error_count}
    if as_json:
        print_json({**totals, "findings": [finding.to_json() for finding in findings]})
    else:
        _print_findings(findings, source.cwd)
        _print_totals(totals)
    if error_count or (strict and findings):
        sys.exit(1)


def _lint_skills(source: ConfigSource, path: str | None, *, revision: str | None) -> tuple[list[Finding], int]:
    """Return the findings, and the number of skills that were checked.

    The whole catalog is read even for one path, since some rules are about calls and likeness between skills.
    """
    source = _including_path(source, path)
    catalog = load_catalog(source)
    earlier_catalog = None
    if revision:
        earlier_catalog = _catalog_at_revision(revision, source, catalog, path)
    findings = lint(catalog, earlier_catalog, revision or "")
    if not path:
        return findings, len(catalog.entries)

    skills = _skills_at(path, catalog)
    findings = _findings_about(path, skills, findings)
    if not skills and not findings:
        raise click.ClickException(f"There is no skill in {path}.")
    return findings, len(skills)


def _including_path(source: ConfigSource, path: str | None) -> ConfigSource:
    """Add the path's folder to the skills folders, unless it lies in one of them already."""
    roots = source.load().roots
    if not path or any(_is_really_within(path, root) for root in roots):
        return source
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    existing_roots = [root for root in roots if os.path.isdir(root)]
    return replace(source, skills=(*existing_roots, folder))


def _catalog_at_revision(revision: str, source: ConfigSource, catalog: Catalog, path: str | None) -> Catalog:
    """Load the skills folders as they were at a git revision. With a path, only the folders that hold it."""
    with tempfile.TemporaryDirectory() as scratch:
        existing_roots = [root for root in catalog.config.roots if os.path.isdir(root)]
        copies = []
        for number, root in enumerate(existing_roots):
            if path and not _is_really_within(path, root):
                continue
            copy = os.path.join(scratch, str(number), os.path.basename(root))
            try:
                check_out(root, revision, copy)
            except GitError as error:
                reason = f"{root} cannot be read at {revision}: {error}"
                raise click.BadParameter(reason, param_hint="--against") from None
            copies.append(copy)
        if not copies:
            copies.append(scratch)  # An empty folder. With none at all, the config's own would be read.
        return load_catalog(replace(source, skills=tuple(copies)))


def _skills_at(path: str, catalog: Catalog) -> list[Skill]:
    """The skills that lie under the path, or that the path is a part of."""
    skills = []
    for entry in catalog.entries.values():
        if entry.skill and any(_overlap(path, skill_path) for skill_path in _paths_of(entry.skill)):
            skills.append(entry.skill)
    return skills


def _findings_about(path: str, skills: list[Skill], findings: list[Finding]) -> list[Finding]:
    """Keep the findings that are at the path, or in any file of these skills."""
    skill_paths: set[str] = set()
    for skill in skills:
        skill_paths.update(_paths_of(skill))
    kept = []
    for finding in findings:
        if _overlap(path, finding.file) or any(is_within(finding.file, skill_path) for skill_path in skill_paths):
            kept.append(finding)
    return kept


def _paths_of(skill: Skill) -> tuple[str, str]:
    """A skill's folder or file, and its code's entry file, which for a JSON skill lies beside it."""
    return skill.path, skill.code.path(skill.code.entry)


def _overlap(first: str, second: str) -> bool:
    """Whether either path lies within the other, as they are written or with links resolved."""
    if is_within(first, second) or is_within(second, first):
        return True
    return _is_really_within(first, second) or _is_really_within(second, first)


def _is_really_within(path: str, folder: str) -> bool:
    """Whether the path lies within the folder once links are resolved."""
    return is_within(os.path.realpath(path), os.path.realpath(folder))


def _print_findings(findings: list[Finding], cwd: str) -> None:
    for finding in findings:
        file = finding.file
        if is_within(file, cwd):
            file = os.path.relpath(file, cwd)
        location = f"{file}:{finding.line}"
        print_text(f"{location}: {finding.severity} [{finding.rule}] {finding.message}\n    fix: {finding.fix}")


def _print_totals(totals: dict[str, int]) -> None:
    """Print a line such as "3 skills, 1 error, 0 warnings"."""
    parts = []
    for noun, count in totals.items():
        if count == 1:
            noun = noun.removesuffix("s")
        parts.append(f"{count} {noun}")
    print_text(", ".join(parts))
