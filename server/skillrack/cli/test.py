import sys

import click

from skillrack.cli.options import as_json, load_catalog, skill_named, with_source
from skillrack.cli.output import logging_to_stderr, say, say_json
from skillrack.config.source import ConfigSource
from skillrack.files import replace_text
from skillrack.paths import absolute_path


@click.command()
@click.argument("name", required=False)
@click.option("--junit", metavar="FILE", help="Also write the results as JUnit XML.")
@as_json
@with_source()
def test(source: ConfigSource, name: str | None, junit: str | None, as_json: bool) -> None:
    """Run the cases in each skill's tests.yaml, with every check that a client's call gets."""
    from skillrack.authoring.cases.junit import junit_xml
    from skillrack.authoring.cases.read import find_cases
    from skillrack.authoring.cases.run import run_cases

    catalog = load_catalog(source)
    cases, verdicts = find_cases(catalog, name), []
    if name and not cases:
        raise click.ClickException(
            f"{name} has no test cases. Add a tests.yaml to {skill_named(name, catalog).folder}."
        )
    with logging_to_stderr():
        for verdict in run_cases(cases, source):
            verdicts.append(verdict)
            if not as_json:
                case = verdict.case
                say(f"{'FAIL' if verdict.failure else 'ok  '}  {case.skill}: {case.name}")
                if verdict.failure:
                    say(f"      {case.file}:{case.line}: {verdict.failure}")
    failed = sum(bool(verdict.failure) for verdict in verdicts)
    untested = [] if name else sorted(catalog.skills.keys() - {case.skill for case in cases})
    if junit:
        replace_text(absolute_path(junit, source.cwd), junit_xml(verdicts))
    if as_json:
        rows = [
            {key: getattr(each.case, key) for key in ("skill", "name", "file", "line")} | {"failure": each.failure}
            for each in verdicts
        ]
        say_json({"passed": len(verdicts) - failed, "failed": failed, "cases": rows, "untested": untested})
    else:
        say(
            f"{len(verdicts) - failed} passed, {failed} failed"
            + (f"; skills with no cases: {len(untested)}" if untested else "")
        )
    sys.exit(1 if failed else 0)
