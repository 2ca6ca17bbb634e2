"""What an installed MCP bundle runs: `skillrack serve`, with the settings that the user chose in Claude Desktop."""

import contextlib
import io
import os
import sys
import tempfile

import click

from skillrack.cli.init import init
from skillrack.cli.main import main
from skillrack.config.source import FILE_NAME, ConfigSource


@click.command()
@click.option("--skills", default="")
@click.option("--workspace", default="")
@click.option("--config", default="")
def start(skills: str, workspace: str, config: str) -> None:
    """Serve on stdio. A setting that the user left empty takes its default."""
    if not _is_chosen(config):
        config = _default_config()
    flags = ["--config", config]
    if _is_chosen(skills):
        flags += ["--skills", skills]
    if _is_chosen(workspace):
        flags += ["--workspace", workspace]
    sys.argv[1:] = ["serve", *flags]
    main()


def _is_chosen(value: str) -> bool:
    """Whether a setting has a value. For one that has none, a client may pass on the manifest's placeholder."""
    return bool(value.strip()) and not value.startswith("${user_config.")


def _default_config() -> str:
    """The config that a command run in ~/skillrack would read. If there is none, that folder is set up first.

    It is never in the bundle's own folder, which an update replaces.
    """
    folder = os.path.join(os.path.expanduser("~"), "skillrack")
    for file in ConfigSource(folder).candidates:
        if os.path.exists(file):
            return file
    try:
        _set_up(folder)
    except OSError as error:
        advice = "Move what is in the way, or choose a config file in the extension's settings."
        raise click.ClickException(f"The folder {folder} cannot be set up: {error.strerror}. {advice}") from None
    click.echo(f"Made a config and the starter skills in {folder}.", err=True)
    return os.path.join(folder, FILE_NAME)


def _set_up(folder: str) -> None:
    """Run `skillrack init` in a scratch folder, and move in what the folder lacks.

    Desktop starts several servers at once, and none of them may see half a skill or half a config.
    """
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as draft:
        with contextlib.redirect_stdout(io.StringIO()):  # The client reads stdout.
            init([draft], standalone_mode=False)
        # The config comes last, since it marks the folder as ready.
        for name in sorted(os.listdir(draft), key=lambda name: name == FILE_NAME):
            _move_unless_taken(os.path.join(draft, name), os.path.join(folder, name))


def _move_unless_taken(draft: str, path: str) -> None:
    """Move a file or folder to the path, unless something is there already."""
    if os.path.lexists(path):
        return
    try:
        os.rename(draft, path)
    except OSError:
        if not os.path.lexists(path):  # If it exists now, another server got there first, which is fine.
            raise
