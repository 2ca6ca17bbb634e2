"""Puts a call's questions to the user, by MCP's elicitation.

A client from before the 2026-07-28 protocol is asked during its request. A later one gets an `input_required` result,
and sends the request again with the answer. The protocol expects the call to start again at that point. Here the call
is parked instead, and goes on from where it asked, so that nothing is done twice.

The answer may reach another replica, that is, another server behind the same address. There the call does start again,
if it can have had no effect yet.
"""

import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypedDict

import anyio
import mcp_types as types
from anyio.abc import TaskGroup
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from skillrack.calls.dialogue import ANSWER_SECONDS
from skillrack.calls.origin import Callbacks
from skillrack.calls.outcome import Outcome
from skillrack.protocol.auth import principal_of
from skillrack.protocol.conversation import Answer, Conversation, PastAnswer, Question, RunCall
from skillrack.protocol.messages import Context, JsonObject, invalid_params
from skillrack.schema.shape import Node

logger = logging.getLogger(__name__)

_MAX_PARKED_CALLS = 256
# The key of our one entry in `inputRequests`, and so of its answer in `inputResponses`.
_QUESTION_KEY = "question"
_EXPIRED = (
    "That question has expired or was answered already. Whatever its call did before asking stands, so "
    "check with the user before calling again."
)
_ON_ANOTHER_REPLICA = (
    "That question came from the middle of a call on another replica. Whatever the call did before asking "
    "stands, so check with the user before calling again. The operator can mend this with sticky routing."
)


@dataclass(frozen=True)
class _ParkedCall:
    """A call that waits for its client to come back with the answer to a question."""

    conversation: Conversation
    question: Question
    unparked: anyio.Event = field(default_factory=anyio.Event)


class _RequestState(TypedDict):
    """What a client holds while its user answers a question, and sends back with the answer."""

    replica: str
    """The id of the server on which the call is parked."""
    ticket: str
    """The key of the parked call there."""
    principal: str | None
    """The name of the caller, who alone may resume the call. None for the local user."""
    mark: str | None
    """The question's digest, by which another replica knows it. None if the call may have had an effect."""
    answered: list[PastAnswer]
    """The earlier answers. They come back from JSON as plain pairs."""


class Asking:
    """Runs each call with the best way to reach its user, and keeps the calls that wait for an answer."""

    def __init__(self) -> None:
        self._replica_id = os.urandom(8).hex()
        self._tasks: TaskGroup | None = None
        self._conversations: set[Conversation] = set()
        self._parked: dict[str, _ParkedCall] = {}
        """By the ticket that the client brings back, oldest first."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Host the calls that outlive their requests. Leaving cancels them, and waits until they are logged."""
        async with anyio.create_task_group() as self._tasks:
            try:
                yield
            finally:
                self._cancel_all()
                self._tasks.cancel_scope.cancel()  # This ends the parked calls' timers.

    def _cancel_all(self) -> None:
        """Cancel every call that has a task of its own."""
        self._parked.clear()
        for conversation in self._conversations:
            conversation.cancel()

    async def call(self, ctx: Context, params: types.CallToolRequestParams, run_call: RunCall) -> Outcome | JsonObject:
        """Start or resume a call. Return its outcome, or an `input_required` result if it has a question."""
        if params.request_state is not None:
            # The SDK has checked that the state is ours, and was given for this tool and these arguments.
            state = json.loads(params.request_state)
            responses = params.input_responses or {}
            conversation = self._resume(ctx, state, responses.get(_QUESTION_KEY), run_call)
        elif not _can_show_forms(ctx):
            return await run_call(Callbacks(progress=ctx.session.report_progress))
        elif ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
            conversation = self._start(ctx, run_call, answered_elsewhere=[])
        else:
            ask_user = partial(_ask_during_request, ctx)
            return await run_call(Callbacks(progress=ctx.session.report_progress, ask_user=ask_user))

        question = await conversation.next_question(ctx.session.report_progress)
        if question is None:
            return conversation.outcome()
        ticket = self._park(conversation, question)
        return self._input_required(conversation, question, ticket)

    def _start(self, ctx: Context, run_call: RunCall, answered_elsewhere: list[PastAnswer]) -> Conversation:
        assert self._tasks, "running() has not been entered"
        conversation = Conversation(principal_of(ctx.request).name, answered_elsewhere)
        self._tasks.start_soon(self._run, conversation, run_call)
        self._conversations.add(conversation)
        return conversation

    async def _run(self, conversation: Conversation, run_call: RunCall) -> None:
        try:
            await conversation.run(run_call)
        finally:
            self._conversations.discard(conversation)

    def _resume(self, ctx: Context, state: _RequestState, response: object, run_call: RunCall) -> Conversation:
        """Hand the client's response to the call that asked for it.

        A request that brings no response is not a decline: the protocol has the question put again.
        """
        if state["principal"] != principal_of(ctx.request).name:
            raise invalid_params(_EXPIRED)
        if state["replica"] != self._replica_id:
            return self._take_over(ctx, state, response, run_call)
        if state["ticket"] not in self._parked:
            raise invalid_params(_EXPIRED)
        parked = self._unpark(state["ticket"])
        if response is None:
            parked.conversation.add_question(parked.question)
        else:
            parked.question.reply(answer_in(response))
        return parked.conversation

    def _take_over(self, ctx: Context, state: _RequestState, response: object, run_call: RunCall) -> Conversation:
        """Start another replica's call again with the answers so far, unless it may have had an effect there."""
        digest = state["mark"]
        if not digest:
            raise invalid_params(_ON_ANOTHER_REPLICA)
        answers = [PastAnswer(*pair) for pair in state["answered"]]
        if response is not None:
            answers.append(PastAnswer(digest, answer_in(response)))
        return self._start(ctx, run_call, answered_elsewhere=answers)

    def _input_required(self, conversation: Conversation, question: Question, ticket: str) -> JsonObject:
        """The result that shows a question. The SDK seals its state, which the client sends back with the answer."""
        state: _RequestState = {
            "replica": self._replica_id,
            "ticket": ticket,
            "principal": conversation.principal_name,
            "mark": question.digest,
            "answered": conversation.answers,
        }
        return {
            "resultType": "input_required",
            "inputRequests": {_QUESTION_KEY: form_request(question.message, question.form)},
            "requestState": json.dumps(state),
        }

    def _park(self, conversation: Conversation, question: Question) -> str:
        """Keep a call until its answer comes, and return its ticket. If there is no room, the oldest is cancelled."""
        assert self._tasks
        if len(self._parked) >= _MAX_PARKED_CALLS:
            oldest = next(iter(self._parked))
            self._unpark(oldest).conversation.cancel()
        ticket = os.urandom(16).hex()
        parked = _ParkedCall(conversation, question)
        self._parked[ticket] = parked
        self._tasks.start_soon(self._expire, ticket, parked)
        return ticket

    def _unpark(self, ticket: str) -> _ParkedCall:
        parked = self._parked.pop(ticket)
        parked.unparked.set()
        return parked

    async def _expire(self, ticket: str, parked: _ParkedCall) -> None:
        """Cancel a parked call if its answer does not come in time."""
        with anyio.move_on_after(ANSWER_SECONDS):
            await parked.unparked.wait()
        if ticket in self._parked:
            self._unpark(ticket).conversation.cancel()


def form_request(message: str, form: Node) -> JsonObject:
    """A question, as an entry of `inputRequests`."""
    return {"method": "elicitation/create", "params": {"mode": "form", "message": message, "requestedSchema": form}}


def _can_show_forms(ctx: Context) -> bool:
    """Whether the client declared elicitation by form. To declare it with no mode means forms."""
    capabilities = ctx.session.client_capabilities
    if not capabilities or capabilities.elicitation is None:
        return False
    return capabilities.elicitation.form is not None or capabilities.elicitation.url is None


async def _ask_during_request(ctx: Context, message: str, form: Node, fingerprint: str | None) -> Answer:
    """Ask an older client. `fingerprint` is unused: it only serves to start a call again on another replica."""
    try:
        response = await ctx.session.elicit_form(message, form, ctx.request_id)
    except (MCPError, ValidationError) as error:
        logger.warning("The client could not put a question to its user: %s", type(error).__name__)
        return None
    return answer_in(response)


def answer_in(response: object) -> Answer:
    """What the user entered, or None if they did not accept the form."""
    if isinstance(response, types.ElicitResult) and response.action == "accept":
        return response.content or {}
    return None
