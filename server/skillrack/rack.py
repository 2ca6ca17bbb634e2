"""Puts the parts together: a running rack of skills, with no protocol in front of it."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from skillrack.call.dispatcher import Dispatcher
from skillrack.call.runner import Runner
from skillrack.call.validate import Validator
from skillrack.config.source import Source
from skillrack.load.catalog import Catalog
from skillrack.load.reloader import Reloader
from skillrack.load.skill import Skill
from skillrack.load.watcher import watch
from skillrack.log.writer import CallLog
from skillrack.policy.grants import access_of
from skillrack.policy.redact import Vault
from skillrack.problems import Problem
from skillrack.run.job import Program
from skillrack.run.pool import Pool

logger = logging.getLogger(__name__)


class Rack:
    def __init__(self, source: Source) -> None:
        """Reads the folders and starts no worker. Raises `ProblemError` if the config is broken."""
        self.reloader = Reloader(source, self._probe)
        config, vault = self.reloader.catalog.config, Vault()
        self._pool = Pool(config.settings.limits.max_workers, config.settings.limits.idle_timeout)
        self._log = CallLog(config)
        self._runner = Runner(self._pool, vault, self.reloader.note_import)
        self.dispatcher = Dispatcher(self.reloader, self._runner, Validator(self._pool), vault, self._log)
        self.reloader.listeners.append(self._follow)

    @asynccontextmanager
    async def running(self, *, serving: bool) -> AsyncIterator[None]:
        """While `serving`, the folders are watched and what is wrong with them goes to the log."""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.reloader.run)
                if serving:
                    _report(None, self.reloader.catalog)
                    self.reloader.listeners.append(_report)
                    tasks.start_soon(watch, self.reloader)
                yield
                tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await self._pool.close()
            self._log.close()

    async def _probe(self, skill: Skill, draft: Catalog) -> Problem | None:
        return await self._runner.probe(self._runner.plan(skill, draft.config, access_of(skill, draft)))

    def _follow(self, old: Catalog, new: Catalog) -> None:
        limits = new.config.settings.limits
        self._pool.max_workers, self._pool.idle_timeout = limits.max_workers, limits.idle_timeout

        def is_current(program: Program) -> bool:
            slot, reading = new.slots.get(program.code.folder), new.survey.readings.get(program.code.folder)
            skills = (slot and slot.skill, reading and reading.skill)
            return not program.is_skill or any(each and each.code.identity == program.code.identity for each in skills)

        self._pool.retire_unless(is_current)


def _report(old: Catalog | None, new: Catalog) -> None:
    told = {*old.problems, *old.warnings} if old else set()
    for problem in new.problems:
        if problem not in told:
            serves = problem.skill in new.skills and new.skills[problem.skill].folder in problem.file
            logger.error("%s%s", problem, " (the last good version is still served)" if serves else "")
    for warning in new.warnings:
        if warning not in told:
            logger.warning("%s", warning)
    if old is None or not new.shows_the_same(old):
        logger.info("Serving %d skills from %s", len(new.skills), ", ".join(new.config.roots))
