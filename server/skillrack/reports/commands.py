"""Writes the commands that reports advise."""

import os

from skillrack.config.source import Config
from skillrack.platforms.current import conventions


def command_for(config: Config, *words: str) -> str:
    """A `skillrack` command with the flags that make it use this config, from any folder."""
    flags = config.flags()
    if not os.path.exists(config.file):  # Most commands refuse a --config that names no file.
        flags = flags[2:]
    return conventions().join_command(["skillrack", *words, *flags])
