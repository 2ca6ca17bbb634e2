"""How the rest of the server runs skills' code in worker processes. It ties this package's parts together."""

from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from functools import cache, partial
from typing import Any

import anyio

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem
from skillrack.runtime.typed import DESCRIBE
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.workers import checker
from skillrack.workers.attempts import Attempts, Request, cannot_start
from skillrack.workers.background import Background
from skillrack.workers.installer import Installer, first_problem, wait_for_installs
from skillrack.workers.job import NestedCall, Progress
from skillrack.workers.monitor import monitor
from skillrack.workers.nursery import Nursery
from skillrack.workers.plan import NoteImport, Plan, Planner, unmet_sandbox
from skillrack.workers.pool import Pool
from skillrack.workers.probes import Prober
from skillrack.workers.program import Program
from skillrack.workers.result import Result
from skillrack.workers.revocation import revocation_of
from skillrack.workers.secret_files import watch_secret_files

__all__ = ["NestedCall", "Progress", "Request", "Runner"]


class Runner:
    """Runs skills' code in workers. A call goes through `plan`, `wait_until_ready` and `run`, inside `running`."""

    def __init__(
        self, catalog: Catalog, issued_secrets: IssuedSecrets, note_import: NoteImport, data_root: str | None
    ) -> None:
        """Starts no process. `data_root` is where the skills' data folders are, if not in the state folder."""
        limits = catalog.config.settings.limits
        self._issued_secrets = issued_secrets
        self._nursery = Nursery()
        self._background = Background()
        self._catalog = catalog
        self._planner = Planner(issued_secrets, note_import, data_root)
        self._pool = Pool(self._nursery, self._background, limits.max_workers, limits.idle_timeout)
        self._installer = Installer(self._nursery.reaper, self._background)
        self._attempts = Attempts(self._pool, self._planner, issued_secrets, self._revocation_since)
        self._prober = Prober(self._planner, self._pool, self._installer, self._attempts)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the background tasks. At the end, every worker and install is stopped and cleaned up after."""
        try:
            async with self._background.running():
                self._background.start(partial(monitor, lambda: self._pool.workers))
                self._background.start(partial(watch_secret_files, self._pool, self._issued_secrets, self._config))
                try:
                    yield
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._pool.close()
        finally:
            self._nursery.close()

    @property
    def worker_count(self) -> int:
        return len(self._pool.workers)

    def plan(self, skill: Skill, catalog: Catalog, principal: str | None = None) -> Plan:
        """The permissions that the skill holds, and how it would be run. Nothing on the disk is changed."""
        return self._planner.plan(skill, catalog, principal)

    async def wait_until_ready(self, plan: Plan, deadline: float, progress: Progress | None) -> Plan:
        """Wait for the skill's packages, and return the plan to run. Raises `SkillError` if it cannot start in time."""
        unmet = unmet_sandbox(plan.config)
        if unmet:
            raise unmet
        installs = self._installer.start(plan.program, plan.config)
        if not installs:
            return plan
        with anyio.CancelScope(deadline=deadline):
            await wait_for_installs(installs, progress)
        for install in installs:
            if not install.finished.is_set():
                message = f"The dependencies of {plan.skill.name} are still being installed ({install.latest_line})."
                raise SkillError(f"{message} Try again soon.", code="unavailable")
        problem = first_problem(installs, plan.program)
        if problem:
            raise cannot_start(problem, code="unavailable")
        return plan.with_installed_packages()

    async def install(self, plan: Plan, progress: Progress | None) -> None:
        """Install a skill's packages now, with any that were left out before."""
        installs = self._installer.start(plan.program, plan.config, retries_left_out=True)
        await wait_for_installs(installs, progress)

    def missing_packages(self, plan: Plan) -> dict[str, str]:
        """By spec, why each of a skill's packages could not be installed."""
        return self._installer.missing_packages(plan.program)

    async def run(self, plan: Plan, request: Request) -> Result:
        """Run an authorized call, and return what the skill did. Every other ending raises `SkillError`."""
        return await self._attempts.run(plan, request)

    async def probe(self, skill: Skill, catalog: Catalog) -> Problem | None:
        """Why the skill's code does not import, if it does not. Code that may not run is not tried."""
        return await self._prober.probe(skill, catalog)

    async def describe(self, code: Code, catalog: Catalog) -> list[dict[str, Any]] | Problem:
        """A description of each `@skill` function in a *.skill.py file."""
        return await self._prober.describe(code, catalog)

    async def list_tools(self, skill: Skill, catalog: Catalog) -> Result | None:
        """What an MCP server's worker says that it lists. None if it may not run yet. Raises `SkillError`."""
        return await self._prober.list_tools(skill, catalog, self._config)

    def hurry(self, location: str) -> AbstractContextManager[None]:
        """While the block runs, a probe or a description of this location goes ahead of the others."""
        return self._prober.turns.hurry(location)

    async def find_schema_faults(self, name: str, schema_json: str, value_json: str) -> list[tuple[str, str]]:
        """Check a value against one of a skill's schemas in a worker, which is killed if that takes too long."""
        return await checker.find_schema_faults(self._pool, name, schema_json, value_json)

    def start_template(self) -> None:
        """Get ready to fork workers, so that even the first call need not wait for a Python to start."""
        if self._nursery.template:
            with suppress(OSError):  # The first call tries again, and says what is wrong.
                self._nursery.template.start()

    def install_ahead(self, skill: Skill, catalog: Catalog) -> None:
        """Start installing a skill's dependencies, so that its first call need not wait."""
        self._installer.start(self.plan(skill, catalog).program, catalog.config)

    def follow(self, catalog: Catalog) -> None:
        """Take on a new catalog's limits and grants.

        A worker whose code is out of date ends once its calls have. One that has lost a grant is not waited for.
        """
        self._planner.follow_moves(self._catalog, catalog)
        self._catalog = catalog
        limits = catalog.config.settings.limits
        self._pool.capacity.max_workers = limits.max_workers
        self._pool.idle_timeout = limits.idle_timeout
        revocation_for = cache(partial(revocation_of, catalog=catalog))  # Many queued jobs can share one program.
        self._pool.revoke(revocation_for)
        self._pool.retire_unless(lambda program: self._is_current(program, catalog))

    def _config(self) -> Config:
        return self._catalog.config

    def _revocation_since(self, plan: Plan) -> SkillError | None:
        if plan.catalog is self._catalog:
            return None
        return revocation_of(plan.program, self._catalog)

    def _is_current(self, program: Program, catalog: Catalog) -> bool:
        """Whether a worker that was started with this program is still of use.

        It is if a served version of the skill, or the edit on the disk that is being tried, would start the same one.
        Workers that check schemas or list a file's skills (`DESCRIBE`) always are.
        """
        if not program.is_skill or program.code.function == DESCRIBE:
            return True
        skills = list(catalog.versions(program.name))
        on_disk = catalog.snapshot.results.get(program.code.location)
        if on_disk and on_disk.skill:
            skills.append(on_disk.skill)
        return any(self.plan(skill, catalog, program.principal).program.key == program.key for skill in skills)
