"""Lets the commands that read the call log take a skill's title for its name, and show it.

The log has only names. Reading the skills takes time, so that is done only where a title is needed.
"""

import re
from functools import cached_property

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import take_snapshot
from skillrack.cli.lookup import load_catalog, name_for
from skillrack.config.source import ConfigSource
from skillrack.models import NAME
from skillrack.reports.titles import titles_of

_HASHED_NAME = re.compile(r".+-[0-9a-f]{6}")


def logged_name(name_or_title: str | None, source: ConfigSource) -> str | None:
    """The name under which the log has a skill's calls."""
    if name_or_title is None or NAME.fullmatch(name_or_title):
        return name_or_title
    return name_for(name_or_title, load_catalog(source))


class SkillLabels:
    """Adds the title to a name that ends in a hash, as that of a Chinese skill does: "skill-552587 (包裹配送轨迹)"."""

    def __init__(self, source: ConfigSource) -> None:
        self._source = source

    def of(self, name: str) -> str:
        if _HASHED_NAME.fullmatch(name) and self._titles.get(name):
            return f"{name} ({self._titles[name]})"
        return name

    @cached_property
    def _titles(self) -> dict[str, str | None]:
        from skillrack.kinds.registry import built_in_kinds  # Not at the top: most runs never need it.

        return titles_of(Catalog.first(take_snapshot(self._source, built_in_kinds())))
