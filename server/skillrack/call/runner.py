"""Runs one authorized call in its skill's worker: secrets, the deadline and retries."""

import asyncio
import json
import random
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio

from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.config.secrets import SecretError, read_secret
from skillrack.config.source import Config
from skillrack.load.code import Code
from skillrack.load.skill import Skill
from skillrack.policy.grants import Access
from skillrack.policy.redact import Vault
from skillrack.problems import Problem
from skillrack.run.job import ImportFault, Job, Program
from skillrack.run.pool import Pool

_FIRST_BACKOFF = 0.1
_LONGEST_BACKOFF = 5.0
_SHORTEST_IMPORT_LIMIT = 10.0


@dataclass(frozen=True)
class Plan:
    """What all calls to one skill share, for as long as one catalog lasts."""

    skill: Skill
    config: Config
    access: Access
    program: Program
    places: str
    """The members of the `call` frame that never change."""


@dataclass(slots=True)
class Request:
    call_id: str
    arguments: str
    deadline: float
    on_progress: Callable[[Frame], Awaitable[None]] | None
    on_ask: Callable[[Frame], Coroutine[Any, Any, Frame]]
    detail: str = ""
    """The last traceback, for the log."""


class Runner:
    def __init__(self, pool: Pool, vault: Vault, note_import: Callable[[Code, Problem | None], None]) -> None:
        self._pool = pool
        self._vault = vault
        self._note_import = note_import

    def plan(self, skill: Skill, config: Config, access: Access) -> Plan:
        program = Program(
            skill.name,
            skill.code,
            redact=lambda text: self._vault.redactor(skill.name).text(text),
            on_import=partial(self._note_import, skill.code),
        )
        places = json.dumps({"workspace": config.workspace, "data_dir": config.data_dir(skill.name)})[1:-1]
        return Plan(skill, config, access, program, places)

    async def probe(self, plan: Plan) -> Problem | None:
        """Why the skill's code does not import, if it does not. The worker stays warm for the next call."""
        if plan.config.settings.sandbox == "require":
            return None
        code, limit = plan.skill.code, max(plan.skill.manifest.timeout, _SHORTEST_IMPORT_LIMIT)
        job = Job("")
        task = asyncio.ensure_future(self._pool.run(plan.program, job))
        try:
            while not (await asyncio.wait([task], timeout=limit))[0]:
                if job.stage != "queued":  # Waiting for a free worker is no fault of the code.
                    problem = Problem(code.path(code.entry), 1, f"importing it takes over {limit:g} s", plan.skill.name)
                    self._note_import(code, problem)
                    return problem
            task.result()
        except ImportFault as fault:
            return fault.problem
        except SkillError as error:
            return Problem(code.path(code.entry), 1, error.message, plan.skill.name)
        finally:
            task.cancel()
        return None

    async def run(self, plan: Plan, request: Request) -> Frame:
        """The worker's `done` frame. Every other ending raises `SkillError`."""
        if plan.config.settings.sandbox == "require":
            message = 'sandbox = "require" is set, and this release cannot confine skills. Ask the user to change it.'
            raise SkillError(message, code="unavailable")
        skill, job = plan.skill, None
        with anyio.CancelScope(deadline=request.deadline):
            secrets = await self._secrets(plan) if plan.access.held.secrets else "{}"
            members = f'"call_id":"{request.call_id}","arguments":{request.arguments},"secrets":{secrets},{plan.places}'
            for attempt in range(skill.manifest.retries + 1):
                job = Job(members, request.on_progress, request.on_ask)
                try:
                    frame = await self._pool.run(plan.program, job)
                    if frame["type"] == "done":
                        return frame
                    error, may_pass, request.detail = SkillError(**frame["error"]), frame["retry"], frame["detail"]
                except ImportFault as fault:
                    message = f"{skill.name} cannot start. Its author must mend {fault.problem}"
                    raise SkillError(message, code="crashed" if fault.crashed else "unavailable") from None
                except SkillError as lost:
                    error, may_pass = lost, lost.code == "crashed"
                pause = min(_FIRST_BACKOFF * 2**attempt, _LONGEST_BACKOFF) * random.uniform(1, 1.25)
                if not may_pass or attempt == skill.manifest.retries or anyio.current_time() + pause > request.deadline:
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


def _out_of_time(skill: Skill, stage: str) -> SkillError:
    if stage == "queued":
        return SkillError(f"No worker came free in time for {skill.name} (limits.max_workers). Try again.", code="busy")
    doing = {
        "secrets": "while its secrets were being read. Ask the user to unlock the keyring",
        "starting": "while its code was being imported. Its author must speed that up or raise `timeout`",
        "running": "and was stopped; it may have done part of its work. Ask for less, or have its `timeout` raised",
    }[stage]
    return SkillError(f"{skill.name} ran out of time ({skill.manifest.timeout:g} s at most) {doing}.", code="timeout")
