"""`skillrack doctor`: checks that the sandbox and the setup work on this machine."""

import sys
from dataclasses import asdict

import anyio
import click

from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_table
from skillrack.config.source import ConfigSource


@click.command()
@json_option
@config_options()
def doctor(source: ConfigSource, as_json: bool) -> None:
    """Try each guard for real, and check the config, grants, secrets and client entries."""
    from skillrack.authoring.doctor.checks import examine

    findings = anyio.run(examine, source)
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        rows = [[finding.status, finding.check, finding.detail] for finding in findings]
        print_table(["", "check", "detail"], rows)
    if any(finding.status == "fail" for finding in findings):
        sys.exit(1)
