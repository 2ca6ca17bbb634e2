"""The run stage of the call path: what a kind of skill is given to run one call with.

A kind either has the skill's function called in a worker, or works in the server and makes nested calls itself, as a
workflow does. This module keeps the timeout, the chain of callers and the record of effects for both.
An effect is a call that may have changed something. Its callers keep a list of them, to know what is safe to repeat.
"""

import contextlib
import json
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

import anyio

from skillrack import jsontext
from skillrack.api.errors import SERVER_CODES, SkillError
from skillrack.calls.call import Call
from skillrack.calls.outcome import Outcome
from skillrack.calls.runs.keys import step_digest
from skillrack.calls.state import digest_of
from skillrack.calls.validate import ValidArguments
from skillrack.catalog.catalog import Catalog
from skillrack.kinds.kind import Checkpoints
from skillrack.policy.chain import Budget, Chain, ChainLink, Effect, Ending
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import printable
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.workers.plan import Plan
from skillrack.workers.result import Result
from skillrack.workers.runner import Request, Runner

DispatchNested = Callable[[Call, Call], Awaitable[Outcome]]
"""Sends a nested call down the call path. It takes that call and its caller."""

_PROGRESS_CHARS = 1000
_DECLINING_CODES = ("invalid_arguments", "needs_input", "skill_error")
# What became of a handler's work, by the code that it failed with. With any other code, it declined the work.
_ENDINGS: dict[str, Ending] = {
    "timeout": "unknown",
    "crashed": "unknown",
    "too_large": "unknown",
    "invalid_output": "completed",
}


class Execution:
    """One attempt to run a call that has been validated and authorized.

    It implements the `RunningCall` protocol of `kinds/kind.py`, which is all that a kind sees of it.
    """

    def __init__(
        self,
        call: Call,
        plan: Plan,
        arguments: ValidArguments,
        catalog: Catalog,
        runner: Runner,
        issued_secrets: IssuedSecrets,
        dispatch_nested: DispatchNested,
    ) -> None:
        self.skill = plan.skill
        self.arguments = arguments.values
        self.principal = call.state.origin.principal.name
        self.catalog = catalog
        self.plan = plan
        self.refused_hosts: Sequence[str] = ()
        self.checkpoints: Checkpoints | None = None
        self.effects: list[Effect] = []
        """Its own, and those of all the calls below it."""
        self._call = call
        self._arguments_json = arguments.json
        self._runner = runner
        self._issued_secrets = issued_secrets
        self._dispatch_nested = dispatch_nested
        self._chain: Chain | None = None
        """The chain that ends in this call, once its timer has started."""
        self._request: Request | None = None
        self._nested_counts: dict[str, int] = {}
        """How often its handler has made each nested call."""
        self._nested_codes: set[str] = set()
        """The codes of the errors that its handler has had from those."""

    async def run_in_worker(
        self, *, arguments: dict[str, Any] | None = None, code: Code | None = None, has_effect: bool = True
    ) -> Result:
        """Wait for the skill's packages, then call its function. Note what a failure means for trying again."""
        state = self._call.state
        if code is not None:
            self.plan = self.plan.with_code(code)
        plan = await self._wait_for_packages()

        effect = self._record_effect(has_effect)
        state.nested_effects = []
        timer = self._join_chain(state.nested_effects)
        request = self._request = Request(
            call_id=state.record.call_id,
            arguments_json=self._arguments_json if arguments is None else json.dumps(arguments),
            timer=timer,
            principal=state.origin.principal.name,
            on_progress=self.report_progress if self._call.progress else None,
            on_nested_call=self._call_for_worker,
            idempotency_key=state.idempotency_key,
        )
        try:
            result = await self._runner.run(plan, request)
        except anyio.get_cancelled_exc_class():
            effect.is_void = not request.has_begun
            raise
        except SkillError as failure:
            from skillrack.workers.remedies import with_remedy

            effect.is_void = _has_done_nothing(request, failure)
            if failure.code in SERVER_CODES and failure.code not in self._nested_codes:
                failure.code = "skill_error"
            error = with_remedy(failure, request.traceback, self.plan, self.missing_packages())
            effect.ending = _ENDINGS.get(error.code, "refused")
            state.record.traceback = request.traceback or None
            # A skill's optional `check` function runs first. If that refused the call, the handler never ran.
            had_no_effect = request.failed_in_check and not state.nested_effects
            state.is_repeatable = self.skill.manifest.read_only or had_no_effect
            if not self._may_have_stopped_midway(request):
                raise error from None
            effect.ending = "unknown"
            if request.was_cut_off and error.code == "crashed":  # Its message has a warning already.
                raise error from None
            raise _with_warning(error, self.skill) from None
        effect.ending = "completed"
        self.refused_hosts = request.refused_hosts
        return result

    @contextlib.contextmanager
    def time_limit(self) -> Iterator[None]:
        """Hold a block that runs in the server to the skill's timeout."""
        with self._join_chain() as timer:
            yield
        if timer.cancelled_caught:
            raise SkillError(f"{self.skill.name} ran out of time ({self.skill.manifest.timeout:g} s).", code="timeout")

    async def call_skill(self, name: str, arguments: Any, *, step: str, key: str, effects: list[Effect]) -> Result:
        """Make a nested call for a workflow's step. What it may have changed is added to `effects`."""
        assert self._chain, "call_skill belongs inside time_limit"
        nested = self._call.nested(name, arguments, self._chain.with_effect_list(effects), step)
        nested.state.idempotency_key = self._call.state.digest_for(key)
        if self.checkpoints:
            nested.state.durable_step = step_digest(self._call.state.record.call_id, key)
            nested.state.may_have_begun = self._call.state.is_midway
        outcome = await self._dispatch_nested(nested, self._call)
        if outcome.error:
            raise outcome.error
        return Result(outcome.data, outcome.parts)

    @property
    def nested_depth(self) -> int:
        """How many callers its own nested calls have above them."""
        return self._depth + 1

    @property
    def calls_left(self) -> int:
        return self.catalog.config.settings.limits.max_calls - self._call.state.budget.spent

    @property
    def was_refused(self) -> bool:
        """Whether the user has said no, or a skill went unconfirmed, anywhere in the top-level call."""
        return self._call.state.questions.was_refused

    async def report_progress(self, done: float, total: float | None, message: str | None) -> None:
        if self._call.progress is None:
            return
        if message:
            message = printable(self._issued_secrets.redactor(self.skill.name).text(message))[:_PROGRESS_CHARS]
        await self._call.progress(done, total, message)

    def rewrite_failures(self, rewrite: Callable[[SkillError], SkillError]) -> None:
        self._call.failure_rewriter = rewrite

    def count_as_failed(self) -> None:
        """Log the call as the skill's failure, although the client gets a result."""
        self._call.state.record.failure = "execution"

    def missing_packages(self) -> dict[str, str]:
        return self._runner.missing_packages(self.plan)

    @property
    def _depth(self) -> int:
        """How many callers this call has above it."""
        if self._call.chain is None:
            return 0
        return len(self._call.chain.links)

    def _may_have_stopped_midway(self, request: Request) -> bool:
        """Whether a failed call may have had its effect, whatever its code says.

        A handler that raises `SkillError` declines the work. Any other exception can come after the effect, as when a
        POST times out. That is assumed only of a `destructive` skill, so that the others' steps can still fall back.
        """
        if request.was_cut_off:
            return not self.skill.manifest.read_only
        return request.raised_unexpectedly and "destructive" in self.skill.manifest.tags

    async def _wait_for_packages(self) -> Plan:
        """Wait for the skill's packages for as long as the client can, and return the plan to run.

        A nested call waits for as long as its callers' timers let it, rather than stop them midway. But their timeouts
        cannot allow for an install that only this call starts, so they are paused for that.
        """
        chain = self._call.chain
        progress = self._call.progress
        if chain and not self.skill.manifest.install_on_call:
            return await self._runner.wait_until_ready(self.plan, math.inf, progress)

        wait_seconds = self._call.state.origin.install_wait_seconds
        deadline = math.inf if wait_seconds is None else anyio.current_time() + wait_seconds
        if chain is None:
            return await self._runner.wait_until_ready(self.plan, deadline, progress)
        with chain.paused():
            return await self._runner.wait_until_ready(self.plan, deadline, progress)

    def _record_effect(self, has_effect: bool) -> Effect:
        """Tell the callers that this call may change something from now on, unless it is read_only."""
        manifest = self.skill.manifest
        effect = Effect(self.skill.name, is_idempotent="idempotent" in manifest.tags, depth=self._depth)
        if has_effect and not manifest.read_only:
            self.effects.append(effect)
            if self._call.chain:
                self._call.chain.record_effect(effect)
        return effect

    def _join_chain(self, *effect_lists: list[Effect]) -> anyio.CancelScope:
        """Put this call on the chain that its nested calls will have. That starts its timer, which is returned.

        The effects of those calls are added to `effect_lists`, and to the lists that its own callers keep.
        """
        state = self._call.state
        timer = anyio.CancelScope(deadline=anyio.current_time() + self.skill.manifest.timeout)
        links: tuple[ChainLink, ...] = (ChainLink(self.skill, timer),)
        effect_lists += (self.effects,)
        callers = self._call.chain
        if callers:
            links = callers.links + links
            effect_lists = callers.effect_lists + effect_lists
        else:
            state.budget = Budget()  # An attempt after a question to the user starts afresh.
        self._chain = Chain(links, state.record.call_id, state.budget, effect_lists)
        return timer

    async def _call_for_worker(self, name: str, arguments: Any) -> dict[str, Any]:
        """Answer a handler's `ctx.call`. What it sends is redacted, so that it cannot pass its secrets on."""
        assert self._chain
        redactor = self._issued_secrets.redactor(self.skill.name)
        with contextlib.suppress(ValueError):  # The nested call refuses such arguments, and says why.
            arguments, _ = redactor.json(arguments, jsontext.encode(arguments))
        nested = self._call.nested(redactor.text(name), arguments, self._chain, step=None)
        nested.state.idempotency_key = self._key_for_nested_call(name, arguments)
        outcome = await self._dispatch_nested(nested, self._call)
        if outcome.error:
            self._nested_codes.add(outcome.error.code)
        return outcome.members()

    def _key_for_nested_call(self, name: str, arguments: Any) -> str:
        """A key that is the same when a retry of the handler makes this call again, but not when it makes it twice."""
        assert self._request
        call_digest = digest_of(name, arguments)
        counted = f"{self._request.attempt} {call_digest}"
        self._nested_counts[counted] = self._nested_counts.get(counted, 0) + 1
        return self._call.state.digest_for(call_digest, self._nested_counts[counted])


def _has_done_nothing(request: Request, failure: SkillError) -> bool:
    """Whether a failed call's `run` never began, or declined the work."""
    if not request.has_begun or request.failed_in_check:
        return True
    return failure.code in _DECLINING_CODES and not (
        request.was_cut_off or request.raised_unexpectedly or request.attempt
    )


def _with_warning(error: SkillError, skill: Skill) -> SkillError:
    """The error, with a warning against repeating the call. That comes first, so that no cut can lose it."""
    warning = f"{skill.name} may have had its effect before it failed. Check that before calling it again."
    return SkillError(f"{warning} {error.message}", error.code, error.fields, error.chain)
