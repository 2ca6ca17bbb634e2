"""Elicitation in both eras. An old client is asked during its request; a new one comes back with the answer."""

import asyncio
import hashlib
import json
import logging
import os
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from skillrack.calls.dialogue import ANSWER_SECONDS
from skillrack.calls.origin import AskUser, Progress
from skillrack.calls.outcome import Outcome
from skillrack.protocol.auth import principal_of
from skillrack.protocol.tools import Wire
from skillrack.schema.shape import Node

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Any]
Start = Callable[[AskUser | None, Progress], Coroutine[Any, Any, Outcome]]
Answer = dict[str, Any] | None
Answered = list[tuple[str, Answer]]

_MOST_PARKED = 256
_KEY = "question"


def _entered(result: object) -> Answer:
    return (result.content or {}) if isinstance(result, types.ElicitResult) and result.action == "accept" else None


@dataclass
class _Question:
    message: str
    form: Node
    mark: str | None
    """Stands for the question and the skill's content. None if the call may have had an effect already."""
    answer: asyncio.Future[Answer]


class _Conversation:
    """A call that outlives the request which began it."""

    def __init__(self, ctx: Context, start: Start, known: Answered) -> None:
        """`known` is what the user has told another replica."""
        self.ctx: Context | None = ctx
        self.principal = principal_of(ctx.request).name
        self.answered: Answered = []
        self.questions: asyncio.Queue[_Question | None] = asyncio.Queue()
        self._known = known
        self.task = asyncio.create_task(start(self._ask, self._report))
        self.task.add_done_callback(lambda _: self.questions.put_nowait(None))

    async def _ask(self, message: str, form: Node, fingerprint: str | None) -> Answer:
        mark = fingerprint and hashlib.sha256(json.dumps([fingerprint, message, form]).encode()).hexdigest()
        if self._known and self._known[0][0] == mark:
            answer = self._known.pop(0)[1]
        else:
            question = _Question(message, form, mark, asyncio.get_running_loop().create_future())
            self.questions.put_nowait(question)
            answer = await question.answer
        if mark:
            self.answered.append((mark, answer))
        return answer

    async def _report(self, done: float, total: float | None, message: str | None) -> None:
        if self.ctx:
            await self.ctx.session.report_progress(done, total, message)


class Asking:
    """The protocol expects a call to start again with its answer. Here it is parked instead, and goes on."""

    def __init__(self) -> None:
        self._parked: dict[str, tuple[_Conversation, _Question, asyncio.TimerHandle]] = {}
        self._replica = os.urandom(8).hex()

    async def call(self, ctx: Context, params: types.CallToolRequestParams, start: Start) -> Outcome | Wire:
        """The outcome, or an `input_required` result."""
        if params.request_state is not None:
            return await self._next(ctx, self._resume(ctx, params, json.loads(params.request_state), start))
        declared = ctx.session.client_capabilities.elicitation if ctx.session.client_capabilities else None
        if declared is None or (declared.url is not None and declared.form is None):
            return await start(None, ctx.session.report_progress)
        if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return await self._next(ctx, _Conversation(ctx, start, []))

        async def ask(message: str, form: Node, fingerprint: str | None) -> Answer:
            try:
                return _entered(await ctx.session.elicit_form(message, form, ctx.request_id))
            except (MCPError, ValidationError) as error:
                logger.warning("The client could not put a question to its user: %s", type(error).__name__)
                return None

        return await start(ask, ctx.session.report_progress)

    async def close(self) -> None:
        tasks = [conversation.task for conversation, _, _ in self._parked.values()]
        for ticket in list(self._parked):
            self._drop(ticket)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _resume(self, ctx: Context, params: types.CallToolRequestParams, state: Wire, start: Start) -> _Conversation:
        """The SDK has checked that the state is ours, and was given for this tool and these arguments."""
        # A request that brings no response is not a decline: the protocol has the question put again.
        ticket, response = state["ticket"], (params.input_responses or {}).get(_KEY)
        is_own_user = state["principal"] == principal_of(ctx.request).name
        if is_own_user and state["replica"] != self._replica:
            if state["mark"]:
                latest = [] if response is None else [(state["mark"], _entered(response))]
                return _Conversation(ctx, start, [*state["answered"], *latest])
            message = (
                "That question came from the middle of a call on another replica. Whatever the call did before asking "
                "stands, so check with the user before calling again. The operator can mend this with sticky routing."
            )
            raise MCPError(code=types.INVALID_PARAMS, message=message)
        if not is_own_user or ticket not in self._parked:
            message = (
                "That question has expired or was answered already. Whatever its call did before asking stands, so "
                "check with the user before calling again."
            )
            raise MCPError(code=types.INVALID_PARAMS, message=message)
        conversation, question, expiry = self._parked.pop(ticket)
        expiry.cancel()
        if response is None:
            conversation.questions.put_nowait(question)
        elif not question.answer.done():  # A sibling step may have failed meanwhile.
            question.answer.set_result(_entered(response))
        return conversation

    async def _next(self, ctx: Context, conversation: _Conversation) -> Outcome | Wire:
        conversation.ctx = ctx
        try:
            while (question := await conversation.questions.get()) and question.answer.done():
                pass
        except asyncio.CancelledError:
            conversation.task.cancel()
            raise
        finally:
            conversation.ctx = None
        if question is None:
            return conversation.task.result()
        if len(self._parked) >= _MOST_PARKED:
            self._drop(next(iter(self._parked)))
        ticket = os.urandom(16).hex()
        self._parked[ticket] = (
            conversation,
            question,
            asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._drop, ticket),
        )
        params = {"mode": "form", "message": question.message, "requestedSchema": question.form}
        requests = {_KEY: {"method": "elicitation/create", "params": params}}
        state = {"replica": self._replica, "ticket": ticket, "principal": conversation.principal}
        sealed = json.dumps({**state, "mark": question.mark, "answered": conversation.answered})
        return {"resultType": "input_required", "inputRequests": requests, "requestState": sealed}

    def _drop(self, ticket: str) -> None:
        conversation, _, expiry = self._parked.pop(ticket)
        expiry.cancel()
        conversation.task.cancel()
