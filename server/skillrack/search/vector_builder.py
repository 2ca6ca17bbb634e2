"""Loads the embedding model and builds skills' vectors for semantic search.

That is slow, so it is done in a thread of its own, and searches go by keywords alone until the first build is done.
"""

import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skillrack.config.source import Config
from skillrack.problems import how_to_install
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.search.embedder import Embedder, Vector
    from skillrack.search.vectors import VectorSpace

logger = logging.getLogger(__name__)

Examples = Mapping[Skill, Sequence[str]]
"""The skills to index, each with its example requests."""

_RETRY_SECONDS = 300
_CLOSE_SECONDS = 2  # Long enough for the thread to save its new vectors, but not to finish a download.


@dataclass(frozen=True, slots=True)
class _Built:
    """A skill's vector, and the examples that went into it."""

    examples: Sequence[str]
    vector: "Vector"


class VectorBuilder:
    """Keeps `space` up to date with the skills that were last requested. A build that fails is tried again later."""

    def __init__(self, config: Config) -> None:
        self.model = config.settings.search.model
        self.space: VectorSpace | None = None
        """The vectors from the last build that succeeded, ready to be searched."""
        self.failure: str | None = None
        """Why the last build failed, if it did."""
        self._config = config

        # Only the building thread uses these.
        self._embedder: Embedder | None = None
        self._built: dict[Skill, _Built] = {}

        # The condition guards these.
        self._changed = threading.Condition()
        self._requested: Examples | None = None
        self._attempted: Examples | None = None
        self._is_closed = False

        self._thread = threading.Thread(target=self._serve_requests, name="vectors", daemon=True)
        self._thread.start()

    def request(self, examples: Examples) -> None:
        """Ask for the vectors of these skills, and return at once."""
        with self._changed:
            self._requested = examples
            self._changed.notify_all()

    def wait(self, seconds: float | None = None) -> None:
        """Block until the build for the last request has succeeded or failed, or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: not self._has_new_request() or self._is_closed, seconds)

    def close(self) -> None:
        """Tell the thread to stop, and wait briefly for it."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._thread.join(_CLOSE_SECONDS)

    def _has_new_request(self) -> bool:
        return self._requested is not self._attempted

    def _serve_requests(self) -> None:
        while True:
            examples = self._next_request()
            if examples is None:
                return
            self._try_to_build(examples)
            with self._changed:
                self._attempted = examples
                self._changed.notify_all()

    def _next_request(self) -> Examples | None:
        """Block until there is a new request, or it is time to retry a failed one. Return None once closed."""
        timeout = _RETRY_SECONDS if self.failure else None
        with self._changed:
            self._changed.wait_for(lambda: self._has_new_request() or self._is_closed, timeout)
            if self._is_closed:
                return None
            return self._requested

    def _try_to_build(self, examples: Examples) -> None:
        """Build the vectors, or else record why not. A failure that repeats is logged only once."""
        failure = None
        try:
            self._build(examples)
        except Exception as error:  # Whatever the hub, the model or the disk does, keywords go on answering.
            failure = self._explain(error)
        if failure and failure != self.failure:
            logger.error("Semantic search is off: %s", failure)
        self.failure = failure

    def _explain(self, error: Exception) -> str:
        """Say why a build failed, and what the operator can do about it."""
        if isinstance(error, ImportError):
            return f"it needs {error.name}. {how_to_install('semantic')}"
        first_line = str(error).strip().partition("\n")[0]
        reason = first_line.rstrip(".")
        if type(error).__module__ == "sqlite3":
            return f"vectors.sqlite in {self._config.state} cannot be used: {reason}. It is safe to delete."
        return f"the model {self.model} cannot be used: {reason}. Check `model` under [search]."

    def _build(self, examples: Examples) -> None:
        """Make a vector for each skill that is new or has new examples, and then replace `space`."""
        # These need the `semantic` extra, and are slow to import.
        from skillrack.search.embedder import Embedder
        from skillrack.search.vectors import VectorCache, VectorSpace, skill_vector

        if self._embedder is None:
            self._embedder = Embedder(self.model, self._config.base)

        for skill, built in list(self._built.items()):
            if examples.get(skill) != built.examples:
                del self._built[skill]

        with closing(VectorCache(self._embedder, self._config.state)) as cache:
            for skill, skill_examples in examples.items():
                if skill in self._built:
                    continue
                if self._is_closed:
                    return
                vector = skill_vector(skill, skill_examples, cache)
                cache.save_if_many()
                self._built[skill] = _Built(skill_examples, vector)

        vectors = {skill: built.vector for skill, built in self._built.items()}
        self.space = VectorSpace(self._embedder, vectors)
