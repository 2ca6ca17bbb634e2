"""Ranks the loaded skills for a request in words, by keywords and, if semantic search is on, by embedding vectors.

The index is built at the first search. Each search first brings it up to date with the catalog of skills and with the
feedback file, which holds past requests that the operator has accepted as examples of a skill.
"""

import logging
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from skillrack import limits
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.problems import ProblemError, printable
from skillrack.search import order
from skillrack.search.labels import read_labels
from skillrack.search.ranking import Hit, Ranking
from skillrack.search.terms import CJK
from skillrack.search.vector_builder import Examples, VectorBuilder
from skillrack.skills.disk import Stamps
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.search.keywords import KeywordIndex
    from skillrack.search.vectors import BlendedScores

logger = logging.getLogger(__name__)

Filter = Callable[[Skill], bool]

_MIN_HITS = 3  # However few are asked for, the runners-up are needed to judge the first.
_WAIT_AFTER_EDIT_SECONDS = 0.25


class Index:
    """Ranks a catalog's skills for a request: by keywords, and by meaning too if the config asks for it.

    With `learns`, the requests in the feedback file count as further examples of their skills.
    """

    def __init__(self, *, learns: bool = True) -> None:
        self.learned: dict[str, list[str]] = {}
        """By skill name, the accepted requests. They rank skills, and are shown to no client."""
        self._learns = learns
        self._one_thread = anyio.CapacityLimiter(1)  # Searches and updates share state, so they take turns.
        self._indexed_catalog: Catalog | None = None
        self._feedback_stamps = Stamps()
        """How the feedback file looked on disk when it was read, to tell whether it has changed since."""
        self._vectors: VectorBuilder | None = None

    async def search(self, catalog: Catalog, query: str, is_wanted: Filter | None, limit: int) -> Ranking:
        """Rank the skills that `is_wanted` accepts, or all of them if it is None. Hidden skills are not indexed."""
        return await anyio.to_thread.run_sync(self._search, catalog, query, is_wanted, limit, limiter=self._one_thread)

    async def prepare(self, catalog: Catalog) -> None:
        """Index the catalog and start on its vectors now, so that the first search may have them."""
        await anyio.to_thread.run_sync(self._update, catalog, limiter=self._one_thread)

    async def wait_until_ready(self, catalog: Catalog) -> str | None:
        """Index the catalog and wait for its vectors. Return why building them failed, or None if nothing did."""
        await self.prepare(catalog)
        if self._vectors:
            await anyio.to_thread.run_sync(self._vectors.wait, abandon_on_cancel=True)
        if not self._vectors:  # Semantic search is off, or was turned off during the wait.
            return None
        return self._vectors.failure

    def learned_for(self, skill: Skill, catalog: Catalog) -> list[str]:
        """Return the accepted requests that name a skill, or its title."""
        requests = self.learned.get(skill.name, [])
        title = skill.manifest.title
        if title in self.learned and catalog.titled(title) == [skill]:
            return [*self.learned[title], *requests]
        return requests

    def close(self) -> None:
        """Stop building vectors."""
        if self._vectors:
            self._vectors.close()
            self._vectors = None

    @cached_property
    def _keywords(self) -> "KeywordIndex":
        # A server that is never searched need not load its libraries.
        from skillrack.search.keywords import KeywordIndex

        return KeywordIndex()

    def _search(self, catalog: Catalog, text: str, is_wanted: Filter | None, limit: int) -> Ranking:
        has_changed = self._update(catalog)
        if has_changed and self._vectors and self._vectors.space:
            # There are vectors from an earlier build, so only a few new ones are needed. Those are worth a short wait.
            self._vectors.wait(_WAIT_AFTER_EDIT_SECONDS)

        text = printable(text.strip()[: limits.QUERY_CHARS])
        query = self._keywords.parse(text)
        scores = self._keywords.scores(query)
        similarities: dict[Skill, float] = {}
        blended = self._blend_in_meaning(catalog, text, scores, is_wanted)
        if blended is not None:
            scores = blended.scores
            similarities = blended.similarities

        named = _named_skill(catalog, text, is_wanted)

        def hit_for(skill: Skill) -> Hit:
            return Hit(
                skill,
                score=scores.get(skill, 0.0),
                words=self._keywords.word_matches(query, skill),
                coverage=self._keywords.coverage(query, skill),
                similarity=similarities.get(skill),
                is_named=skill is named,
                name_share=self._keywords.name_share(query, skill),
            )

        count = max(limit, _MIN_HITS)
        candidates = _wanted(scores, is_wanted)
        hits = [hit_for(skill) for skill in order.best(scores, candidates, count)]
        ranking = Ranking(hits, is_semantic=blended is not None, compared=len(similarities))

        leaders = []
        if named:
            leaders = [hit_for(named)]
        elif hits:
            contenders = order.preferred(ranking, scores, candidates)
            leaders = order.good_matches(map(hit_for, contenders), top_hit=hits[0], count=count)
        return order.with_leaders(ranking, leaders)

    def _blend_in_meaning(
        self, catalog: Catalog, text: str, keyword_scores: dict[Skill, float], is_wanted: Filter | None
    ) -> "BlendedScores | None":
        """Score by meaning and keywords together. Return None where keywords alone have to answer."""
        if not self._vectors:
            return None
        space = self._vectors.space
        if space is None:
            return None
        if not space.embedder.reads_chinese and not _is_mostly_latin(text):
            return None  # An English model makes noise of Chinese.
        candidates = _wanted(catalog.visible.values(), is_wanted)
        if not space.covers_most_of(candidates):
            return None
        return space.blend(text, keyword_scores, candidates)

    def _update(self, catalog: Catalog) -> bool:
        """Bring the index up to date with the catalog and the feedback file. Return whether either had changed."""
        if catalog is self._indexed_catalog and self._feedback_stamps.are_current():
            return False
        if self._learns:
            self._learn(catalog.config.feedback_file)
        examples = {skill: self._examples_of(skill, catalog) for skill in catalog.visible.values()}
        self._keywords.update(examples)
        self._update_vectors(catalog.config, examples)
        self._indexed_catalog = catalog
        return True

    def _update_vectors(self, config: Config, examples: Examples) -> None:
        """Ask for these skills' vectors, first starting, replacing or stopping the builder as the config says."""
        settings = config.settings.search
        if not settings.semantic:
            self.close()
            return
        if self._vectors and self._vectors.model != settings.model:
            self.close()
        if not self._vectors:
            self._vectors = VectorBuilder(config)
        self._vectors.request(examples)

    def _learn(self, file: str) -> None:
        """Read the accepted requests from the feedback file, unless it is as it was when last read."""
        if file in self._feedback_stamps and self._feedback_stamps.are_current():
            return
        self._feedback_stamps = Stamps()
        labels = []
        try:
            stamp = self._feedback_stamps.take(file)
            if stamp:  # A missing file has none.
                labels = read_labels(file)
        except ProblemError as error:
            logger.error("%s The examples learned so far stay as they were.", error)
            return
        self.learned = {}
        for label in labels:
            if label.history:  # A follow-up says nothing of the skill in itself.
                continue
            for name in label.expected:
                self.learned.setdefault(name, []).append(label.query)

    def _examples_of(self, skill: Skill, catalog: Catalog) -> tuple[str, ...]:
        """Return the first of the examples that the author wrote, and the newest of those that were learned."""
        written = skill.manifest.examples[: limits.EXAMPLES]
        learned = self.learned_for(skill, catalog)[-limits.EXAMPLES :]
        return tuple(printable(text[: limits.QUERY_CHARS]) for text in (*written, *learned))


def _wanted(skills: Iterable[Skill], is_wanted: Filter | None) -> list[Skill]:
    if is_wanted is None:
        return list(skills)
    return [skill for skill in skills if is_wanted(skill)]


def _named_skill(catalog: Catalog, text: str, is_wanted: Filter | None) -> Skill | None:
    """Return the wanted skill whose name is this text, or the only one whose title is."""
    skills = [catalog.skills[text]] if text in catalog.skills else catalog.titled(text)
    wanted = [skill for skill in _wanted(skills, is_wanted) if not skill.is_hidden]
    return wanted[0] if len(wanted) == 1 else None


def _is_mostly_latin(text: str) -> bool:
    """Return whether a text has more words in Latin letters than Chinese, Japanese or Korean characters."""
    cjk_characters = re.findall(f"[{CJK}]", text)
    latin_words = re.findall("[A-Za-z]+", text)
    return len(latin_words) > len(cjk_characters)
