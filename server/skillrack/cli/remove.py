"""`skillrack remove`: deletes a skill that `add` copied, with its grant and its entry in the lock."""

import os

import click

from skillrack.cli.options import config_options
from skillrack.cli.output import print_text
from skillrack.cli.proposal_report import confirm
from skillrack.config.edit import set_keys
from skillrack.config.source import Config, ConfigSource
from skillrack.sources.folders import content_hash, take_away
from skillrack.sources.lock import folder_of, locked_named, record


@click.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@config_options()
def remove(source: ConfigSource, name: str, yes: bool) -> None:
    """Remove an added skill and its grant. The files that it made are kept."""
    config = source.load()
    locked = locked_named(name, config)
    folder = folder_of(name, config)
    is_present = os.path.lexists(folder)
    if is_present and content_hash(folder) != locked.hash:
        print_text(f"{folder} has edits of your own, which are deleted with it.")
    if not yes:
        confirm(f"Delete {folder} and its grant?", otherwise="Nothing was removed.")

    has_grant = _has_grant(name, folder, config)
    if is_present:
        take_away(folder)
    if has_grant:
        set_keys(config.file, ["grants"], {name: None})
    record(name, None, config)
    print_text(f"Removed {name}.")


def _has_grant(name: str, folder: str, config: Config) -> bool:
    """Whether the grant under this name is not another folder's."""
    grant = config.settings.grants.get(name)
    if grant is None:
        return False
    if grant.path is None:
        return os.path.lexists(folder)
    return config.resolve(grant.path) == os.path.realpath(folder)
