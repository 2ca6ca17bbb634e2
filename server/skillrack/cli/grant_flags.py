"""The flags with which `grant` and `add` give a skill more than it asks for."""

import functools
import os
from dataclasses import dataclass
from typing import Any

import click

from skillrack.cli.options import Command
from skillrack.config.grant import Grant
from skillrack.paths import absolute_path
from skillrack.policy.programs import is_path
from skillrack.problems import BadValue

# For each key of a grant that has a list: its flag, what that takes, and its help.
_LIST_FLAGS = {
    "read": ("--read", "PATH", "A file or folder that it may read."),
    "write": ("--write", "PATH", "One that it may also change."),
    "network": ("--network", "HOST:PORT", "A host that it may connect to."),
    "secrets": ("--secret", "NAME", "A secret that it gets."),
    "packages": ("--package", "SPEC", "A package to install, such as pypdf or npm:docx."),
    "programs": ("--program", "NAME", "A program that it may run, or the path of one."),
}


@dataclass(frozen=True)
class GrantFlags:
    given: Grant
    """What the flags add. Its paths are absolute, unless they start with ${workspace} or ~."""
    guesses: bool
    """Whether to propose the packages and programs that a skill seems to need."""

    @property
    def add_anything(self) -> bool:
        return self.given != Grant()


def grant_options(command: Command) -> Command:
    """Add the flags. The command gets them as one `GrantFlags`, named `flags`."""

    @functools.wraps(command)
    def run(shell: bool, no_guess: bool, **options: Any) -> None:
        lists = {key: _checked(key, options.pop(key)) for key in _LIST_FLAGS}
        command(flags=GrantFlags(Grant(shell=shell, **lists), guesses=not no_guess), **options)

    run = click.option("--no-guess", is_flag=True, help="Propose no packages or programs but those given.")(run)
    for key, (flag, metavar, text) in reversed(_LIST_FLAGS.items()):
        run = click.option(flag, key, metavar=metavar, multiple=True, help=text)(run)
    return click.option("--shell", is_flag=True, help="Let a SKILL.md skill write files and run commands.")(run)


def _checked(key: str, items: tuple[str, ...]) -> Any:
    flag, _, _ = _LIST_FLAGS[key]
    try:
        Grant.checked({key: items})
    except BadValue as bad:
        _key, _, reason = bad.reason.partition(" ")  # click names the flag in its place.
        raise click.BadParameter(reason, param_hint=flag) from None
    return tuple(_from_here(item) if _is_relative_path(key, item) else item for item in items)


def _is_relative_path(key: str, item: str) -> bool:
    is_a_path = key in ("read", "write") or (key == "programs" and is_path(item))
    return is_a_path and not item.startswith(("${workspace}", "~"))


def _from_here(path: str) -> str:
    return absolute_path(path, os.getcwd())
