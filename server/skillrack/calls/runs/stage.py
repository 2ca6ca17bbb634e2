"""The part that runs have in the call path: holding a key and being stored before a skill runs, and ending."""

from contextlib import suppress
from typing import Any

import anyio

from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.execution import Execution
from skillrack.calls.outcome import Outcome
from skillrack.calls.runs.durable import Durable
from skillrack.calls.runs.keeper import RunKeeper
from skillrack.calls.runs.keys import once_key_of, step_key_of
from skillrack.calls.runs.once import answer_begun_step, answer_repeat
from skillrack.calls.runs.stored_call import StoredCall
from skillrack.policy.redact import IssuedSecrets
from skillrack.skills.skill import Skill


class Runs:
    """Begins and ends the run of a call. It does nothing for a call that needs no run, as most do."""

    def __init__(self, keeper: RunKeeper, issued_secrets: IssuedSecrets) -> None:
        self.keeper = keeper
        self.durable = Durable(keeper)
        self.is_shutting_down = False
        """Once set, a durable run that is cut off is left for another server."""
        self._issued_secrets = issued_secrets

    async def outcome_of_begun_step(self, call: Call) -> Outcome | None:
        """For a step of a resumed run: what became of it, if it had begun. Raises `SkillError`."""
        assert call.state.durable_step
        return await answer_begun_step(self.keeper, call, call.state.durable_step)

    async def earlier_outcome(self, call: Call, skill: Skill, arguments: dict[str, Any]) -> Outcome | None:
        """The answer to a repeat under `once_per`, for which nobody need be asked and no rate is used up."""
        key = once_key_of(call.state, skill, arguments)
        if key is None or call.state.is_midway:
            return None
        return await answer_repeat(self.keeper, call, skill, key)

    async def reopen(self, call: Call) -> None:
        """Fetch the finished steps of a run that this server has taken over. Raises `SkillError`."""
        live = call.run
        assert live
        call_id = call.state.record.call_id
        live.steps = await self.durable.open(call_id, is_resumed=True)
        await self.durable.forget_begun(call_id, live.steps)

    async def begin(self, call: Call, execution: Execution) -> Outcome | None:
        """Store the call's run, if it needs one. If another call holds its key, give that one's outcome instead."""
        state = call.state
        skill = execution.skill
        once_key = once_key_of(state, skill, execution.arguments)
        keys = [key for key in (once_key, step_key_of(state, skill)) if key]
        has_waited = call.run is not None and call.run.is_waiting  # Another server must no longer be able to start it.
        if state.origin.purpose or not (keys or skill.manifest.may_outlast or has_waited):
            return None
        if once_key:
            state.idempotency_key = once_key.digest
        stored_call = None
        if skill.manifest.durable:
            await self.durable.engine()
            stored_call = StoredCall.dump(call, skill, self._issued_secrets.redactor(skill.name))

        while not state.is_midway and not await self.keeper.begin(call, keys, stored_call):
            assert once_key
            outcome = await answer_repeat(self.keeper, call, skill, once_key)
            if outcome:
                return outcome

        live = call.run
        assert live
        live.keys = keys
        if skill.manifest.may_outlast:
            live.can_be_left.set()
        if live.is_durable:
            live.steps = live.steps or await self.durable.open(state.record.call_id, is_resumed=False)
            execution.checkpoints = live.steps
        return None

    async def note_failure(self, call: Call, execution: Execution, code: str | None) -> None:
        """Free the key of an attempt that surely had no effect. `code` is its error's, or None if it was cancelled."""
        live = call.run
        if live is None or call.state.is_midway or self._will_go_on(call, code):
            return
        if all(effect.is_void for effect in execution.effects):
            await self.keeper.free_once_key(call)

    async def with_resume_advice(self, call: Call, refusal: SkillError) -> SkillError:
        """A guard's refusal of a resumed run, with where that run stands and how it can go on."""
        call_id = call.state.record.call_id
        advice = f"{call.state.record.skill} had begun before its server stopped, so do not call it again."
        with suppress(SkillError):
            begun = await self.keeper.with_store(lambda store: store.begun_steps(call_id))
            if begun:
                names = ", ".join(f"{run.step} ({run.skill})" for run in begun)
                advice += f" Stopped midway, perhaps with part of their work done: {names}."
        advice += (
            f" Once what follows is mended, the user runs: skillrack resume {call_id} --retry. "
            "If a step that was stopped midway had its effect, they give --skip."
        )
        return SkillError(f"{advice}\n{refusal.message}", refusal.code, refusal.fields, refusal.chain)

    def is_left_to_others(self, call: Call) -> bool:
        """Whether a call that has been cut off is one with which another server will go on."""
        can_go_on = call.run is not None and (call.run.is_durable or call.run.is_waiting)
        return can_go_on and self.is_shutting_down and call.stopped_by != "request"

    async def end(self, call: Call, outcome: Outcome | None) -> bool:
        """Store how a call's run has ended, with None if it was cancelled. Returns whether its outcome is stored."""
        live = call.run
        assert live
        call_id = call.state.record.call_id
        is_stored = False
        try:
            if live.is_stored:
                with anyio.CancelScope(shield=True):
                    is_stored = await self._store_end(call, outcome)
        finally:
            if live.steps:
                live.steps.close()
            self.keeper.calls.pop(call_id, None)
            live.can_be_left.set()
            live.ended.set()
        return is_stored

    async def _store_end(self, call: Call, outcome: Outcome | None) -> bool:
        live = call.run
        assert live
        call_id = call.state.record.call_id
        code = outcome.error.code if outcome and outcome.error else None
        was_cut_off = outcome is None or call.stopped_by is not None
        if was_cut_off and self.is_left_to_others(call):
            return False
        if live.is_only_a_step and outcome and code != "interrupted":
            return False

        # A resumed run that a guard has refused can go on once that is mended.
        was_refused = code is not None and call.state.is_midway and not call.state.passed_guards
        can_resume = live.is_durable and not was_cut_off and (code == "interrupted" or was_refused)
        if can_resume and live.steps:
            await self.durable.forget_begun(call_id, live.steps)
        is_stored = await self.keeper.finish(call, outcome, can_resume=can_resume)
        if is_stored and live.is_durable and not can_resume:
            await self.durable.delete(call_id)
            if call.state.is_midway:  # Its durable steps were resumed apart from it, and must end with it.
                with suppress(SkillError):
                    await self.keeper.cancel(call_id)
        return is_stored

    def _will_go_on(self, call: Call, code: str | None) -> bool:
        if code is None:
            return self.is_left_to_others(call)
        return code == "interrupted" and call.run is not None and call.run.is_durable
