"""Looks for durable runs and calls that wait for approval whose server has died, and goes on with them."""

import logging
import os
import time
from collections.abc import Callable

import anyio

from skillrack.api.errors import SkillError
from skillrack.calls.runs.durable import Durable
from skillrack.calls.runs.keeper import RunKeeper
from skillrack.calls.runs.stored_call import StoredCall
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.reloader import Reloader
from skillrack.paths import is_within
from skillrack.store.run import Run

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0
_PRUNE_SECONDS = 3600


class Takeover:
    """Resumes ownerless runs. Of the servers that could go on with a run, the first to ask gets it."""

    def __init__(
        self, keeper: RunKeeper, durable: Durable, reloader: Reloader, resume: Callable[[StoredCall], None]
    ) -> None:
        self._keeper = keeper
        self._durable = durable
        self._reloader = reloader
        self._resume = resume
        self._trouble: str | None = None
        self._has_runs_elsewhere = False
        """Whether another server had runs at the last look. They outlast the removal of their skills."""

    async def take_over_until(self, draining: anyio.Event) -> None:
        """Look once a second while there can be such runs, and at the start if there may have been."""
        catalog = self._reloader.catalog
        may_have_runs = catalog.config.settings.log.url or os.path.exists(catalog.config.checkpoint_file)
        if may_have_runs and not _can_have_runs(catalog):
            await self._look(prunes=False)
        prune_at = 0.0
        while not draining.is_set():
            catalog = self._reloader.catalog
            if not _can_have_runs(catalog) and not self._has_runs_elsewhere:
                await self._reloader.catalog_after(catalog)
                continue
            # The first time, this also starts the engine ahead of any call.
            prunes = catalog.has_durable and time.monotonic() >= prune_at
            if prunes:
                prune_at = time.monotonic() + _PRUNE_SECONDS
            await self._look(prunes=prunes)
            await anyio.sleep(_LOOK_SECONDS)

    async def take_over(self, run: Run) -> bool:
        """Go on with an ownerless run, if it is of this rack. Returns whether this server does. Raises `SkillError`."""
        assert run.state
        stored = StoredCall.load(run.state)
        if not _is_of_rack(run, stored, await self._reloader.described()):
            return False
        if stored.awaited_fingerprint is None:
            await self._durable.engine()
        if not await self._keeper.with_store(lambda store: store.take_over(run.call_id)):
            return False
        logger.info("Going on with call %s of %s, which was cut off", run.call_id, run.skill)
        self._resume(stored)
        return True

    async def _look(self, *, prunes: bool) -> None:
        trouble = None
        try:
            # This comes first, so that a run whose server dies meanwhile is seen by one of the two queries.
            self._has_runs_elsewhere = await self._keeper.with_store(lambda store: store.has_runs_elsewhere())
            for run in await self._keeper.with_store(lambda store: store.ownerless()):
                try:
                    await self.take_over(run)
                except (ValueError, LookupError, TypeError) as error:  # One run must not hold the others up.
                    trouble = (
                        f"Call {run.call_id} of {run.skill} cannot be read by this release: {type(error).__name__}"
                    )
            if prunes:
                await self._durable.prune()
        except SkillError as error:
            trouble = error.message
        if trouble and trouble != self._trouble:
            logger.warning("Durable runs cannot be taken over. %s", trouble)
        self._trouble = trouble


def _can_have_runs(catalog: Catalog) -> bool:
    return catalog.has_durable or bool(catalog.config.settings.approvals)


def _is_of_rack(run: Run, stored: StoredCall, catalog: Catalog) -> bool:
    """Whether this rack's skills and grants are the ones for a run. Replicas may have theirs at other paths."""
    config = catalog.config
    if config.settings.log.url and run.skill in catalog.skills:
        return True
    return run.config_file == config.file and any(is_within(stored.skill.folder, root) for root in config.roots)
