"""Puts the parts together: a running rack of skills, with no protocol in front of it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio

from skillrack.calls import tracing
from skillrack.calls.dispatcher import Dispatcher
from skillrack.calls.validate import Validator
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.name_holders import note_name_holders
from skillrack.catalog.reloader import Reloader
from skillrack.catalog.snapshot import take_snapshot
from skillrack.catalog.watcher import watch
from skillrack.config.source import ConfigSource
from skillrack.kinds.decorated import Description, Descriptions
from skillrack.platforms.support import support
from skillrack.policy.exposure import workspace_problem
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.store.writer import CallLog
from skillrack.workers.runner import Runner

logger = logging.getLogger(__name__)


class Rack:
    def __init__(self, source: ConfigSource, *, data_root: str | None = None) -> None:
        """Reads the folders and starts no worker. Raises `ProblemError` if the config is broken.

        `data_root` keeps the skills' data folders apart from the real ones.
        """
        self.reloader = Reloader(source, self._probe, self._describe)
        config, vault = self.reloader.catalog.config, IssuedSecrets()
        self._runner = Runner(config, vault, self.reloader.note_import, data_root)
        self.pool = self._runner.pool
        self.log = CallLog(config, after_write=self._judge_canaries)
        self._tracing = tracing.from_environment()
        self.draining = asyncio.Event()
        """Set when the server should finish the calls in flight and leave."""
        self.dispatcher = Dispatcher(
            self.reloader, self._runner.planner, self._runner, Validator(self._runner), vault, self.log, self._tracing
        )
        self.index = self.dispatcher.index
        self.reloader.listeners.append(self._follow)

    @asynccontextmanager
    async def running(self, *, serving: bool) -> AsyncIterator[None]:
        """While `serving`, folders are watched, their faults are logged, and dependencies are installed ahead."""
        _warn_of_gaps(None, self.reloader.catalog)
        self.reloader.listeners.append(_warn_of_gaps)
        try:
            async with self._runner.running(), anyio.create_task_group() as tasks:
                tasks.start_soon(self.reloader.run)
                if serving:
                    for listener in (_report, _keep_names, self._install_ahead):
                        listener(None, self.reloader.catalog)
                        self.reloader.listeners.append(listener)
                    tasks.start_soon(watch, self.reloader)
                    tasks.start_soon(self._embed_ahead)
                yield
                tasks.cancel_scope.cancel()
        finally:
            self.index.close()
            self.log.close()
            if self._tracing:
                self._tracing.close()

    def _judge_canaries(self, store: Any, records: Any, config: Any) -> None:
        for name, rollout in config.settings.rollout.items():
            if rollout.canary and any((each.skill, each.version) == (name, rollout.canary) for each in records):
                from skillrack.rollout.verdict import judge

                self.log.rollbacks_made += judge(store, name, rollout)

    async def _embed_ahead(self) -> None:
        swapped = asyncio.Event()
        self.reloader.listeners.append(lambda old, new: swapped.set())
        while True:
            swapped.clear()
            if self.reloader.catalog.config.settings.search.semantic:
                await self.index.prepare(self.reloader.catalog)
            await swapped.wait()

    async def _probe(self, skill: Skill, draft: Catalog) -> Problem | None:
        if skill.kind in ("markdown", "workflow"):
            return None  # It has no code to import.
        return await self._runner.probe(skill, draft)

    async def _describe(self, code: Code, draft: Catalog) -> Description | Problem:
        return await self._runner.describe(code, draft)

    def _follow(self, old: Catalog, new: Catalog) -> None:
        self._runner.follow(new)

    def _install_ahead(self, old: Catalog | None, new: Catalog) -> None:
        for skill in (*new.skills.values(), *new.canaries.values()):
            if not (skill.code.requirements and skill.needs_worker):
                continue
            if not (old and skill in old.versions(skill.name) and old.config == new.config):
                self._runner.install_ahead(skill, new)


def _keep_names(old: Catalog | None, new: Catalog) -> None:
    if new.name_holders:
        note_name_holders(new.config.state, new.name_holders, new.stepped_aside)


def _warn_of_gaps(old: Catalog | None, new: Catalog) -> None:
    mode = new.config.settings.sandbox
    if mode == "off" or (old and old.config.settings.sandbox == mode):
        return
    if support().caveat:
        logger.info("%s", support().caveat)
    if support().gaps:
        effect = 'No skill will run, since sandbox = "require"' if mode == "require" else "Skills run all the same"
        logger.warning("The sandbox has gaps here (%s). %s.", support(), effect)


def _report(old: Catalog | None, new: Catalog) -> None:
    told = {*old.problems, *old.warnings} if old else set()
    for problem in new.problems:
        if problem not in told:
            serves = problem.skill in new.skills and new.skills[problem.skill].folder in problem.file
            logger.error("%s%s", problem, " (the last good version is still served)" if serves else "")
    for warning in new.warnings:
        if warning not in told:
            logger.warning("%s", warning)
    if (old is None or old.config != new.config) and (problem_there := workspace_problem(new)):
        logger.error("%s", problem_there)
    if old is None or not new.shows_the_same(old):
        logger.info("Serving %d skills from %s", len(new.skills), ", ".join(new.config.roots))


async def read_catalog(source: ConfigSource) -> Catalog:
    """For commands that only look. Workers start only to read *.skill.py files that are not in the cache."""
    catalog = Catalog.first(take_snapshot(source, Descriptions()))
    if not catalog.has_undescribed:
        return catalog
    rack = Rack(source)
    async with rack.running(serving=False):
        return await rack.reloader.described()
