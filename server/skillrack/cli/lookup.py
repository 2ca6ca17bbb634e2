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


def skill_named(name: str, catalog: Catalog) -> Skill:
    """Return the skill that serves this name, or end the command with the reason why none does."""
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
