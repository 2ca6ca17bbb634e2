"""Decides whether a grant's `shell` holds on this machine."""

from skillrack.config.grant import UNCONFINED, Grant
from skillrack.config.source import Config
from skillrack.platforms.support import support


def gives_shell(grant: Grant, config: Config) -> bool:
    """Whether a grant gives a shell. `shell = true` promises a confined one, and gives none where that cannot be."""
    if grant.shell == UNCONFINED:
        return True
    return bool(grant.shell) and why_files_are_open(config) is None


def why_files_are_open(config: Config) -> str | None:
    """Why a skill could reach all the user's files. None if they are confined."""
    if config.settings.sandbox == "off":
        return 'the config has sandbox = "off"'
    return dict(support().gaps).get("files")
