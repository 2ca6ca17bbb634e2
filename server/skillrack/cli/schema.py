"""`skillrack schema`: prints the JSON Schema with which an editor completes and checks skill.yaml."""

import click

from skillrack.cli.output import print_json
from skillrack.skills.editor_schema import editor_schema


@click.command()
def schema() -> None:
    """Print a JSON Schema of skill.yaml, for an editor."""
    print_json(editor_schema())
