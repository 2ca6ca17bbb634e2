"""The searchable catalog. It is built at the first search, and then follows each edit and each accepted example."""

import heapq
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from skillrack import limits
from skillrack.catalog.catalog import Catalog
from skillrack.problems import ProblemError, printable
from skillrack.search.labels import read_labels
from skillrack.search.meaning import Meaning
from skillrack.search.ranking import Hit, Ranking
from skillrack.search.terms import CJK
from skillrack.skills.disk import Stamps
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.search.keywords import Keywords

logger = logging.getLogger(__name__)

Filter = Callable[[Skill], bool]

_MEANING_SHARE = 0.8
# Below this, a skill that shares no word with the query has nothing to do with it.
_UNRELATED = 0.15
_EDIT_SECONDS = 0.25


class Index:
    def __init__(self, *, learns: bool = True) -> None:
        self.learned: dict[str, list[str]] = {}
        """By skill name, the accepted requests. They rank skills, and are shown to no client."""
        self._learns = learns
        self._turn = anyio.CapacityLimiter(1)
        self._catalog: Catalog | None = None
        self._feedback = Stamps()
        self._meaning: Meaning | None = None

    async def search(self, catalog: Catalog, query: str, is_wanted: Filter | None, limit: int) -> Ranking:
        return await anyio.to_thread.run_sync(self._search, catalog, query, is_wanted, limit, limiter=self._turn)

    async def prepare(self, catalog: Catalog) -> None:
        """Start on the vectors now, so that the first search may have them."""
        await anyio.to_thread.run_sync(self._follow, catalog, limiter=self._turn)

    async def complete(self, catalog: Catalog) -> str | None:
        """Wait for the vectors. Returns why there are none, if the config asks for them."""
        await self.prepare(catalog)
        if self._meaning:
            await anyio.to_thread.run_sync(self._meaning.wait, abandon_on_cancel=True)
        return self._meaning.trouble if self._meaning else None

    def close(self) -> None:
        if self._meaning:
            self._meaning.close()
            self._meaning = None

    @cached_property
    def _keywords(self) -> "Keywords":
        from skillrack.search.keywords import Keywords  # A server that is never searched need not load its libraries.

        return Keywords()

    def _search(self, catalog: Catalog, text: str, is_wanted: Filter | None, limit: int) -> Ranking:
        if self._follow(catalog) and self._meaning and self._meaning.space:
            self._meaning.wait(_EDIT_SECONDS)
        text = printable(text.strip()[: limits.QUERY_CHARS])
        query = self._keywords.query(text)
        by_words = self._keywords.scores(query)
        fused = self._fused(catalog, text, by_words, is_wanted)
        scores, similarities = fused or (by_words, {})
        ranked = _best(scores, list(filter(is_wanted, scores)), max(limit, 3))
        named = catalog.skills.get(text)
        if named and (not is_wanted or is_wanted(named)):
            ranked = [named, *(skill for skill in ranked if skill is not named)]
        hits = [
            Hit(
                skill,
                scores.get(skill, 0.0),
                self._keywords.reasons(query, skill),
                self._keywords.coverage(query, skill),
                similarities.get(skill),
                is_named=skill is named,
                name_share=self._keywords.name_share(query, skill),
            )
            for skill in ranked
        ]
        return Ranking(hits, is_semantic=bool(fused), compared=len(similarities))

    def _fused(
        self, catalog: Catalog, text: str, by_words: dict[Skill, float], is_wanted: Filter | None
    ) -> tuple[dict[Skill, float], dict[Skill, float]] | None:
        space = self._meaning.space if self._meaning else None
        if not space or not (space.embedder.reads_chinese or _is_mostly_latin(text)):
            return None
        among = list(filter(is_wanted, catalog.skills.values()))
        if 2 * sum(skill in space.rows for skill in among) <= len(among):
            return None
        scores, similarities = space.fuse(text, by_words, _MEANING_SHARE, among)
        related = (skill for skill in scores if skill in by_words or similarities.get(skill, 0) >= _UNRELATED)
        return {skill: scores[skill] for skill in related}, similarities

    def _follow(self, catalog: Catalog) -> bool:
        """Whether anything had changed."""
        config = catalog.config
        if catalog is self._catalog and self._feedback.are_current():
            return False
        if self._learns and not (config.feedback_file in self._feedback and self._feedback.are_current()):
            self._learn(config.feedback_file)
        examples = {
            skill: _examples(skill.manifest.examples, self.learned.get(name, ()))
            for name, skill in catalog.skills.items()
        }
        self._keywords.follow(examples)
        search = config.settings.search
        if self._meaning and not (search.semantic and search.model == self._meaning.model):
            self.close()
        if search.semantic:
            self._meaning = self._meaning or Meaning(config)
            self._meaning.follow(examples)
        self._catalog = catalog
        return True

    def _learn(self, file: str) -> None:
        self._feedback = Stamps()
        try:
            labels = read_labels(file) if self._feedback.take(file) else []
        except ProblemError as error:
            logger.error("%s The examples learned so far stay as they were.", error)
            return
        self.learned = {}
        for label in labels:
            for name in label.expected:
                self.learned.setdefault(name, []).append(label.query)


def _examples(written: Sequence[str], learned: Sequence[str]) -> tuple[str, ...]:
    kept = (*written[: limits.EXAMPLES], *learned[-limits.EXAMPLES :])
    return tuple(printable(text[: limits.QUERY_CHARS]) for text in kept)


def _best(scores: Mapping[Skill, float], among: list[Skill], count: int) -> list[Skill]:
    floor = min(heapq.nlargest(count, map(scores.__getitem__, among)), default=0) - 1e-6
    tied = (skill for skill in among if scores[skill] >= floor)
    return heapq.nsmallest(count, tied, key=lambda each: (-round(scores[each], 6), -each.manifest.priority, each.name))


def _is_mostly_latin(text: str) -> bool:
    """An English model makes noise of Chinese."""
    return len(re.findall(f"[{CJK}]", text)) < len(re.findall("[A-Za-z]+", text))
