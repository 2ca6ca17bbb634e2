"""Gives commands the catalog, a skill by its name, and the call log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import anyio
import click

from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config, ConfigSource
from skillrack.problems import did_you_mean
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.store.reader import LogReader


def load_catalog(source: ConfigSource) -> Catalog:
    """Read the config and the skills folders once. No skill is called."""
    from skillrack.rack import read_catalog

    return anyio.run(read_catalog, source)


def name_for(name_or_title: str, catalog: Catalog) -> str:
    """Return the name of the skill with this title, or else the text itself. End the command if several have it."""
    names = [skill.name for skill in catalog.titled(name_or_title)]
    if len(names) > 1:
        reason = f'"{name_or_title}" is the title of {" and ".join(names)}. Give the name of the one that you mean.'
        raise click.ClickException(reason)
    return names[0] if names else name_or_title


def skill_named(name_or_title: str, catalog: Catalog) -> Skill:
    """Return the skill that has this name or title, or end the command with the reason why none does."""
    name = name_for(name_or_title, catalog)
    if name in catalog.skills:
        return catalog.skills[name]
    for problem in catalog.problems:
        if problem.skill == name:
            raise click.ClickException(f'There is no skill "{name}". It failed to load: {problem}')
    raise click.ClickException(f'There is no skill "{name}". {did_you_mean(name, catalog.skills)}')


@contextmanager
def read_log(config: Config) -> Iterator["LogReader"]:
    """Open the call log. A database error inside the block ends the command with its message."""
    from skillrack.store.database import StoreError
    from skillrack.store.reader import reading

    try:
        with reading(config) as reader:
            yield reader
    except StoreError as error:
        raise click.ClickException(str(error)) from None
