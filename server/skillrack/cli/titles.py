"""Lets the commands that read the call log take a skill's title for its name."""

from skillrack.cli.lookup import load_catalog, name_for
from skillrack.config.source import ConfigSource
from skillrack.models import NAME


def logged_name(name_or_title: str | None, source: ConfigSource) -> str | None:
    """The name under which the log has a skill's calls. The skills are read only if the text cannot be a name."""
    if name_or_title is None or NAME.fullmatch(name_or_title):
        return name_or_title
    return name_for(name_or_title, load_catalog(source))
