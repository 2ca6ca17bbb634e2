"""Runs one authorized call in its skill's worker: secrets, the deadline and retries."""

import asyncio
import itertools
import json
import random
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import anyio

from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.config.secrets import SecretError, read_secret
from skillrack.config.source import Config
from skillrack.kinds.decorated import Description
from skillrack.platforms.support import support
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem, printable
from skillrack.skills.skill import Skill
from skillrack.workers.frames import is_description
from skillrack.workers.job import ImportFault, Job, Program
from skillrack.workers.packages import Install, Installer
from skillrack.workers.plan import Plan
from skillrack.workers.pool import Pool

Progress = Callable[[float, float | None, str | None], Awaitable[None]]

_FIRST_BACKOFF = 0.1
_LONGEST_BACKOFF = 5.0
_SHORTEST_IMPORT_LIMIT = 10.0
_DESCRIBE_SECONDS = 20.0
_PROBES_AT_ONCE = 8


@dataclass(slots=True)
class Request:
    call_id: str
    arguments: str
    timer: anyio.CancelScope
    on_progress: Callable[[Frame], Awaitable[None]] | None
    on_ask: Callable[[Frame], Coroutine[Any, Any, Frame]]
    detail: str = ""
    """The last traceback, for the log."""
    failed_in_check: bool = False


class Runner:
    def __init__(self, pool: Pool, installer: Installer, vault: IssuedSecrets) -> None:
        self._pool = pool
        self._installer = installer
        self._vault = vault
        self._probe_turns = asyncio.Semaphore(_PROBES_AT_ONCE)

    def install(self, program: Program, config: Config) -> Install | None:
        """Start installing the program's dependencies, unless they are there."""
        requirements, folder = program.code.requirements, program.packages
        if requirements is None or folder is None:
            return None
        if install := self._installer.start(program.name, requirements.packages, folder, config):
            install.waiting[program.key] = lambda failure: program.on_import(_install_fault(program, failure))
        return install

    async def prepare(self, plan: Plan, until: float, progress: Progress | None) -> None:
        """Raises `SkillError` unless the skill can be started by then."""
        if unmet := _unmet_sandbox(plan.config):
            raise unmet
        if (install := self.install(plan.program, plan.config)) is None:
            return
        with anyio.CancelScope(deadline=until):
            for beat in itertools.count(1):
                if progress:  # Progress must rise, so these stay below whatever the handler will report.
                    await progress(beat / 1e6, None, f"Installing dependencies: {install.latest}")
                if (await asyncio.wait([install.task], timeout=1))[0]:
                    if failure := install.task.result():
                        raise _cannot_start(_install_fault(plan.program, failure), "unavailable")
                    return
        message = f"The dependencies of {plan.skill.name} are still being installed ({install.latest}). Try again soon."
        raise SkillError(message, code="unavailable")

    async def probe(self, plan: Plan) -> Problem | None:
        """Why the skill's code does not import, if it does not. The worker stays warm for the next call."""
        if plan.skill.kind in ("markdown", "workflow"):
            return None  # It has none to import.
        if _unmet_sandbox(plan.config) or plan.access.lacks or plan.access.refused:
            return None  # Its code may not run.
        limit = max(plan.skill.manifest.timeout, _SHORTEST_IMPORT_LIMIT)
        ending = await self._start(plan.program, plan.config, Job(""), limit)
        return ending if isinstance(ending, Problem) else None

    async def describe(self, program: Program, config: Config) -> Description | Problem:
        """What a worker says of the functions in a *.skill.py file."""
        file = program.code.path(program.code.entry)
        if unmet := _unmet_sandbox(config):
            return Problem(file, 1, unmet.message)
        ending = await self._start(program, config, Job('"call_id":"","arguments":{}'), _DESCRIBE_SECONDS)
        self._pool.retire_unless(lambda other: other.key != program.key)
        if isinstance(ending, Problem):
            return ending
        if "error" in ending or not is_description(ending.get("data")):
            return Problem(
                file, 1, printable(ending.get("error", {}).get("message", "its skills cannot be listed."))[:1000]
            )
        description: Description = ending["data"]
        return description

    async def _start(self, program: Program, config: Config, job: Job, limit: float) -> Frame | Problem:
        if (install := self.install(program, config)) and (failure := await asyncio.shield(install.task)):
            return _install_fault(program, failure)
        file = program.code.path(program.code.entry)
        async with self._probe_turns:
            task = asyncio.ensure_future(self._pool.run(program, job))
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

    async def run(self, plan: Plan, request: Request) -> Frame:
        """The worker's `done` frame. Every other ending raises `SkillError`."""
        skill, job = plan.skill, None
        with request.timer:
            secrets = await self._secrets(plan) if plan.access.held.secrets else "{}"
            members = f'"call_id":"{request.call_id}","arguments":{request.arguments},"secrets":{secrets},{plan.places}'
            for attempt in range(skill.manifest.retries + 1):
                job = Job(members, request.on_progress, request.on_ask)
                try:
                    frame = await self._pool.run(plan.program, job)
                    if frame["type"] == "done":
                        return frame
                    error, may_pass, request.detail = SkillError(**frame["error"]), frame["retry"], frame["detail"]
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
