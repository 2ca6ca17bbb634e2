"""Turns what is typed in the Skill box into a filter on the call log.

A skill's whole name means that skill alone. Any other text means each skill with all its words in its name or title.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from skillrack.catalog.catalog import Catalog
from skillrack.dashboard.query import has_words, words_of
from skillrack.reports.titles import titles_of
from skillrack.store.reader import LogReader
from skillrack.store.tables import calls


@dataclass(frozen=True)
class SkillFilter:
    """The skills that a text means."""

    conditions: tuple[sa.ColumnElement[bool], ...] = ()
    names: set[str] | None = None
    """Those of them that are on disk. None if there is no text, which means all."""
    other_matches: int = 0
    """If the text is one skill's name, how many others have it in theirs or in their title."""

    def has(self, name: str | None) -> bool:
        return self.names is None or name in self.names


def skill_filter(text: str | None, catalog: Catalog, log: LogReader) -> SkillFilter:
    """The filter for a text. It finds the calls of skills that have been deleted too, by their names."""
    if text is None:
        return SkillFilter()
    words = words_of(text)
    titles = titles_of(catalog)
    matching = set()
    for entry in catalog.entries.values():
        if has_words((entry.name, titles[entry.name], entry.read.own_name), words):
            matching.add(entry.name)
    is_exact = calls.c.skill == text
    if text in titles or log.value(sa.select(calls.c.id).where(is_exact, calls.c.version.is_not(None)).limit(1)):
        return SkillFilter((is_exact,), {text}, other_matches=len(matching - {text}))

    in_name = sa.and_(sa.true(), *(calls.c.skill.icontains(word, autoescape=True) for word in words))
    by_title = [name for name in matching if not has_words([name], words)]
    return SkillFilter((is_exact | in_name | calls.c.skill.in_(by_title),), matching)
