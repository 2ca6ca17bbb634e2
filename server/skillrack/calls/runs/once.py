"""Answers a call that has been made before, without running it: a repeat under `once_per`, or a resumed run's step."""

import math
from dataclasses import replace

from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.outcome import Outcome
from skillrack.calls.runs.answers import outcome_of
from skillrack.calls.runs.keeper import RunKeeper
from skillrack.policy.chain import Effect
from skillrack.skills.skill import Skill
from skillrack.store.run import EffectKey, Run


async def answer_repeat(keeper: RunKeeper, call: Call, skill: Skill, key: EffectKey) -> Outcome | None:
    """The first call's result, or None if the key is free. Raises `SkillError` if the call is refused.

    If the first is still running, this waits for it.
    """
    while True:
        try:
            holder = await keeper.with_store(lambda store: store.holder_of(key.digest))
        except SkillError as error:
            raise SkillError(f"{skill.name} was not run. {error.message} Tell the user.", code="unavailable") from None
        if holder is None:
            return None
        first_id, request_hash = holder
        if request_hash != key.request_hash:
            raise _conflict(call, skill, "with other arguments, or by somebody else")
        first = await keeper.get(first_id)
        if first is None or first.status != "running":
            # The first may have failed without an effect, and freed the key, since that was looked up.
            if holder == await keeper.with_store(lambda store: store.holder_of(key.digest)):
                return _outcome_for_repeat(first, call, skill)
            continue
        first = await _join(keeper, first, call, skill)
        if first and first.status == "running":
            return outcome_of(first)


async def answer_begun_step(keeper: RunKeeper, call: Call, digest: str) -> Outcome | None:
    """What became of a step that had begun before its run was cut off, or None if it had not. Raises `SkillError`."""
    try:
        assert call.chain
        with call.chain.paused():  # A durable step has a timeout of its own, which stands still for an approval.
            first = await _ended_holder(keeper, digest)
    except SkillError as error:  # Nobody can tell whether it had begun, so its run must stop here.
        raise SkillError(f"{error.message} Tell the user.", code="interrupted") from None
    if first is None:
        return None
    call.state.record.version = first.version
    if first.status == "skipped":
        return Outcome(first.skill, first.version)

    has_ended_for_good = first.outcome is not None and first.state is None and first.status != "cancelled"
    outcome = Outcome.from_stored(first) if has_ended_for_good else None
    if outcome and outcome.error is None:
        return replace(outcome, notice=None)
    _note_unknown_effect(call)
    if outcome and outcome.error and outcome.error.code != "interrupted":
        raise outcome.error
    if first.status == "ended":
        raise SkillError("It has ended, but its result is no longer kept. It was not run again.", code="conflict")
    raise _interrupted(first)


async def _ended_holder(keeper: RunKeeper, digest: str) -> Run | None:
    """The call that holds a key, once that is no longer running."""
    holder = await keeper.with_store(lambda store: store.holder_of(digest))
    if holder is None:
        return None
    first_id, _ = holder
    return await keeper.wait(first_id)


async def _join(keeper: RunKeeper, first: Run, call: Call, skill: Skill) -> Run | None:
    """Wait for the first call. It is returned still running only to a client that can come back for it."""
    await keeper.with_store(lambda store: store.note_joined(first.call_id))
    if call.run and call.run.is_stored:  # It has waited for approval, so its client has an id of its own to ask after.
        return await keeper.wait(first.call_id)
    if call.run and call.is_top_level and call.state.origin.is_model:
        return await keeper.wait(first.call_id, keeper.config.settings.limits.wait)
    # A step has its workflow's timeout.
    run = await keeper.wait(first.call_id, math.inf if call.state.durable_step else skill.manifest.timeout)
    if run and run.status == "running":
        _note_unknown_effect(call)
        message = f"An earlier call, {first.call_id}, is still doing this, so it was not run again. Try again later."
        raise SkillError(message, code="timeout")
    return run


def _outcome_for_repeat(first: Run | None, call: Call, skill: Skill) -> Outcome:
    if first and first.status in ("interrupted", "cancelled"):
        _note_unknown_effect(call)
        raise _interrupted(first)
    if first is None or first.status == "skipped" or first.outcome is None:
        raise _conflict(call, skill, "and its result is no longer kept")
    outcome = Outcome.from_stored(first)
    call.state.record.version = first.version
    return replace(outcome, is_repeated=True, notice=None)


def _note_unknown_effect(call: Call) -> None:
    """Tell the callers that the effect may have happened, so that none tries a fallback. It was not this call's."""
    if call.chain:
        name = call.state.record.skill
        call.chain.record_effect(Effect(name, is_idempotent=False, depth=len(call.chain.links), is_void=True))


def _conflict(call: Call, skill: Skill, how: str) -> SkillError:
    _note_unknown_effect(call)
    named = " and ".join(skill.manifest.once_per)
    message = (
        f"{skill.name} has been called for this {named} already, {how}. It runs only once for each. Tell the user."
    )
    return SkillError(message, code="conflict")


def _interrupted(first: Run) -> SkillError:
    message = (
        f"An earlier call of {first.skill} did not finish, and may have had its effect, so it was not run again. "
        f"Ask the user to find out. If it had none, they run: skillrack resume {first.call_id} --retry. "
        "If it had, they give --skip."
    )
    return SkillError(message, code="interrupted")
