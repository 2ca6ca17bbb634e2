"""The options that commands share."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import anyio
import click

from skillrack.config.source import Config, Source, absolute
from skillrack.load.catalog import Catalog
from skillrack.load.skill import Skill
from skillrack.problems import did_you_mean

if TYPE_CHECKING:
    from skillrack.log.reader import Reader

Command = Callable[..., None]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_source(*, creates_config: bool = False) -> Callable[[Command], Command]:
    """Adds --config, --skills and --workspace, and passes them on as `source`."""

    def decorate(command: Command) -> Command:
        @click.option("--config", metavar="FILE", help="Default: ./skillrack.toml, then the user's config folder.")
        @click.option("--skills", metavar="DIR", multiple=True, help="A skills folder, in place of the config's.")
        @click.option("--workspace", metavar="DIR", help="What ${workspace} means, in place of the config's.")
        @functools.wraps(command)
        def run(config: str | None, skills: tuple[str, ...], workspace: str | None, **rest: Any) -> None:
            cwd = os.getcwd()
            file = absolute(config, cwd) if config else None
            if file and not os.path.isfile(file) and (os.path.exists(file) or not creates_config):
                raise click.BadParameter(f"there is no file {file}. `skillrack init` makes one.", param_hint="--config")
            roots = tuple(absolute(root, cwd) for root in skills)
            command(source=Source(cwd, file, roots, absolute(workspace, cwd) if workspace else None), **rest)

        return run

    return decorate


def load_catalog(source: Source) -> Catalog:
    from skillrack.rack import read_catalog

    return anyio.run(read_catalog, source)


@contextmanager
def read_log(config: Config) -> Iterator["Reader"]:
    from skillrack.log.reader import reading
    from skillrack.log.store import StoreError

    try:
        with reading(config) as reader:
            yield reader
    except StoreError as error:
        raise click.ClickException(str(error)) from None


def skill_named(name: str, catalog: Catalog) -> Skill:
    if name in catalog.skills:
        return catalog.skills[name]
    broken = [str(problem) for problem in catalog.problems if problem.skill == name]
    why = f"It failed to load: {broken[0]}" if broken else did_you_mean(name, catalog.skills)
    raise click.ClickException(f'There is no skill "{name}". {why}')
