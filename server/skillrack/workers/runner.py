"""Runs one authorized call in its skill's worker: secrets, the deadline and retries."""

import asyncio
import itertools
import json
import os
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio

from skillrack import limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.config.secrets import SecretError, read_secret
from skillrack.config.source import Config
from skillrack.platforms.reaper import Reaper
from skillrack.platforms.support import support
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem, printable
from skillrack.runtime.typed import DESCRIBE
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.workers.frames import is_description
from skillrack.workers.job import ImportFault, Job, Program
from skillrack.workers.packages import Install, Installer
from skillrack.workers.plan import Plan, Planner
from skillrack.workers.pool import Pool
from skillrack.workers.result import Result

Progress = Callable[[float, float | None, str | None], Awaitable[None]]
NestedCall = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]
Description = list[dict[str, Any]]

_FIRST_BACKOFF = 0.1
_LONGEST_BACKOFF = 5.0
_SHORTEST_IMPORT_LIMIT = 10.0
_DESCRIBE_SECONDS = 20.0
_PROBES_AT_ONCE = 8
_CHECKER_START_SECONDS = 20
_CHECKER = Code(
    __file__, os.path.dirname(__file__), "checker.py", "run", {"checker.py": b"from skillrack.schema.faults import run"}
)


@dataclass(slots=True)
class Request:
    """One call to run. The runner fills in the last two fields when the call fails."""

    call_id: str
    arguments_json: str
    timer: anyio.CancelScope
    """The call's deadline, not yet entered."""
    principal: str | None
    on_progress: Progress | None
    on_nested_call: NestedCall
    traceback: str = ""
    """The last traceback, for the log."""
    failed_in_check: bool = False
    """Whether the skill's `check` function refused the call, so that the handler never ran."""


class Runner:
    def __init__(
        self,
        config: Config,
        issued_secrets: IssuedSecrets,
        note_import: Callable[[Code, Problem | None], None],
        data_root: str | None,
    ) -> None:
        self._reaper = Reaper()
        self.planner = Planner(issued_secrets, note_import, data_root)
        self.pool = Pool(self._reaper, config.settings.limits.max_workers, config.settings.limits.idle_timeout)
        self._installer = Installer(self._reaper)
        self._vault = issued_secrets
        self._probe_turns = asyncio.Semaphore(_PROBES_AT_ONCE)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        watching = asyncio.create_task(self.pool.watch_memory())
        try:
            yield
        finally:
            watching.cancel()
            with anyio.CancelScope(shield=True):
                await self.pool.close()
                await self._installer.close()
            self._reaper.close()

    @property
    def worker_count(self) -> int:
        return self.pool.size

    def plan(self, skill: Skill, catalog: Catalog) -> Plan:
        return self.planner.plan(skill, catalog)

    def follow(self, catalog: Catalog) -> None:
        """A worker whose code or grants are out of date ends as soon as its calls have."""
        limits = catalog.config.settings.limits
        self.pool.max_workers, self.pool.idle_timeout = limits.max_workers, limits.idle_timeout

        def is_current(program: Program) -> bool:
            if not program.is_skill or program.code.function == DESCRIBE:
                return True
            reading = catalog.snapshot.results.get(program.code.location)
            skills = filter(None, (*catalog.versions(program.name), reading.skill if reading else None))
            return any(self.plan(skill, catalog).program.key == program.key for skill in skills)

        self.pool.retire_unless(is_current)

    def install_ahead(self, skill: Skill, catalog: Catalog) -> None:
        self._install(self.plan(skill, catalog).program, catalog.config)

    async def find_schema_faults(self, name: str, schema_json: str, value_json: str) -> list[tuple[str, str]]:
        # Each skill has a checker of its own, so that killing one costs no other skill a call.
        program = Program(f"{name} (validation)", _CHECKER, redact=lambda line: "", is_skill=False)
        job = Job(f'"call_id":"","arguments":{{"schema":{schema_json},"value":{value_json}}}')
        try:
            with anyio.fail_after(_CHECKER_START_SECONDS):
                await self.pool.run(program, Job(""))
            with anyio.move_on_after(limits.VALIDATION_SECONDS):
                if "data" in (frame := await self.pool.run(program, job)):
                    return [(path, fault) for path, fault in frame["data"]]
        except (TimeoutError, ImportFault):
            raise SkillError(f"No worker was free to check a value for {name}. Try again.", code="busy") from None
        message = f"Checking a value against the schema of {name} takes over {limits.VALIDATION_SECONDS:g} s."
        raise SkillError(f"{message} Send a shorter or simpler one.", code="too_large")

    def _install(self, program: Program, config: Config) -> Install | None:
        """Start installing the program's dependencies, unless they are there."""
        requirements, folder = program.code.requirements, program.packages
        if requirements is None or folder is None:
            return None
        if install := self._installer.start(program.name, requirements.packages, folder, config):
            install.waiting[program.key] = lambda failure: program.on_import(_install_fault(program, failure))
        return install

    async def wait_until_ready(self, plan: Plan, deadline: float, progress: Progress | None) -> None:
        """Raises `SkillError` unless the skill can be started by then."""
        if unmet := _unmet_sandbox(plan.config):
            raise unmet
        if (install := self._install(plan.program, plan.config)) is None:
            return
        with anyio.CancelScope(deadline=deadline):
            for beat in itertools.count(1):
                if progress:  # Progress must rise, so these stay below whatever the handler will report.
                    await progress(beat / 1e6, None, f"Installing dependencies: {install.latest}")
                if (await asyncio.wait([install.task], timeout=1))[0]:
                    if failure := install.task.result():
                        raise _cannot_start(_install_fault(plan.program, failure), "unavailable")
                    return
        message = f"The dependencies of {plan.skill.name} are still being installed ({install.latest}). Try again soon."
        raise SkillError(message, code="unavailable")

    async def probe(self, skill: Skill, catalog: Catalog) -> Problem | None:
        """Why the skill's code does not import, if it does not. The worker stays warm for the next call."""
        plan = self.plan(skill, catalog)
        if _unmet_sandbox(plan.config) or plan.access.lacks or plan.access.refused:
            return None  # Its code may not run.
        limit = max(plan.skill.manifest.timeout, _SHORTEST_IMPORT_LIMIT)
        ending = await self._start(plan.program, plan.config, Job(""), limit)
        return ending if isinstance(ending, Problem) else None

    async def describe(self, code: Code, catalog: Catalog) -> Description | Problem:
        """What a worker says of the functions in a *.skill.py file."""
        program, config = self.planner.reader(code, catalog), catalog.config
        file = program.code.path(program.code.entry)
        if unmet := _unmet_sandbox(config):
            return Problem(file, 1, unmet.message)
        ending = await self._start(program, config, Job('"call_id":"","arguments":{}'), _DESCRIBE_SECONDS)
        self.pool.retire_unless(lambda other: other.key != program.key)
        if isinstance(ending, Problem):
            return ending
        if "error" in ending or not is_description(ending.get("data")):
            return Problem(
                file, 1, printable(ending.get("error", {}).get("message", "its skills cannot be listed."))[:1000]
            )
        description: Description = ending["data"]
        return description

    async def _start(self, program: Program, config: Config, job: Job, limit: float) -> Frame | Problem:
        if (install := self._install(program, config)) and (failure := await asyncio.shield(install.task)):
            return _install_fault(program, failure)
        file = program.code.path(program.code.entry)
        async with self._probe_turns:
            task = asyncio.ensure_future(self.pool.run(program, job))
            try:
                while not (await asyncio.wait([task], timeout=limit))[0]:
                    if job.stage != "queued":  # Waiting for a free worker is no fault of the code.
                        problem = Problem(file, 1, f"importing it takes over {limit:g} s", program.name)
                        program.on_import(problem)
                        return problem
                return task.result()
            except ImportFault as fault:
                return fault.problem
            except SkillError as error:
                return Problem(file, 1, error.message, program.name)
            finally:
                task.cancel()

    async def run(self, plan: Plan, request: Request) -> Result:
        """What the skill returned. Every other ending raises `SkillError`."""
        skill, job = plan.skill, None
        with request.timer:
            secrets = await self._secrets(plan) if plan.access.held.secrets else "{}"
            members = (
                f'"call_id":"{request.call_id}","arguments":{request.arguments_json},"secrets":{secrets},{plan.places}'
            )
            for attempt in range(skill.manifest.retries + 1):
                report = partial(_report, request.on_progress) if request.on_progress else None
                job = Job(members, report, partial(_ask, request.on_nested_call))
                try:
                    frame = await self.pool.run(plan.program, job)
                    if frame["type"] == "done":
                        return Result(frame.get("data"), frame.get("parts"))
                    error, may_pass, request.traceback = SkillError(**frame["error"]), frame["retry"], frame["detail"]
                    request.failed_in_check = attempt == 0 and frame.get("in_check") is True
                except ImportFault as fault:
                    raise _cannot_start(fault.problem, "crashed" if fault.crashed else "unavailable") from None
                except SkillError as lost:
                    error, may_pass = lost, lost.code == "crashed"
                pause = min(_FIRST_BACKOFF * 2**attempt, _LONGEST_BACKOFF) * random.uniform(1, 1.25)
                if (
                    not may_pass
                    or attempt == skill.manifest.retries
                    or anyio.current_time() + pause > request.timer.deadline
                ):
                    raise error
                await anyio.sleep(pause)
        raise _out_of_time(skill, job.stage if job else "secrets")

    async def _secrets(self, plan: Plan) -> str:
        secrets = {}
        for name in plan.access.held.secrets:
            try:
                secrets[name] = await read_secret(plan.config, name)
            except SecretError as error:
                message = f"The secret {name} has no value: {error}. Ask the user to run: skillrack secret set {name}"
                raise SkillError(message, code="unavailable") from None
        self._vault.remember(plan.skill.name, secrets.values())
        return json.dumps(secrets)


async def _report(progress: Progress, frame: Frame) -> None:
    await progress(frame["done"], frame["total"], frame["message"])


async def _ask(call: NestedCall, frame: Frame) -> Frame:
    return await call(frame["name"], frame["arguments"])


def _unmet_sandbox(config: Config) -> SkillError | None:
    if config.settings.sandbox != "require" or not support().gaps:
        return None
    message = f'sandbox = "require" is set, and this machine falls short ({support()}). Tell the user.'
    return SkillError(message, code="unavailable")


def _install_fault(program: Program, failure: str) -> Problem:
    requirements = program.code.requirements
    assert requirements
    return Problem(requirements.file, requirements.line, f"dependencies cannot be installed: {failure}", program.name)


def _cannot_start(problem: Problem, code: str) -> SkillError:
    return SkillError(f"{problem.skill} cannot start until this is mended: {problem}", code=code)


def _out_of_time(skill: Skill, stage: str) -> SkillError:
    if stage == "queued":
        return SkillError(f"No worker came free in time for {skill.name} (limits.max_workers). Try again.", code="busy")
    doing = {
        "secrets": "while its secrets were being read. Ask the user to unlock the keyring",
        "starting": "while its code was being imported. Its author must speed that up or raise `timeout`",
        "running": "and was stopped; it may have done part of its work. Ask for less, or have its `timeout` raised",
    }[stage]
    return SkillError(f"{skill.name} ran out of time ({skill.manifest.timeout:g} s at most) {doing}.", code="timeout")
