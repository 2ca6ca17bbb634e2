"""Runs one authorized call in its skill's worker, with its secrets, its deadline and its retries.

A `Plan` has the skill, the permissions that it holds, and the `program` that its worker is started with. Each attempt
is one `Job`, which the `Pool` gives to such a worker.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import anyio
import anyio.to_thread

from skillrack.api.context import CallDetails
from skillrack.api.errors import SkillError
from skillrack.config.secrets import SecretError, read_secret, values_of_all_principals
from skillrack.platforms.current import conventions
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem
from skillrack.skills.skill import Skill
from skillrack.workers.job import Job, NestedCall, Progress, no_worker_in_time
from skillrack.workers.plan import Plan, Planner
from skillrack.workers.pool import Pool
from skillrack.workers.program import ImportFault
from skillrack.workers.result import Result, result_of

_FIRST_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 5.0


@dataclass(slots=True)
class Request:
    """One call to run. The fields from `attempt` on are filled in as it runs."""

    call_id: str
    arguments_json: str
    timer: anyio.CancelScope
    """The call's deadline, not yet entered."""
    principal: str | None
    """The name of the caller, such as the holder of an HTTP token."""
    on_progress: Progress | None
    on_nested_call: NestedCall
    """Makes the calls that the skill makes to other skills."""
    idempotency_key: str | None = None
    """None if it is the call's id."""
    attempt: int = 0
    """Which attempt is under way, counted from 0."""
    has_begun: bool = False
    """Whether any attempt has been sent to a worker."""
    traceback: str = ""
    """For the log: the last traceback, or the last lines that an MCP server printed."""
    failed_in_check: bool = False
    """Whether the skill's `check` function refused the call, so that the handler never ran."""
    was_cut_off: bool = False
    """Whether an attempt lost its worker while it ran."""
    raised_unexpectedly: bool = False
    """Whether the handler, in any attempt, raised something other than a `SkillError`."""
    refused_hosts: Sequence[str] = ()
    """See `Job.refused_hosts`."""


@dataclass(slots=True)
class _Failure:
    """How one attempt failed."""

    error: SkillError
    may_retry: bool


@dataclass
class Attempts:
    """Makes as many attempts at a call as its manifest allows."""

    pool: Pool
    planner: Planner
    issued_secrets: IssuedSecrets
    revocation_since: Callable[[Plan], SkillError | None]
    """Gives the error for a plan that has lost a grant since it was authorized."""
    _remembered: set[tuple[str, str]] = field(default_factory=set)
    """Each skill's name and `{principal}` source whose values have all been read."""

    async def run(self, plan: Plan, request: Request) -> Result:
        """What the skill returned. Every other ending raises `SkillError`."""
        job = None
        with request.timer:
            if plan.access.held.secrets:
                await self._remember_others_secrets(plan)
            secrets = await _read_secrets(plan, request.principal, self.issued_secrets)
            for attempt in range(plan.skill.manifest.retries + 1):
                request.attempt = attempt
                plan = self._prepare(plan, request)
                job = _make_job(plan, request, secrets)
                outcome = await _attempt(plan, request, job, self.pool, is_first=attempt == 0)
                if isinstance(outcome, Result):
                    return outcome
                pause = _backoff_seconds(attempt)
                is_last = attempt == plan.skill.manifest.retries
                is_too_late = anyio.current_time() + pause > request.timer.deadline
                if not outcome.may_retry or is_last or is_too_late:
                    raise outcome.error
                await anyio.sleep(pause)
        if job:
            request.traceback = job.stderr_tail() or request.traceback
        raise _out_of_time(plan.skill, job)

    async def _remember_others_secrets(self, plan: Plan) -> None:
        """Have every principal's values redacted, since a skill may have stored one under an earlier server."""
        settings = plan.config.settings
        for name in filter(settings.is_personal, plan.access.held.secrets):
            skill_and_source = (plan.skill.name, settings.secrets[name])
            if skill_and_source not in self._remembered:
                values = await anyio.to_thread.run_sync(values_of_all_principals, plan.config, name)
                self.issued_secrets.remember(plan.skill.name, values)
                self._remembered.add(skill_and_source)

    def _prepare(self, plan: Plan, request: Request) -> Plan:
        """The plan for the next attempt. Its grants are checked again, since a call may have waited for long."""
        revocation = self.revocation_since(plan)
        if revocation:
            raise revocation
        if self.pool.has_worker(plan.program):
            return plan
        return self.planner.claim_folders(plan)


def cannot_start(problem: Problem, code: str) -> SkillError:
    """The error for a call to a skill whose code does not import, or whose dependencies do not install."""
    return SkillError(f"{problem.skill} cannot start until this is mended: {problem}", code=code)


async def _read_secrets(plan: Plan, principal: str | None, issued_secrets: IssuedSecrets) -> dict[str, str]:
    """The present values of the secrets that the skill holds. From now on they are redacted from what it says."""
    secrets = {}
    for name in plan.access.held.secrets:
        try:
            secrets[name] = await read_secret(plan.config, name, principal)
        except SecretError as error:
            raise _no_value(name, principal, error, plan) from None
    if secrets:
        for name in {plan.skill.name, plan.skill.holder.name}:
            issued_secrets.remember(name, secrets.values())
    return secrets


def _no_value(name: str, principal: str | None, error: SecretError, plan: Plan) -> SkillError:
    words = ["skillrack", "secret", "set", name]
    whose = ""
    if principal and plan.config.settings.is_personal(name):
        words += ["--principal", principal]
        whose = f" for {principal}"
    who = "this server's operator" if principal else "the user"
    message = f"The secret {name} has no value{whose}: {error}. Ask {who} to run: {conventions().join_command(words)}"
    return SkillError(message, code="unavailable")


def _make_job(plan: Plan, request: Request, secrets: dict[str, str]) -> Job:
    data_dir = plan.program.data_dir
    assert data_dir, "the skill needs no worker"
    details = CallDetails(
        call_id=request.call_id,
        workspace=plan.config.workspace,
        data_dir=data_dir,
        user_dir=plan.program.user_dir(request.principal),
        secrets=secrets,
    )
    if request.principal:
        details["principal"] = request.principal
    if request.idempotency_key:
        details["idempotency_key"] = request.idempotency_key
    if plan.skill.manifest.envelope:
        details["envelope"] = True
    return Job(
        request.arguments_json,
        details,
        on_progress=request.on_progress,
        on_nested_call=request.on_nested_call,
        deadline=request.timer.deadline,
    )


async def _attempt(plan: Plan, request: Request, job: Job, pool: Pool, *, is_first: bool) -> Result | _Failure:
    """Run the job once. If the worker replies that it failed, note the details in `request`."""
    try:
        reply = await pool.run(plan.program, job)
    except ImportFault as fault:
        code = "crashed" if fault.crashed else "unavailable"
        return _Failure(cannot_start(fault.problem, code), may_retry=False)
    except SkillError as error:
        request.was_cut_off |= job.stage == "running"
        request.traceback = job.stderr_tail() or request.traceback
        return _Failure(error, may_retry=error.code == "crashed")
    finally:
        request.has_begun |= job.stage == "running"
    if reply["type"] == "done":
        request.refused_hosts = job.refused_hosts
        return result_of(reply)
    request.traceback = reply["detail"] or job.stderr_tail()
    request.raised_unexpectedly |= reply.get("is_unexpected") is True
    # Only a first attempt counts: on a retry, an earlier one may have run the handler.
    request.failed_in_check = is_first and reply.get("in_check") is True
    return _Failure(SkillError(**reply["error"]), may_retry=bool(reply["retry"]))


def _backoff_seconds(attempt: int) -> float:
    doubled: float = _FIRST_BACKOFF_SECONDS * 2**attempt
    return min(doubled, _MAX_BACKOFF_SECONDS) * random.uniform(1, 1.25)


def _out_of_time(skill: Skill, job: Job | None) -> SkillError:
    """The error for a call that met its deadline, which says how far its last job had come."""
    if job is None:
        doing = "while its secrets were being read. Ask the user to unlock the keyring"
    elif job.stage == "queued":
        return no_worker_in_time(skill.name)
    elif job.stage == "starting":
        doing = "while its code was being imported. Its author must speed that up or raise `timeout`"
    else:
        doing = "and was stopped; it may have done part of its work. Ask for less, or have its `timeout` raised"
    return SkillError(f"{skill.name} ran out of time ({skill.manifest.timeout:g} s at most) {doing}.", code="timeout")
