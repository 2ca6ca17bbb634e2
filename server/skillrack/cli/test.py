"""`skillrack test`: runs the cases in the skills' tests.yaml files."""

import sys
from typing import TYPE_CHECKING, Any

import click

from skillrack.cli.lookup import load_catalog, name_for, skill_named
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_text
from skillrack.cli.stderr_log import logging_to_stderr
from skillrack.config.source import ConfigSource
from skillrack.files import replace_text
from skillrack.paths import absolute_path

if TYPE_CHECKING:
    from skillrack.authoring.cases.read import Case
    from skillrack.authoring.cases.run import Verdict


@click.command()
@click.argument("name", required=False)
@click.option("--junit", metavar="FILE", help="Also write the results as JUnit XML.")
@click.option("--yes", "-y", is_flag=True, help="Confirm destructive skills.")
@json_option
@config_options()
def test(source: ConfigSource, name: str | None, junit: str | None, yes: bool, as_json: bool) -> None:
    """Run the cases in each skill's tests.yaml, with every check that a client's call gets."""
    from skillrack.authoring.cases.junit import junit_xml
    from skillrack.authoring.cases.read import find_cases

    catalog = load_catalog(source)
    if name:
        name = name_for(name, catalog)
    cases = find_cases(catalog, name)
    if name and not cases:
        folder = skill_named(name, catalog).folder
        raise click.ClickException(f"{name} has no test cases. Add a tests.yaml to {folder}.")

    verdicts = _run(cases, source, confirms_all=yes, prints_each=not as_json)
    if junit:
        replace_text(absolute_path(junit, source.cwd), junit_xml(verdicts))

    untested = []
    if not name:
        tested = {case.skill for case in cases}
        untested = sorted(name for name, skill in catalog.skills.items() if name not in tested and not skill.tools)
    report = _make_report(verdicts, untested)
    if as_json:
        print_json(report)
    else:
        _print_totals(report)
    if report["failed"]:
        sys.exit(1)


def _run(cases: list["Case"], source: ConfigSource, *, confirms_all: bool, prints_each: bool) -> list["Verdict"]:
    """Run the cases, and return whether each passed and why not. With `prints_each`, print that as each one ends."""
    from skillrack.authoring.cases.run import run_cases

    verdicts = []
    with logging_to_stderr():
        for verdict in run_cases(cases, source, confirms_all=confirms_all):
            verdicts.append(verdict)
            if prints_each:
                _print_verdict(verdict)
    return verdicts


def _make_report(verdicts: list["Verdict"], untested: list[str]) -> dict[str, Any]:
    """The object that --json prints. `untested` names the skills that have no cases."""
    rows = []
    failed = 0
    for verdict in verdicts:
        case = verdict.case
        rows.append(
            {"skill": case.skill, "name": case.name, "file": case.file, "line": case.line, "failure": verdict.failure}
        )
        if verdict.failure:
            failed += 1
    return {"passed": len(verdicts) - failed, "failed": failed, "cases": rows, "untested": untested}


def _print_verdict(verdict: "Verdict") -> None:
    case = verdict.case
    if verdict.failure:
        print_text(f"FAIL  {case.skill}: {case.name}")
        print_text(f"      {case.file}:{case.line}: {verdict.failure}")
    else:
        print_text(f"ok    {case.skill}: {case.name}")


def _print_totals(report: dict[str, Any]) -> None:
    line = f"{report['passed']} passed, {report['failed']} failed"
    if report["untested"]:
        line += f"; skills with no cases: {len(report['untested'])}"
    print_text(line)
