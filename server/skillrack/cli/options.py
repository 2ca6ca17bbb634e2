"""The options that commands share."""

import functools
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import anyio
import click

from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config, ConfigSource
from skillrack.paths import absolute_path
from skillrack.problems import did_you_mean
from skillrack.skills.skill import Skill
from skillrack.store.earlier_state import copy_earlier_state

if TYPE_CHECKING:
    from skillrack.store.reader import LogReader

Command = Callable[..., None]

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_source(*, creates_config: bool = False) -> Callable[[Command], Command]:
    """Adds --config, --skills and --workspace, and passes them on as `source`."""

    def decorate(command: Command) -> Command:
        @click.option("--config", metavar="FILE", help="Default: ./skillrack.toml, then the user's config folder.")
        @click.option("--skills", metavar="DIR", multiple=True, help="A skills folder, in place of the config's.")
        @click.option("--workspace", metavar="DIR", help="What ${workspace} means, in place of the config's.")
        @functools.wraps(command)
        def run(config: str | None, skills: tuple[str, ...], workspace: str | None, **rest: Any) -> None:
            if sys.platform == "win32":
                copy_earlier_state()
            cwd = os.getcwd()
            file = absolute_path(config, cwd) if config else None
            if file and not os.path.isfile(file) and (os.path.exists(file) or not creates_config):
                raise click.BadParameter(f"there is no file {file}. `skillrack init` makes one.", param_hint="--config")
            roots = tuple(absolute_path(root, cwd) for root in skills)
            command(source=ConfigSource(cwd, file, roots, absolute_path(workspace, cwd) if workspace else None), **rest)

        return run

    return decorate


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(ago[1]) * _UNIT_SECONDS[ago[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp() - 1e-6  # The log prints times rounded.
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter(
            f'must be an age such as 15m, 2h or 7d, or a time such as 2026-03-02T09:00, got "{text}".'
        ) from None


def with_times(command: Command) -> Command:
    since = click.option("--since", metavar="TIME", callback=_moment, help="Such as 2h, 7d or 2026-03-02T09:00.")
    return since(click.option("--until", metavar="TIME", callback=_moment)(command))


def load_catalog(source: ConfigSource) -> Catalog:
    from skillrack.rack import read_catalog

    return anyio.run(read_catalog, source)


@contextmanager
def read_log(config: Config) -> Iterator["LogReader"]:
    from skillrack.store.reader import reading
    from skillrack.store.store import StoreError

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
