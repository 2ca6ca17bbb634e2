import os
import sys
import tempfile
from dataclasses import replace

import click

from skillrack.authoring.lint.finding import Finding
from skillrack.authoring.lint.history import GitError, check_out
from skillrack.authoring.lint.rules import lint, of_problem
from skillrack.catalog.catalog import Catalog
from skillrack.cli.options import as_json, load_catalog, with_source
from skillrack.cli.output import say, say_json
from skillrack.config.source import ConfigSource
from skillrack.paths import absolute_path, is_within
from skillrack.problems import ProblemError
from skillrack.skills.editor_schema import editor_schema
from skillrack.skills.skill import Skill


@click.command()
@click.argument("path", required=False, type=click.Path(exists=True))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--against", metavar="GIT_REF", help="Also look for parameter changes since then that break callers.")
@as_json
@with_source()
def check(source: ConfigSource, path: str | None, strict: bool, against: str | None, as_json: bool) -> None:
    """Find what fails to load, and what is known to cause wrong tool calls. PATH is a skill or a folder of them."""
    try:
        findings, count = _findings(source, absolute_path(path, source.cwd) if path else None, against)
    except ProblemError as error:
        findings, count = [of_problem("load-error", error.problem)], 0
    errors = sum(finding.severity == "error" for finding in findings)
    totals = {"skills": count, "errors": errors, "warnings": len(findings) - errors}
    if as_json:
        say_json({**totals, "findings": [finding.to_json() for finding in findings]})
    else:
        for each in findings:
            file = os.path.relpath(each.file, source.cwd) if is_within(each.file, source.cwd) else each.file
            say(f"{file}:{each.line}: {each.severity} [{each.rule}] {each.message}\n    fix: {each.fix}")
        say(", ".join(f"{number} {word[:-1] if number == 1 else word}" for word, number in totals.items()))
    sys.exit(1 if errors or (strict and findings) else 0)


def _findings(source: ConfigSource, path: str | None, against: str | None) -> tuple[list[Finding], int]:
    """The whole catalog is read even for one PATH, since calls and likeness are between skills."""
    roots = source.load().roots
    if path and not any(is_within(os.path.realpath(path), os.path.realpath(root)) for root in roots):
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        source = replace(source, skills=(*filter(os.path.isdir, roots), folder))
    catalog = load_catalog(source)
    earlier = _catalog_at(against, source, catalog, path) if against else None
    findings = lint(catalog, earlier, against or "")
    if not path:
        return findings, len(catalog.entries)

    def touches(other: str) -> bool:
        return any(is_within(one, two) or is_within(two, one) for one, two in _spellings(path, other))

    slots = [slot for slot in catalog.entries.values() if slot.skill and any(map(touches, _files(slot.skill)))]
    own = {file for slot in slots if slot.skill for file in _files(slot.skill)}
    chosen = [each for each in findings if touches(each.file) or any(is_within(each.file, file) for file in own)]
    if not slots and not chosen:
        raise click.ClickException(f"There is no skill in {path}.")
    return chosen, len(slots)


def _spellings(first: str, second: str) -> list[tuple[str, str]]:
    return [(first, second), (os.path.realpath(first), os.path.realpath(second))]


def _files(skill: Skill) -> tuple[str, ...]:
    return skill.path, skill.code.path(skill.code.entry)


def _catalog_at(revision: str, source: ConfigSource, catalog: Catalog, path: str | None) -> Catalog:
    with tempfile.TemporaryDirectory() as scratch:
        copies = []
        for number, root in enumerate(filter(os.path.isdir, catalog.config.roots)):
            if path and not is_within(os.path.realpath(path), os.path.realpath(root)):
                continue
            copies.append(os.path.join(scratch, str(number), os.path.basename(root)))
            try:
                check_out(root, revision, copies[-1])
            except GitError as error:
                raise click.BadParameter(
                    f"{root} cannot be read at {revision}: {error}", param_hint="--against"
                ) from None
        return load_catalog(replace(source, skills=tuple(copies) or (scratch,)))


@click.command()
def schema() -> None:
    """Print a JSON Schema of skill.yaml, for an editor."""
    say_json(editor_schema())
