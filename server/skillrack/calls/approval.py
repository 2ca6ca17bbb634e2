"""Has a call wait for a second person's yes, which can be given through any server on the same call log.

While it waits, its callers' timeouts stand still, and the top-level call is a background call.
"""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

import anyio
import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.outcome import Outcome
from skillrack.calls.runs.answers import outcome_of
from skillrack.calls.runs.keys import with_whole_numbers
from skillrack.calls.runs.stage import Runs
from skillrack.calls.runs.stored_call import StoredCall
from skillrack.calls.state import digest_of
from skillrack.calls.validate import ValidArguments
from skillrack.catalog.catalog import Catalog
from skillrack.config import settings
from skillrack.policy.redact import IssuedSecrets
from skillrack.skills.skill import Skill
from skillrack.store.approval import Approval, rack_of
from skillrack.store.run import Run

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25


@dataclass
class _Waiting:
    approval: Approval
    closed: anyio.Event = field(default_factory=anyio.Event)


class Approvals:
    """The approvals that this server's calls wait for.

    `store/approvals.py` is imported where it is used, since SQLAlchemy is slow to import.
    """

    def __init__(self, runs: Runs, issued_secrets: IssuedSecrets) -> None:
        self._runs = runs
        self._keeper = runs.keeper
        self._issued_secrets = issued_secrets
        self._waiting: dict[str, _Waiting] = {}
        self._has_waiting = anyio.Event()

    async def join_same_request(
        self, call: Call, skill: Skill, arguments: ValidArguments, catalog: Catalog
    ) -> Outcome | None:
        """If a top-level call repeats one that has asked for approval and not ended, give that one's answer."""
        from skillrack.store.approvals import call_under_way

        state = call.state
        if state.origin.purpose or state.top_request:
            return None
        values = with_whole_numbers(arguments.values)
        top_request = state.top_request = digest_of(rack_of(catalog.config), state.record.principal, skill.name, values)
        first_id = None
        with suppress(SkillError):  # It may need no approval. If it does, it is refused when it asks.
            first_id = await self._keeper.with_store(lambda runs: call_under_way(runs.store, top_request))
        return await self._join(call, first_id) if first_id else None

    async def request_for(
        self, call: Call, skill: Skill, arguments: ValidArguments, catalog: Catalog
    ) -> Approval | None:
        """What must be approved before a call runs, if anything. Nothing is stored yet."""
        state = call.state
        record = state.record
        all_rules = catalog.approval_rules.rules_of(skill)
        is_waiting = record.is_resumed and call.run is not None and call.run.is_waiting  # Even if its rule has gone.
        if state.is_midway or not (all_rules or is_waiting):
            return None
        rules = await anyio.to_thread.run_sync(
            lambda: [rule for rule in all_rules if rule.applies_to(arguments.values)]
        )
        if not rules and not is_waiting:
            return None

        call_id = state.callers[0] if state.callers else record.call_id
        seconds = min((rule.settings.seconds for rule in rules), default=settings.Approval().seconds)
        _, shown_arguments = self._issued_secrets.redactor(skill.name).json(arguments.values, arguments.json)
        # No secret is stored, so no other server could run a call that has one among its arguments.
        run_id = _run_that_keeps_waiting(call) if shown_arguments == arguments.json else None
        return Approval(
            approval_id=digest_of(record.call_id, arguments.values, skill.fingerprint),
            call_id=call_id,
            top_request=state.top_request or call_id,
            waiter=state.durable_step or record.call_id,
            request=digest_of(record.principal, skill.name, skill.fingerprint, arguments.values),
            run_id=run_id,
            server_id=None if run_id else self._keeper.server_id,
            rack=rack_of(catalog.config),
            rules=" ".join(rule.name for rule in rules),
            principal=record.principal,
            skill=skill.name,
            version=skill.version,
            callers=" ".join(caller.name for caller in call.chain.skills) if call.chain else "",
            arguments=shown_arguments,
            requested_at=time.time(),
            expires_at=time.time() + seconds,
        )

    async def was_asked(self, call: Call, request: Approval) -> bool:
        """Whether a step made this request before its run was cut off. Raises `SkillError` if it made another."""
        from skillrack.store.approvals import requests_of

        if not call.state.may_have_begun:
            return False
        earlier = await self._keeper.with_store(lambda runs: requests_of(runs.store, request.waiter))
        if earlier and request.request not in earlier and not call.state.question_rounds:
            why = "it has been changed since it asked for approval, or had a secret among its arguments"
            raise _refusal(call, f"{request.skill} was not run: {why}.", code="unavailable")
        return request.request in earlier

    async def wait(self, call: Call, skill: Skill, request: Approval) -> Outcome | None:
        """Return once the call is approved, or with the answer of a call that made the same request just before it.

        Raises `SkillError` if it is not approved.
        """
        from skillrack.store.approvals import ask, withdraw

        if call.state.origin.purpose == "test":
            raise _refusal(call, f"{skill.name} needs approval for these arguments, which a test does not wait for.")
        run = self._run_to_store(call, skill, request)
        try:
            approval = await self._keeper.with_store(lambda runs: ask(runs, request, run))
        except SkillError as error:
            message = f"{skill.name} was not run, since it needs approval. {error.message} Tell the user."
            raise SkillError(message, code="unavailable") from None
        if approval.call_id != request.call_id:
            if call.is_top_level:
                return await self._join(call, approval.call_id)
            message = f"The same request already waits for approval, as call {approval.call_id}. Wait for that one."
            raise _refusal(call, f"{skill.name} was not run. {message}", code="conflict")

        try:
            with self._parked(call, approval, run):
                approval = await self._decision_on(approval)
        except anyio.get_cancelled_exc_class():
            if not (approval.run_id and self._runs.is_shutting_down):
                await self._keeper.save(lambda runs: withdraw(runs.store, approval.approval_id))
            raise
        if approval.status != "approved":
            raise _refusal(
                call, f"{skill.name} was not run: {_why_not(approval)}. Do not try again unless the user asks."
            )
        call.state.record.approved_by = approval.decided_by
        return None

    async def watch_while_needed(self) -> None:
        """While calls wait, fetch the decisions on them, with one query for all."""
        while True:
            await self._has_waiting.wait()
            await anyio.sleep(_POLL_SECONDS)
            if not self._waiting:
                self._has_waiting = anyio.Event()
                continue
            with suppress(SkillError):  # The log's writer reports the trouble, and this is tried again.
                await self._fetch_decisions()

    async def _fetch_decisions(self) -> None:
        from skillrack.store.approvals import closed_among

        approval_ids = list(self._waiting)
        for approval in await self._keeper.with_store(lambda runs: closed_among(runs.store, approval_ids)):
            waiting = self._waiting.get(approval.approval_id)
            if waiting:
                waiting.approval = approval
                waiting.closed.set()

    async def _decision_on(self, approval: Approval) -> Approval:
        if approval.status != "pending":
            return approval
        logger.warning(
            "A call of %s waits for approval. To see it, run: skillrack approvals. Its id is %s.",
            approval.skill,
            approval.approval_id,
        )
        waiting = self._waiting[approval.approval_id] = _Waiting(approval)
        self._has_waiting.set()
        try:
            await waiting.closed.wait()
        finally:
            del self._waiting[approval.approval_id]
        return waiting.approval

    def _run_to_store(self, call: Call, skill: Skill, request: Approval) -> Run | None:
        """The top-level call's run, unless that is stored already. A direct call's has what it takes to start it."""
        top = call.outermost or call
        if call.state.origin.purpose or (call is not top and top.run and top.run.is_stored):
            return None
        run = self._keeper.run_of(top)
        if call is top and request.run_id:
            run.state = StoredCall.dump(call, skill, self._issued_secrets.redactor(skill.name), is_waiting=True)
        return run

    @contextmanager
    def _parked(self, call: Call, approval: Approval, stored_run: Run | None) -> Iterator[None]:
        """For the time of the wait, stop the callers' timers and let the client go."""
        top = call.outermost or call
        if stored_run:
            self._keeper.adopt(top).is_waiting = stored_run.state is not None
        if top.run:
            top.run.open_approvals += 1
            top.run.can_be_left.set()
        call.is_parked = approval.run_id is not None
        try:
            with call.chain.paused() if call.chain else nullcontext():
                yield
        finally:
            call.is_parked = False
            if top.run:
                top.run.open_approvals -= 1

    async def _join(self, call: Call, first_id: str) -> Outcome:
        """Wait for an earlier call. Only a model is told that it is still running."""
        await self._keeper.with_store(lambda runs: runs.note_joined(first_id))
        seconds = self._keeper.config.settings.limits.wait if call.state.origin.is_model else math.inf
        first = await self._keeper.wait(first_id, seconds)
        if first is None:
            raise SkillError("The same call was made just before, and its result is no longer kept.", code="conflict")
        outcome = outcome_of(first)
        if outcome.error:
            raise outcome.error
        if outcome.interim:
            return outcome
        return replace(outcome, is_repeated=True, notice=None)


def _run_that_keeps_waiting(call: Call) -> str | None:
    """The id of the run with which another server would go on waiting: a direct call's, or a durable workflow's."""
    state = call.state
    if state.durable_step:
        return state.callers[-1]
    if call.is_top_level and not state.origin.purpose:
        return state.record.call_id
    return None


def _why_not(approval: Approval) -> str:
    if approval.status == "expired":
        return "nobody approved it in time"
    if approval.status != "denied":
        return "its request for approval is void, since its server was cut off from the call log"
    if approval.reason:
        return f'{approval.decider} denied it, saying "{approval.reason}"'
    return f"{approval.decider} denied it"


def _refusal(call: Call, message: str, code: str = "permission_denied") -> SkillError:
    call.state.questions.was_unconfirmed = True  # So no workflow tries a way round it.
    return SkillError(message, code)
