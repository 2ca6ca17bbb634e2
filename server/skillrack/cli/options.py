"""The options that several commands share, as decorators."""

import functools
import os
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from skillrack.config.periods import seconds_in
from skillrack.config.source import ConfigSource
from skillrack.paths import absolute_path
from skillrack.platforms.current import conventions
from skillrack.store.earlier_state import copy_earlier_state

Command = Callable[..., None]


principal_option = click.option(
    "--principal", metavar="P", help="Only their calls: a token's name, oauth:SUBJECT or @local."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def config_options(*, creates_config: bool = False) -> Callable[[Command], Command]:
    """Add --config, --skills and --workspace. The command gets them as one `ConfigSource`, named `source`.

    With `creates_config`, --config may name a file that does not exist yet.
    """

    def decorate(command: Command) -> Command:
        @click.option("--config", metavar="FILE", help="Default: ./skillrack.toml, then the user's config folder.")
        @click.option("--skills", metavar="DIR", multiple=True, help="A skills folder, in place of the config's.")
        @click.option("--workspace", metavar="DIR", help="What ${workspace} means, in place of the config's.")
        @functools.wraps(command)
        def run(config: str | None, skills: tuple[str, ...], workspace: str | None, **other_options: Any) -> None:
            if conventions().has_earlier_state:  # On Windows, release 0.1 kept its state in another folder.
                copy_earlier_state()
            source = _config_source(config, skills, workspace, creates_config=creates_config)
            command(source=source, **other_options)

        return run

    return decorate


def _config_source(
    config: str | None, skills: tuple[str, ...], workspace: str | None, *, creates_config: bool
) -> ConfigSource:
    """Make the three options' paths absolute, and check that the config file can be used."""
    cwd = os.getcwd()
    config_file = None
    if config:
        config_file = absolute_path(config, cwd)
        will_be_created = creates_config and not os.path.exists(config_file)
        if not os.path.isfile(config_file) and not will_be_created:
            reason = f"there is no file {config_file}. `skillrack init` makes one."
            raise click.BadParameter(reason, param_hint="--config")
    skills_folders = tuple(absolute_path(folder, cwd) for folder in skills)
    workspace_folder = absolute_path(workspace, cwd) if workspace else None
    return ConfigSource(cwd, file=config_file, skills=skills_folders, workspace=workspace_folder)


def time_range_options(command: Command) -> Command:
    """Add --since and --until. The command gets each as a Unix time, or None."""
    add_since = click.option(
        "--since", metavar="TIME", callback=_parse_time, help="Such as 2h, 7d or 2026-03-02T09:00."
    )
    add_until = click.option("--until", metavar="TIME", callback=_parse_time)
    return add_since(add_until(command))


def _parse_time(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """Turn an age such as 2h, or an ISO 8601 time, into a Unix time."""
    if text is None:
        return None
    age = seconds_in(text)
    if age is not None:
        return time.time() - age
    try:
        timestamp = datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        reason = f'must be an age such as 15m, 2h or 7d, or a time such as 2026-03-02T09:00, got "{text}".'
        raise click.BadParameter(reason) from None
    # Go back a microsecond. The log prints times rounded to one, so a time that is copied from it may be a little late.
    return timestamp - 1e-6
