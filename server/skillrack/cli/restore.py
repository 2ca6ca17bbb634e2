"""`skillrack add` with no source: fetches the skills that skillrack.lock names, exactly as they were added."""

import os
import sys

import click

from skillrack.cli.after_grant import finish_granting
from skillrack.cli.output import print_stderr, print_text
from skillrack.cli.progress import progress_bar
from skillrack.config.source import Config, ConfigSource
from skillrack.problems import SourceError
from skillrack.sources.fetch import scratch_folder
from skillrack.sources.folders import content_hash, put_in_place
from skillrack.sources.lock import Locked, folder_of, read_lock
from skillrack.sources.staging import Restager


def restore_locked(source: ConfigSource) -> None:
    """Restore each skill that is missing. Nothing is granted, and one that fails does not stop the others."""
    config = source.load()
    entries = read_lock(config)
    if not entries:
        raise click.UsageError(
            f"Name a SOURCE, such as anthropics/skills. {config.lock_file} names nothing to restore."
        )
    restored = []
    has_failed = False
    with scratch_folder(config) as scratch:
        restager = Restager(scratch, config)
        for name, locked in entries.items():
            try:
                if _restore(name, locked, restager, config):
                    restored.append(name)
            except SourceError as error:
                print_stderr(f"Error: {name} was not restored. {error}")
                has_failed = True
    finish_granting(restored, source)
    if has_failed:
        sys.exit(1)


def _restore(name: str, locked: Locked, restager: Restager, config: Config) -> bool:
    """Returns whether the skill was missing."""
    folder = folder_of(name, config)
    if os.path.lexists(folder):
        state = "is in place" if content_hash(folder) == locked.hash else "has been edited, and is left as it is"
        print_text(f"{name} {state}.")
        return False
    with progress_bar() as show:
        staged = restager.as_locked(name, locked, show)
    put_in_place(staged.skill.folder, folder)
    print_text(f"Restored {name} in {folder}.")
    return True
