"""Answers calls to the built-in tool `find_skills`."""

from typing import Any

from skillrack.calls.call import Call
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.reloader import Reloader
from skillrack.search.find_skills import find_skills
from skillrack.search.index import Index

# How the call log marks a search with no clear answer, by the ranking's verdict: nothing matched, the best match was
# weak, or several were close. A "clear" verdict gets no mark.
_FALLBACKS = {"none": "no_fit", "weak": "no_fit", "close": "unsure"}


class FindSkillsTool:
    """Searches the catalog for the caller, and notes for the log when it found nothing clear."""

    def __init__(self, index: Index, reloader: Reloader) -> None:
        self._index = index
        self._reloader = reloader

    async def __call__(self, arguments: dict[str, Any], call: Call, catalog: Catalog) -> dict[str, Any]:
        """Answer one call. Its state says who is calling, and holds the record that the log will keep."""
        state = call.state
        problems = self._reloader.problems()  # Why any skills failed to load.
        found = await find_skills(catalog, self._index, problems, state.origin.principal, **arguments)
        if found.ranking:
            state.record.fallback = _FALLBACKS.get(found.ranking.verdict)
        return found.data
