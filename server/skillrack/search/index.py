"""A full-text index of the catalog. It is built at the first search and then follows each change."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from itertools import islice

import anyio
import anyio.to_thread

from skillrack.load.catalog import Catalog
from skillrack.load.skill import Skill
from skillrack.schema.shape import walk
from skillrack.search.terms import terms

Filter = Callable[[Skill], bool]

_QUERY_CHARS = 4000
_QUERY_TERMS = 256
_CONFIDENT_SHARE = 0.5
_CONFIDENT_LEAD = 1.2
_RANKED = """
    SELECT name, -bm25(skills, 1.0, 0.5) AS score FROM skills WHERE skills MATCH ?
    ORDER BY score DESC, priority DESC, name
"""


class Index:
    def __init__(self) -> None:
        self._turn = anyio.CapacityLimiter(1)
        self._catalog: Catalog | None = None
        self._rows: dict[Skill, int] = {}

    async def search(self, catalog: Catalog, query: str, is_wanted: Filter, limit: int) -> tuple[list[Skill], bool]:
        """The best matches, and whether the first is a clear one."""
        return await anyio.to_thread.run_sync(self._search, catalog, query, is_wanted, limit, limiter=self._turn)

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        database.execute(
            "CREATE VIRTUAL TABLE skills USING fts5(main, more, name UNINDEXED, "
            "priority UNINDEXED, tokenize = 'porter unicode61')"
        )
        return database

    def _search(self, catalog: Catalog, query: str, is_wanted: Filter, limit: int) -> tuple[list[Skill], bool]:
        self._follow(catalog)
        # Quoted, so that nothing in a query is read as FTS5 syntax. A term never holds a quote.
        phrases = [f'"{term}"' for term in dict.fromkeys(terms(query[:_QUERY_CHARS]))][:_QUERY_TERMS]
        with closing(self._database.execute(_RANKED, (" OR ".join(phrases) or '""',))) as rows:
            ranked = list(islice((row for row in rows if is_wanted(catalog.skills[row[0]])), limit + 1))
        skills = [catalog.skills[name] for name, _ in ranked]
        named = catalog.skills.get(query.strip())
        if named and is_wanted(named):
            return [named, *(skill for skill in skills if skill is not named)][:limit], True
        if not skills:
            return [], False
        leads = len(ranked) == 1 or ranked[0][1] >= _CONFIDENT_LEAD * ranked[1][1]
        return skills[:limit], leads and self._share_matched(skills[0], phrases) >= _CONFIDENT_SHARE

    def _share_matched(self, skill: Skill, phrases: list[str]) -> float:
        query = "SELECT 1 FROM skills WHERE skills MATCH ? AND rowid = ?"
        found = [self._database.execute(query, (phrase, self._rows[skill])).fetchone() for phrase in phrases]
        return sum(map(bool, found)) / len(found)

    def _follow(self, catalog: Catalog) -> None:
        if catalog is self._catalog:
            return
        with self._database as database:
            for skill in self._rows.keys() - catalog.skills.values():
                database.execute("DELETE FROM skills WHERE rowid = ?", (self._rows.pop(skill),))
            for skill in catalog.skills.values():
                if skill not in self._rows:
                    row = (*_texts(skill), skill.name, skill.manifest.priority)
                    self._rows[skill] = database.execute("INSERT INTO skills VALUES (?, ?, ?, ?)", row).lastrowid or 0
        self._catalog = catalog


def _texts(skill: Skill) -> tuple[str, str]:
    """`avoid_when` is left out: it names what the skill is not for."""
    manifest = skill.manifest
    main = [skill.name, manifest.title or "", manifest.description, manifest.use_when, skill.category or ""]
    more = [*manifest.examples, *(tag for tag in manifest.tags if tag != "read_only")]
    for _, node in walk(skill.parameters.json):
        more += [*node.get("properties", ()), node.get("description", "")]
    return " ".join(terms(" ".join(main))), " ".join(terms(" ".join(more)))
