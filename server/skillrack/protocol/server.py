"""The MCP server in front of a rack, for any transport and any version of the protocol.

The rack holds the skills and runs their calls. `tools/call` goes to its dispatcher, and the lists come from
its catalog, which is the skills as last read from disk.
"""

import hashlib
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import anyio
import mcp_types as types
from mcp.server import apply_extensions
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.runner import serve_dual_era_loop

from skillrack.calls.builtin import BUILT_INS, VERSION
from skillrack.calls.origin import Callbacks, Origin
from skillrack.calls.outcome import Outcome
from skillrack.protocol.asking import Asking
from skillrack.protocol.auth import principal_of
from skillrack.protocol.cursors import refuse_cursors
from skillrack.protocol.list_changes import ListChanges
from skillrack.protocol.messages import Context, JsonObject, invalid_params
from skillrack.protocol.results import tool_result
from skillrack.protocol.skill_md.extension import SkillsExtension
from skillrack.protocol.skill_md.prompts import Prompts
from skillrack.protocol.tasks import Tasks, declares_tasks
from skillrack.protocol.tiers import Tiers
from skillrack.protocol.tools import tool_definition
from skillrack.rack import Rack

# How long a call waits for its skill's dependencies. Claude Desktop gives a call up after about a minute.
_INSTALL_WAIT_SECONDS = 45
_LAST_ANSWERS_SECONDS = 1
_POLL_SECONDS = 0.02
_INSTRUCTIONS = (
    "Each tool here is a skill, and skills can be added while you work. If no listed tool fits, search with "
    "find_skills and call the result with run_skill."
)


class RackServer(Server[Any]):
    """Answers MCP requests with a rack's skills. A transport serves it inside `running`."""

    def __init__(self, rack: Rack, keys: Sequence[str] = ()) -> None:
        """`keys` seal the state that a client holds while its user answers a question.

        Servers that have the same ones can resume each other's calls. With none, this server makes up its own.
        """
        self.in_flight = 0
        """How many calls a client is waiting on. A call that is parked until its user answers is not counted."""
        self.asking = Asking()
        """Runs each call, and puts its questions to the user."""
        self.tiers = Tiers()
        """Chooses which skills are listed as tools."""
        self.list_changes = ListChanges(rack.reloader)
        self._rack = rack
        self._session_salt = os.urandom(16)

        prompts = Prompts(rack.reloader)
        super().__init__(
            "skillrack",
            version=VERSION,
            instructions=_INSTRUCTIONS,
            # The SDK asks this to find parameters that are mirrored in HTTP headers, of which we have none.
            # Without it, the SDK would list every tool to find out.
            get_tool_input_schema=lambda name: None,
            on_subscriptions_listen=self.list_changes.listen,
            on_list_prompts=prompts.list_prompts,
            on_get_prompt=prompts.get_prompt,
        )
        self.add_request_handler("tools/list", types.PaginatedRequestParams, self._list_tools)
        self.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        self.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self.list_changes.notify_older_client
        )
        self.middleware.clear()  # This drops the SDK's tracing, whose spans would carry error texts past redaction.
        self.middleware.append(_request_state_sealing(keys))
        self.middleware.append(refuse_cursors)
        apply_extensions(self, [SkillsExtension(rack.reloader)])
        self._tasks = Tasks(rack)
        self._tasks.add_to(self)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the work that belongs to no one request: notifications, and calls that wait for their users."""
        async with self.asking.running(), self.list_changes.running():
            yield

    async def serve_connection(self, read_stream: Any, write_stream: Any, session_id: str | None = None) -> None:
        """Serve one client on the SDK's pair of streams, until it leaves. The connection is one session."""
        session_id = session_id or new_session_id()
        options = self.create_initialization_options()
        await serve_dual_era_loop(self, read_stream, write_stream, lifespan_state=session_id, init_options=options)

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **kwargs: Any
    ) -> InitializationOptions:
        """Tell every client that the lists can change, whatever the transport passes."""
        all_lists_change = NotificationOptions(prompts_changed=True, resources_changed=True, tools_changed=True)
        return super().create_initialization_options(all_lists_change, *args, **kwargs)

    async def _list_tools(self, ctx: Context, params: types.PaginatedRequestParams | None) -> JsonObject:
        """Answer `tools/list` in one page, since some clients read no more."""
        catalog = await self._rack.reloader.current()
        listing = await self.tiers.current(catalog)
        principal = principal_of(ctx.request)
        skill_tools = [tool_definition(skill, catalog) for skill in listing.skills if principal.may_use(skill)]
        tools = listing.built_in_tools + skill_tools
        return {"tools": tools, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> JsonObject:
        """Answer `tools/call`. A call that fails is a result too, unless there is no such tool."""
        origin = self._origin(ctx)

        takes_tasks = declares_tasks(ctx)

        async def run_call(callbacks: Callbacks) -> Outcome:
            if takes_tasks:
                callbacks = replace(callbacks, takes_many_questions=True)
            return await self._rack.dispatcher.call(params.name, params.arguments, origin, callbacks)

        self.in_flight += 1
        try:
            outcome = await self.asking.call(ctx, params, run_call)
        finally:
            self.in_flight -= 1
        if not isinstance(outcome, Outcome):
            return outcome  # It is a question for the user.
        outcome = outcome.as_seen_by(origin.principal, self._rack.reloader.catalog.config)
        # An unknown tool is a protocol error, unless its name was only an argument of run_skill. It shows by having no
        # version. The error's code would not do, since a skill can pass on its callee's unknown_skill.
        if outcome.error and outcome.version is None and params.name not in BUILT_INS:
            raise invalid_params(outcome.error.message, data=outcome.error.to_json())
        if takes_tasks and outcome.interim and outcome.interim.status == "running":
            return await self._tasks.created(outcome.interim.members["call_id"], ctx)
        return tool_result(outcome)

    @property
    def is_busy(self) -> bool:
        """Whether a client waits for an answer, or a background call is at work."""
        return bool(self.in_flight) or self._rack.dispatcher.has_background_work

    async def cut_off(self) -> None:
        """End the calls that have outlasted the drain, and give their clients a moment to be told what they did."""
        self._rack.dispatcher.cut_off()
        with anyio.move_on_after(_LAST_ANSWERS_SECONDS):
            while self.is_busy:
                await anyio.sleep(_POLL_SECONDS)
        await anyio.sleep(_POLL_SECONDS)

    def _origin(self, ctx: Context) -> Origin:
        """Who is calling, and in which session."""
        if isinstance(ctx.lifespan_context, str):  # It is the session id, from `serve_connection`.
            session_id = ctx.lifespan_context
            has_session = True
        else:
            request: Any = ctx.request
            header = request.headers.get("mcp-session-id")
            # A stateless client is known only by its connection's address.
            session_id = self._hashed(header or str(request.client))
            has_session = bool(header)
        return Origin(
            session_id,
            principal_of(ctx.request),
            is_model=True,
            has_session=has_session,
            install_wait_seconds=_INSTALL_WAIT_SECONDS,
            trace=_trace_context(ctx),
        )

    def _hashed(self, session_key: str) -> str:
        """An id that is safe to log. The header itself would let whoever reads it into the session."""
        return hashlib.blake2b(session_key.encode(), key=self._session_salt, digest_size=8).hexdigest()


def new_session_id() -> str:
    """Make the id of a connection's session. It is only for the call log and for us, and no client is told it."""
    return os.urandom(8).hex()


def _request_state_sealing(keys: Sequence[str]) -> RequestStateBoundary:
    """The middleware that seals the state which a client holds while its user answers a question."""
    security = RequestStateSecurity(keys=keys) if keys else RequestStateSecurity.ephemeral()
    return RequestStateBoundary(security, default_audience="skillrack")


def _trace_context(ctx: Context) -> dict[str, str]:
    """The W3C trace context in the request's `_meta` or, failing that, in its HTTP headers."""
    carrier: Any = ctx.meta
    if not carrier or "traceparent" not in carrier:
        carrier = getattr(ctx.request, "headers", {})
    trace = {}
    for key in ("traceparent", "tracestate"):
        value = carrier.get(key)
        if isinstance(value, str):
            trace[key] = value
    return trace
