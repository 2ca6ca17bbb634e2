"""Decides whether a skill may have a program that its grant names."""

import os

from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.config.spelling import is_in
from skillrack.paths import ancestors
from skillrack.platforms.programs import InstalledProgram, describe_program, locate_program
from skillrack.policy.exposure import writable_folders


class UnusableProgram(Exception):
    """The text says why, and what to do about it."""


def granted_program(item: str, catalog: Catalog) -> InstalledProgram:
    """The program that one item of a grant's `programs` means. Raises `UnusableProgram`."""
    config = catalog.config
    path = locate_program(config.locate(item) if is_path(item) else item)
    if path is None:
        raise UnusableProgram(f"there is no program {item}. Install it, or give its full path")
    program = describe_program(path)
    if config.settings.sandbox == "off":
        return program

    _check_not_replaceable(path, config)
    protected = catalog.protected_paths
    for read in program.reads:
        if any(folder in protected.private for folder in ancestors(read)):
            raise UnusableProgram(f"the program {item} would open {read}, which is closed to skills. Move the program")
    return program


def is_path(item: str) -> bool:
    """Whether an item of `programs` is a path, and not a name to look for."""
    return "/" in item or os.sep in item


def _check_not_replaceable(path: str, config: Config) -> None:
    """Refuse a program that a skill could change. Where it leads, and its first line, decide what is opened."""
    steps = [os.path.realpath(step) for step in ancestors(path)]
    for folder in writable_folders(config):
        if any(is_in(step, folder) for step in steps):
            raise UnusableProgram(f"the program {path} lies in {folder}, where skills can replace it. Move it")
