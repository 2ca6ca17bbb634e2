import sys
from dataclasses import asdict

import anyio
import click

from skillrack.cli.options import as_json, with_source
from skillrack.cli.output import say_json, say_table
from skillrack.config.source import ConfigSource


@click.command()
@as_json
@with_source()
def doctor(source: ConfigSource, as_json: bool) -> None:
    """Try each guard for real, and check the config, grants, secrets and client entries."""
    from skillrack.authoring.doctor.checks import examine

    findings = anyio.run(examine, source)
    if as_json:
        say_json([asdict(finding) for finding in findings])
    else:
        say_table(["", "check", "detail"], ([each.status, each.check, each.detail] for each in findings))
    sys.exit(1 if any(finding.status == "fail" for finding in findings) else 0)
