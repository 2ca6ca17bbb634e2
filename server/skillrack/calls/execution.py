"""The run stage of the call path: a call that has passed every check goes to a worker, a workflow or a document."""

import contextlib
import json
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
import anyio.to_thread

from skillrack import jsontext
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.calls.dialogue import Dialogue
from skillrack.calls.origin import Callbacks, Origin
from skillrack.calls.outcome import Outcome, success
from skillrack.calls.validate import Validator
from skillrack.catalog.catalog import Catalog
from skillrack.kinds.markdown import run as guide
from skillrack.kinds.workflow.run import Run
from skillrack.policy.chain import Budget, Chain, Effect, Ending, Link
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import printable
from skillrack.schema.schema import Schema
from skillrack.skills.skill import Skill
from skillrack.store.record import CallRecord
from skillrack.workers.plan import Plan, Planner
from skillrack.workers.runner import Progress, Request, Runner

if TYPE_CHECKING:
    from opentelemetry.trace import Span


@dataclass(slots=True)
class Call:
    record: CallRecord
    arguments: Any
    origin: Origin
    callbacks: Callbacks
    chain: Chain | None
    dialogue: Dialogue
    is_repeatable: bool = False
    """Whether it failed before it could have had any effect."""
    has_run: bool = False
    misused_callee: bool = False
    """Whether an `invalid_arguments` that it passes on is its own doing."""
    published: Schema | None = None
    """For a canary, stable's `returns`, which clients hold the result to."""
    span: "Span | None" = None


# A handler that gave an unusable result has still done its work.
_ENDINGS: dict[str, Ending] = {
    "timeout": "unknown",
    "crashed": "unknown",
    "invalid_output": "completed",
    "too_large": "unknown",
}

Nested = Callable[[str, Any, Call, Chain, str | None], Awaitable[Outcome]]
"""Takes the name, the arguments, the caller, its chain, and the label of a workflow's step."""


class Executor:
    def __init__(
        self, planner: Planner, runner: Runner, validator: Validator, vault: IssuedSecrets, nested: Nested
    ) -> None:
        self._planner = planner
        self._runner = runner
        self._validator = validator
        self._vault = vault
        self._nested = nested

    async def run(self, call: Call, plan: Plan, catalog: Catalog, arguments: dict[str, Any], text: str) -> Outcome:
        """`text` is the JSON of `arguments`."""
        skill = plan.skill
        if skill.workflow:
            return await self._workflow(call, plan, arguments)
        if skill.kind == "markdown":
            if "script" not in arguments:
                return await self._checked(
                    call, skill, await anyio.to_thread.run_sync(guide.read, skill, arguments, catalog)
                )
            variant, for_worker = await anyio.to_thread.run_sync(guide.script_run, skill, arguments, catalog)
            plan, text = plan.with_code(variant.code), json.dumps(for_worker)
        progress = None if call.chain else call.callbacks.progress
        await self._runner.wait_until_ready(
            plan, math.inf if call.chain else anyio.current_time() + call.origin.install_wait_seconds, progress
        )
        own, nested = Effect(skill, len(call.chain.links) if call.chain else 0), list[Effect]()
        for witness in call.chain.witnesses if call.chain and not skill.manifest.read_only else ():
            witness.append(own)
        below = _below(call, plan.skill, nested)
        report = partial(self._progress, skill, progress) if progress else None
        request = Request(
            call.record.call_id,
            text,
            below.links[-1].timer,
            call.origin.principal.name,
            report,
            partial(self._ask, call, below),
        )
        try:
            result = await self._runner.run(plan, request)
        except SkillError as error:
            own.ending = _ENDINGS.get(error.code, "refused")
            call.record.traceback = request.traceback or None
            call.is_repeatable = skill.manifest.read_only or (request.failed_in_check and not nested)
            raise
        own.ending = "completed"
        frame: Frame = {"data": result.data} if result.parts is None else {"parts": result.parts}
        if skill.kind == "markdown" and isinstance(frame.get("data"), dict):
            _judge_script(call, plan, frame["data"])
        return await self._checked(call, skill, frame)

    async def _workflow(self, call: Call, plan: Plan, arguments: dict[str, Any]) -> Outcome:
        skill, below = plan.skill, _below(call, plan.skill)
        assert skill.workflow
        run = Run(
            skill.workflow,
            arguments,
            call=lambda label, name, given, effects: self._nested(name, given, call, below.witnessed(effects), label),
            depth=len(below.links),
            calls_left=lambda: plan.config.settings.limits.max_calls - below.budget.spent,
            was_declined=lambda: call.dialogue.is_closed,
            progress=None if call.chain else call.callbacks.progress,
        )
        try:
            with below.links[-1].timer:
                frame = await run.result()
            if below.links[-1].timer.cancelled_caught:
                raise SkillError(f"{skill.name} ran out of time ({skill.manifest.timeout:g} s).", code="timeout")
            return await self._checked(call, skill, frame)
        except SkillError as error:
            raise run.told_with_state(error) from None

    async def _checked(self, call: Call, skill: Skill, frame: Frame) -> Outcome:
        outcome = success(skill.name, skill.version, frame, self._vault.redactor(skill.name))
        for returns in filter(None, (skill.returns, call.published)):
            if outcome.parts is not None:
                message = f"{skill.name} returned media, which its `returns` schema cannot describe. Tell its author."
                raise SkillError(message, code="invalid_output")
            # What the skill returned is checked, which differs from what is sent only if something was redacted.
            text = outcome.data_json if outcome.data is frame["data"] else jsontext.encode(frame["data"])
            await self._validator.result(skill.name, returns, frame["data"], text)
        return outcome

    async def _progress(
        self, skill: Skill, report: Progress, done: float, total: float | None, message: str | None
    ) -> None:
        message = message and printable(self._vault.redactor(skill.name).text(message))[:1000]
        await report(done, total, message)

    async def _ask(self, call: Call, chain: Chain, name: str, arguments: Any) -> Frame:
        redactor = self._vault.redactor(chain.links[-1].skill.name)
        with contextlib.suppress(ValueError):  # The call refuses such arguments, and says why.
            arguments, _ = redactor.json(arguments, jsontext.encode(arguments))
        return (await self._nested(redactor.text(name), arguments, call, chain, None)).members()


def _judge_script(call: Call, plan: Plan, result: dict[str, Any]) -> None:
    """Record a script's failure. The model gets it as a result, with its output."""
    if result.get("exit_code") in (0, 2):  # Status 2 is how scripts say that they were misused.
        return
    call.record.failure = "execution"
    if isinstance(result.get("stderr"), str):
        result["stderr"] += plan.explain_failure(result["stderr"])


def _below(call: Call, skill: Skill, *witnesses: list[Effect]) -> Chain:
    link = Link(skill, anyio.CancelScope(deadline=anyio.current_time() + skill.manifest.timeout))
    if above := call.chain:
        return Chain((*above.links, link), call.record.call_id, above.budget, above.witnesses + witnesses)
    return Chain((link,), call.record.call_id, Budget(), witnesses)
