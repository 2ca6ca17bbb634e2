"""Puts the parts together into a running rack of skills. The MCP server, the commands and tests all start here."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager

import anyio
import anyio.to_thread

from skillrack.calls import tracing
from skillrack.calls.approval import Approvals
from skillrack.calls.authorize import Authorizer
from skillrack.calls.builtin import CANCEL_CALL, FIND_SKILLS, GET_RESULT
from skillrack.calls.dispatcher import Dispatcher
from skillrack.calls.pipeline import Pipeline
from skillrack.calls.runs.keeper import RunKeeper
from skillrack.calls.runs.results import Results
from skillrack.calls.runs.stage import Runs
from skillrack.calls.runs.takeover import Takeover
from skillrack.calls.validate import Validator
from skillrack.catalog.announce import log_new_problems, log_skill_count
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.name_holders import store_name_holders
from skillrack.catalog.reloader import Reloader
from skillrack.catalog.snapshot import take_snapshot
from skillrack.catalog.watcher import watch, watch_config
from skillrack.config.source import ConfigSource
from skillrack.kinds.kind import Kind
from skillrack.kinds.registry import built_in_kinds
from skillrack.platforms.certificates import shared_certificates
from skillrack.platforms.current import conventions
from skillrack.platforms.support import support
from skillrack.policy.exposure import workspace_problem
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem
from skillrack.rollout.rollbacks import Rollbacks
from skillrack.rollout.routing import CanaryRouter
from skillrack.search.index import Index
from skillrack.search.tool import FindSkillsTool
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.store.writer import CallLog
from skillrack.tasks import side_tasks
from skillrack.workers.homes import clear_leftovers
from skillrack.workers.runner import Runner

logger = logging.getLogger(__name__)

_RELEASE_MEMORY_SECONDS = 5.0


class Rack:
    """The catalog, the workers, the call path and the log, with no protocol in front of them.

    Inside `running`, call a skill with `rack.dispatcher.call`.
    """

    def __init__(
        self,
        source: ConfigSource,
        *,
        data_root: str | None = None,
        extra_kinds: Sequence[Kind] = (),
        keeps_good_versions: bool = False,
    ) -> None:
        """Read the config and the skills, and start no worker. Raises `ProblemError` if the config is broken.

        `data_root` keeps the skills' data folders apart from the real ones.
        `extra_kinds` are asked before the built-in kinds whether a folder or file is theirs.
        With `keeps_good_versions`, a broken skill is served as an earlier run knew it, and not judged by the disk.
        """
        self._kinds = {kind.name: kind for kind in extra_kinds} | built_in_kinds()
        self.reloader = Reloader(source, self._kinds, prober=self, keeps_good_versions=keeps_good_versions)
        config = self.reloader.catalog.config
        issued_secrets = IssuedSecrets()
        self.runner = Runner(self.reloader.catalog, issued_secrets, self.reloader.note_import, data_root)
        self.reloader.listeners.append(lambda old, new: self.runner.follow(new))
        self.index = Index()
        """What `find_skills` searches."""
        self.log = CallLog(config)
        self.draining = anyio.Event()
        """Set when the server should finish the calls in flight and leave."""

        # A canary is a new version that takes some of a skill's calls. It is rolled back if the log shows it failing.
        self._rollbacks = Rollbacks(self.log)
        self.log.listeners.append(self._rollbacks.judge_batch)
        validator = Validator(self.runner)
        authorizer = Authorizer(self.runner)
        self.keeper = RunKeeper(self.log, self.reloader)
        """Stores the calls that somebody may come back to."""
        self.results = Results(self.keeper)
        self._runs = Runs(self.keeper, issued_secrets)
        self._approvals = Approvals(self._runs, issued_secrets)
        pipeline = Pipeline(
            reloader=self.reloader,
            kinds=self._kinds,
            built_in_handlers={
                FIND_SKILLS.name: FindSkillsTool(self.index, self.reloader),
                GET_RESULT.name: self.results.get_result,
                CANCEL_CALL.name: self.results.cancel_call,
            },
            choose_version=CanaryRouter(authorizer, validator, self._rollbacks).choose_version,
            validator=validator,
            authorizer=authorizer,
            runner=self.runner,
            issued_secrets=issued_secrets,
            runs=self._runs,
            approvals=self._approvals,
        )
        self._tracing = tracing.from_environment()
        self.dispatcher = Dispatcher(pipeline, self.results, self.log, self._tracing)
        self.takeover = Takeover(self.keeper, self._runs.durable, self.reloader, self.dispatcher.resume)

    @asynccontextmanager
    async def running(self, *, serving: bool) -> AsyncIterator[None]:
        """Take calls while the block runs. At its end, every worker is stopped and the log is written out.

        While `serving`, folders are also watched, their problems are logged, and dependencies are installed ahead.
        """
        _warn_of_sandbox_gaps(old=None, new=self.reloader.catalog)
        self.reloader.listeners.append(_warn_of_sandbox_gaps)
        variables = ExitStack()
        variables.enter_context(shared_certificates(self.reloader.catalog.config.state))
        try:
            async with self.runner.running(), self.reloader.running(), self.dispatcher.running(), side_tasks() as tasks:
                tasks.start_soon(self.keeper.exchange_while_needed)
                tasks.start_soon(self._approvals.watch_while_needed)
                tasks.start_soon(self._rollbacks.read_when_wanted)
                tasks.start_soon(watch_config, self.reloader)
                if serving:
                    self._begin_serving(old=None, new=self.reloader.catalog)
                    self.reloader.listeners.append(self._begin_serving)
                    tasks.start_soon(watch, self.reloader)
                    tasks.start_soon(self._embed_ahead)
                    tasks.start_soon(self.takeover.take_over_until, self.draining)
                    tasks.start_soon(_release_free_memory)
                    tasks.start_soon(anyio.to_thread.run_sync, clear_leftovers, self.reloader.catalog.config.state)
                yield
        finally:
            self.index.close()
            self._runs.durable.close()
            self.log.close()  # Other servers now see that this one has gone.
            if self._tracing:
                self._tracing.close()
            variables.close()  # Last, since the spans that are left may go out over TLS.

    async def probe(self, skill: Skill, draft: Catalog) -> Problem | None:
        """For the reloader: why an edited skill must not be served, or None. It runs with the grants of `draft`."""
        return await self._kinds[skill.kind].probe(skill, draft, self.runner)

    async def describe(self, kind: str, code: Code, draft: Catalog) -> None:
        """For the reloader: have a kind find out which skills some code holds."""
        await self._kinds[kind].describe(code, draft, self.runner)

    def hurry(self, location: str) -> AbstractContextManager[None]:
        """For the reloader: while the block runs, the work on this location goes ahead of the rest."""
        return self.runner.hurry(location)

    def _begin_serving(self, old: Catalog | None, new: Catalog) -> None:
        """Report on a new catalog, store which folder got each contested name, and start installing packages."""
        is_reconfigured = old is None or old.config != new.config
        log_new_problems(old, new)
        if is_reconfigured:
            _report_workspace(new)
        log_skill_count(old, new)
        if new.name_holders:
            store_name_holders(new.config.state, new.name_holders, new.stepped_aside)

        is_confining = new.config.settings.sandbox != "off" and support().mechanisms
        if is_confining and any(skill.needs_worker for skill in new.skills.values()):
            self.runner.start_template()
        for skill in (*new.skills.values(), *new.canaries.values()):
            if skill.manifest.install_on_call:
                continue
            if not skill.needs_worker or not (skill.code.requirements or _is_granted_packages(skill, new)):
                continue
            if old is None or is_reconfigured or skill not in old.versions(skill.name):
                self.runner.install_ahead(skill, new)

    async def _embed_ahead(self) -> None:
        """Keep the skills' vectors ready for semantic search, so that the first search need not wait for them."""
        catalog = self.reloader.catalog
        while True:
            if catalog.config.settings.search.semantic:
                await self.index.prepare(catalog)
            catalog = await self.reloader.catalog_after(catalog)


async def read_catalog(source: ConfigSource) -> Catalog:
    """The catalog, for a command that only looks.

    Workers start only if a NAME.skill.py file must be imported to learn its skills, and the answer is not cached.
    """
    catalog = Catalog.first(take_snapshot(source, built_in_kinds()))
    if not catalog.has_undescribed:
        return catalog
    rack = Rack(source)
    async with rack.running(serving=False):
        return await rack.reloader.described()


async def _release_free_memory() -> None:
    while True:
        await anyio.sleep(_RELEASE_MEMORY_SECONDS)
        conventions().release_free_memory()


def _is_granted_packages(skill: Skill, catalog: Catalog) -> bool:
    grant = catalog.config.settings.grants.get(skill.name)
    return bool(grant and grant.packages)


def _report_workspace(catalog: Catalog) -> None:
    problem = workspace_problem(catalog)
    if problem:
        logger.error("%s", problem)


def _warn_of_sandbox_gaps(old: Catalog | None, new: Catalog) -> None:
    """Say what this machine cannot enforce, at the start and whenever the `sandbox` setting changes."""
    mode = new.config.settings.sandbox
    if mode == "off" or (old and old.config.settings.sandbox == mode):
        return
    if support().caveat:
        logger.info("%s", support().caveat)
    if support().gaps:
        effect = 'No skill will run, since sandbox = "require"' if mode == "require" else "Skills run all the same"
        logger.warning("The sandbox has gaps here (%s). %s.", support(), effect)
