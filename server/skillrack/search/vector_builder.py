"""Loads the model and builds vectors in a thread of its own, so that keywords answer in the meantime."""

import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from skillrack.config.source import Config
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.search.embedder import Embedder, Vector
    from skillrack.search.vectors import Space

logger = logging.getLogger(__name__)

Examples = Mapping[Skill, Sequence[str]]

_RETRY_SECONDS = 300


class Meaning:
    def __init__(self, config: Config) -> None:
        self.model = config.settings.search.model
        self.space: Space | None = None
        self.trouble: str | None = None
        self._config = config
        self._embedder: Embedder | None = None
        self._known: dict[Skill, tuple[Sequence[str], Vector]] = {}
        self._changed = threading.Condition()
        self._wanted: Examples | None = None
        self._done: Examples | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._work, name="vectors", daemon=True)
        self._thread.start()

    def follow(self, examples: Examples) -> None:
        with self._changed:
            self._wanted = examples
            self._changed.notify_all()

    def wait(self, seconds: float | None = None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._done is self._wanted or self._is_closed, seconds)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._thread.join(2)  # Long enough to save what it has. A download is not waited for.

    def _work(self) -> None:
        while True:
            with self._changed:
                patience = _RETRY_SECONDS if self.trouble else None
                self._changed.wait_for(lambda: self._done is not self._wanted or self._is_closed, patience)
                if self._is_closed or (wanted := self._wanted) is None:
                    return
            self._attempt(wanted)
            with self._changed:
                self._done = wanted
                self._changed.notify_all()

    def _attempt(self, wanted: Examples) -> None:
        trouble = None
        try:
            self._build(wanted)
        except ImportError as error:
            trouble = f"it needs {error.name}. Run: pip install 'skillrack[semantic]'"
        except Exception as error:  # Whatever the hub, the model or the disk does, keywords go on answering.
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            if type(error).__module__ == "sqlite3":
                trouble = f"vectors.sqlite in {self._config.state} cannot be used: {reason}. It is safe to delete."
            else:
                trouble = f"the model {self.model} cannot be used: {reason}. Check `model` under [search]."
        if trouble and trouble != self.trouble:
            logger.error("Semantic search is off: %s", trouble)
        self.trouble = trouble

    def _build(self, wanted: Examples) -> None:
        from skillrack.search.embedder import Embedder
        from skillrack.search.vectors import Cache, Space

        self._embedder = self._embedder or Embedder(self.model, self._config.base)
        self._known = {skill: known for skill, known in self._known.items() if wanted.get(skill) == known[0]}
        with closing(Cache(self._embedder, self._config.state)) as cache:
            for skill in [skill for skill in wanted if skill not in self._known]:
                if self._is_closed:
                    return
                self._known[skill] = wanted[skill], cache.vector(skill, wanted[skill])
        self.space = Space(self._embedder, {skill: vector for skill, (_, vector) in self._known.items()})
