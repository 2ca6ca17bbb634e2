"""Runs code in a worker for the catalog's sake: to try an edit, or to list a file's or a server's skills."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import anyio

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.problems import Problem, printable
from skillrack.runtime.messages import Done, Failed
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.workers.attempts import Attempts, Request
from skillrack.workers.frames import is_description
from skillrack.workers.installer import Installer, first_problem, wait_for_installs
from skillrack.workers.job import Job
from skillrack.workers.plan import Plan, Planner, unmet_sandbox
from skillrack.workers.pool import Pool
from skillrack.workers.program import ImportFault, Program
from skillrack.workers.result import Result
from skillrack.workers.turns import Turns

_MIN_IMPORT_SECONDS = 10.0
_DESCRIBE_SECONDS = 20.0
_PROBES_AT_ONCE = 8
_MAX_REASON_CHARS = 1000
_SHOWN_LINES = 3
# Where a problem is shown that concerns the whole file.
_FIRST_LINE = 1


class Prober:
    """Runs the jobs that a reload needs, a few at a time. What goes wrong is returned as a `Problem`."""

    def __init__(self, planner: Planner, pool: Pool, installer: Installer, attempts: Attempts) -> None:
        self._planner = planner
        self._pool = pool
        self._installer = installer
        # A draft catalog's grants are newer than those that a call is checked against.
        self._attempts = replace(attempts, revocation_since=lambda plan: None)
        self.turns = Turns(_PROBES_AT_ONCE)

    async def probe(self, skill: Skill, catalog: Catalog) -> Problem | None:
        """Why the skill's code does not import, if it does not. The worker stays warm for the next call."""
        plan = self._planner.plan(skill, catalog)
        if unmet_sandbox(plan.config) or plan.access.has_missing or plan.access.refused:
            return None  # Its code is not allowed to run, so it is not tried.
        if skill.manifest.install_on_call and not all(packages.is_installed() for packages in plan.program.packages):
            return None  # Trying it would start an install that no call has asked for.
        problem = await self._install(plan.program, plan.config)
        if problem:
            return problem
        plan = plan.with_installed_packages()
        seconds = max(skill.manifest.timeout, _MIN_IMPORT_SECONDS)
        async with self.turns.take(skill.location):
            if not self._pool.has_worker(plan.program):
                plan = self._planner.claim_folders(plan)
            ending = await self._run(plan.program, Job(), seconds)
        if isinstance(ending, Problem):
            return ending
        return None

    async def describe(self, code: Code, catalog: Catalog) -> list[dict[str, Any]] | Problem:
        """Have a worker list the functions in a *.skill.py file, then retire it. Each is a `FunctionDescription`."""
        program = self._planner.program_to_describe(code, catalog)
        unmet = unmet_sandbox(catalog.config)
        if unmet:
            return Problem(program.entry_file, _FIRST_LINE, unmet.message)
        problem = await self._install(program, catalog.config)
        if problem:
            return problem
        async with self.turns.take(code.location):
            ending = await self._run(program, Job(arguments_json="{}"), _DESCRIBE_SECONDS)
        self._pool.retire_unless(lambda other: other.key != program.key)
        if isinstance(ending, Problem):
            return ending
        if ending["type"] == "failed":
            return Problem(program.entry_file, _FIRST_LINE, printable(ending["error"]["message"])[:_MAX_REASON_CHARS])
        description: Any = ending.get("data")
        if not is_description(description):
            return Problem(program.entry_file, _FIRST_LINE, "its skills cannot be listed.")
        return list(description)

    async def list_tools(self, server: Skill, catalog: Catalog, served_config: Callable[[], Config]) -> Result | None:
        """Start an MCP server and have it list its tools. None if it lacks a grant. Raises `SkillError`."""
        known_configs = (catalog.config, served_config())
        plan = self._planner.plan(server, catalog)
        unmet = unmet_sandbox(plan.config)
        if unmet:
            raise unmet
        if plan.access.has_missing or plan.access.refused:
            return None
        problem = await self._install(plan.program, plan.config)
        if problem:
            raise SkillError(problem.reason, code="unavailable")
        async with self.turns.take(server.location):
            if served_config() not in known_configs:  # A grant may have been revoked during the install.
                return None
            timer = anyio.CancelScope(deadline=anyio.current_time() + server.manifest.timeout)
            request = Request("", "{}", timer, principal=None, on_progress=None, on_nested_call=_refuse_nested_call)
            try:
                return await self._attempts.run(plan.with_installed_packages(), request)
            except SkillError as error:
                raise self._listing_error(error, request.traceback, plan) from None

    def _listing_error(self, error: SkillError, stderr: str, plan: Plan) -> SkillError:
        """The error with the server's last words, since a listing has no row in the log to keep them."""
        from skillrack.workers.remedies import with_remedy

        message = plan.program.redact(error.message)[:_MAX_REASON_CHARS]
        if error.code == "timeout":
            message = f"The server did not answer within its `timeout` of {plan.skill.manifest.timeout:g} s."
        last_lines = [line.strip() for line in stderr.splitlines() if line.strip()][-_SHOWN_LINES:]
        if last_lines:
            message += f" It last printed: {' | '.join(last_lines)[-_MAX_REASON_CHARS:]}"
        error = SkillError(printable(message), error.code)
        return with_remedy(error, stderr, plan, self._installer.missing_packages(plan.program))

    async def _install(self, program: Program, config: Config) -> Problem | None:
        """Wait for the program's dependencies. Returns why they cannot be installed, if they cannot."""
        installs = self._installer.start(program, config)
        await wait_for_installs(installs, progress=None)
        return first_problem(installs, program)

    async def _run(self, program: Program, job: Job, seconds: float) -> Done | Failed | Problem:
        """Run a job, and give up on it if its worker takes too long."""
        ending: Done | Failed | Problem | None = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_cancel_if_slow, tasks.cancel_scope, job, seconds)
            try:
                ending = await self._pool.run(program, job)
            except ImportFault as fault:
                ending = fault.problem
            except SkillError as error:
                ending = Problem(program.entry_file, _FIRST_LINE, error.message, program.name)
            tasks.cancel_scope.cancel()
        if ending is None:
            ending = Problem(program.entry_file, _FIRST_LINE, f"importing it takes over {seconds:g} s", program.name)
            program.on_import(ending)
        return ending


async def _refuse_nested_call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"error": SkillError("No calls can be made from here.", code="permission_denied").to_json()}


async def _cancel_if_slow(scope: anyio.CancelScope, job: Job, seconds: float) -> None:
    await anyio.sleep(seconds)
    while job.stage == "queued":  # Waiting for a free worker is no fault of the code.
        await anyio.sleep(seconds)
    scope.cancel()
