"""`skillrack bundle`: writes an MCP bundle, with which Claude Desktop installs skillrack."""

import os

import click

from skillrack.cli.output import print_text
from skillrack.paths import absolute_path


@click.command()
@click.argument("file", default="skillrack.mcpb")
def bundle(file: str) -> None:
    """Write an .mcpb file that installs skillrack in Claude Desktop."""
    from skillrack.cli.bundle_archive import write_bundle

    path = absolute_path(file, os.getcwd())
    _check_destination(path)
    write_bundle(path)
    print_text(f"Wrote {path}. Open it with Claude Desktop to install it.")


def _check_destination(path: str) -> None:
    """Refuse a path that is not an .mcpb file in a folder that exists."""
    if os.path.isdir(path):
        example = os.path.join(path, "skillrack.mcpb")
        raise click.BadParameter(f"{path} is a folder. Name a file, such as {example}.", param_hint="FILE")
    if not path.lower().endswith(".mcpb"):
        raise click.BadParameter("its name must end in .mcpb, or Claude Desktop will not open it.", param_hint="FILE")
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise click.BadParameter(f"there is no folder {folder}. Make it first.", param_hint="FILE")
