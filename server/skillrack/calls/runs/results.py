"""Answers `get_result` and `cancel_call`, and hands a long result over in parts."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio

from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.dialogue import ANSWER_SECONDS
from skillrack.calls.origin import Callbacks
from skillrack.calls.outcome import Outcome
from skillrack.calls.runs.answers import outcome_of, part_of
from skillrack.calls.runs.keeper import RunKeeper
from skillrack.catalog.catalog import Catalog
from skillrack.policy.principal import Principal
from skillrack.policy.remote import for_remote
from skillrack.problems import printable
from skillrack.store.run import Run

logger = logging.getLogger(__name__)

# How long `cancel_call` waits to see the call end.
_CANCEL_SECONDS = 10


class Results:
    """Gives a stored run to the principal that made the call, and to no other."""

    def __init__(self, keeper: RunKeeper) -> None:
        self._keeper = keeper

    async def own_run(self, call_id: str, principal: Principal) -> Run:
        """A principal's run. Raises `SkillError` if there is no such run, and the same if it is another principal's."""
        run = await self._keeper.get(printable(call_id).replace("\0", "").strip().lower())
        if run is None or run.principal != principal.name:
            message = "You have made no call with that id, or its result is no longer kept."
            raise SkillError(message, code="invalid_arguments", fields="call_id")
        return run

    async def get_result(self, arguments: dict[str, Any], call: Call, catalog: Catalog) -> Outcome:
        origin = call.state.origin
        run = await self.own_run(arguments["call_id"], origin.principal)
        outcome = await self.wait(run, catalog.config.settings.limits.wait, call.callbacks)
        return await self.hand_over(outcome, arguments["offset"], in_parts=origin.is_model)

    async def cancel_call(self, arguments: dict[str, Any], call: Call, catalog: Catalog) -> dict[str, Any]:
        principal = call.state.origin.principal
        answer = await self.cancel(await self.own_run(arguments["call_id"], principal))
        if principal.name:
            answer["message"] = for_remote(answer["message"], catalog.config)
        return answer

    async def cancel(self, run: Run) -> dict[str, Any]:
        """Stop a run, and say how it then stands."""
        await self._keeper.cancel(run.call_id)
        run = await self._keeper.wait(run.call_id, _CANCEL_SECONDS) or run
        if run.status == "cancelled":
            error = outcome_of(run).error
            message = error.message if error else f"{run.skill} had just ended. Its result can be fetched."
        elif run.status == "running":
            message = f"{run.skill} has been told to stop, and has not stopped yet."
        else:
            message = f"{run.skill} had ended already."
        return {"call_id": run.call_id, "cancelled": run.status == "cancelled", "message": message}

    async def wait(self, run: Run, seconds: float, client: Callbacks) -> Outcome:
        """A run's outcome, or else that it is still running. Meanwhile its progress and questions go to a client."""
        reported = None

        async def pass_news_on(run: Run) -> None:
            nonlocal reported
            if client.progress and run.progress and run.progress != reported:
                reported = run.progress
                await client.progress(reported["done"], reported["total"], reported["message"])
            if client.ask_user is None:
                return
            for key, question in run.open_questions.items():
                with anyio.move_on_after(ANSWER_SECONDS):
                    answer = await client.ask_user(question["message"], question["form"], None)
                    await self._keeper.answer(run.call_id, {key: answer})

        if run.status == "running":
            run = await self._keeper.wait(run.call_id, seconds, pass_news_on) or run
        return outcome_of(run)

    async def deliver(self, call: Call, outcome: Outcome) -> Outcome:
        """What the client of a top-level call gets: for a model, only the first part of a long result."""
        in_parts = call.state.origin.is_model
        if in_parts and outcome.run_id is None and self._is_long(outcome):
            run = replace(self._keeper.run_of(call), status="ended", outcome=outcome.to_stored())
            try:
                await self._keeper.with_store(lambda store: store.add_ended(run))
            except SkillError as error:
                logger.error("%s A long result is sent whole.", error.message)
                return outcome
            outcome = replace(outcome, run_id=run.call_id)
        return await self.hand_over(outcome, offset=0, in_parts=in_parts)

    async def hand_over(self, outcome: Outcome, offset: int, *, in_parts: bool) -> Outcome:
        """An outcome, or a part of it. Where the log keeps no content, it is erased once its end has been fetched."""
        run_id = outcome.run_id
        if run_id is None:
            return outcome
        settings = self._keeper.config.settings
        if (in_parts and self._is_long(outcome)) or (offset and _is_plain_data(outcome)):
            outcome = part_of(outcome, offset, settings.limits.inline_result if in_parts else None)
        has_more = outcome.interim is not None and "next_offset" in outcome.interim.members
        if settings.log.record == "hash" and not has_more:
            with suppress(SkillError):  # Pruning erases it then.
                await self._keeper.with_store(lambda store: store.erase_outcome(run_id))
        return outcome

    def _is_long(self, outcome: Outcome) -> bool:
        limit = self._keeper.config.settings.limits.inline_result
        return limit is not None and _is_plain_data(outcome) and len(outcome.data_text) > limit


def _is_plain_data(outcome: Outcome) -> bool:
    """Whether an outcome can be cut into parts. One with media never is."""
    return outcome.error is None and outcome.parts is None and outcome.interim is None
