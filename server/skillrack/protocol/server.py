"""The MCP server over a rack, for clients of both protocol eras and for any transport."""

import asyncio
import hashlib
import os
from collections.abc import Sequence
from typing import Any

import mcp_types as types
from mcp.server import apply_extensions
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)
from mcp.shared.exceptions import MCPError

from skillrack.calls.builtin import RUN_SKILL, VERSION
from skillrack.calls.origin import AskUser, Callbacks, Origin, Progress
from skillrack.calls.outcome import Outcome
from skillrack.catalog.catalog import Catalog
from skillrack.protocol import tools
from skillrack.protocol.asking import Asking
from skillrack.protocol.auth import principal_of
from skillrack.protocol.guides import Guides
from skillrack.protocol.tiers import Tiers
from skillrack.rack import Rack

Context = ServerRequestContext[Any, Any]

# Claude Desktop gives a call up after about a minute.
_INSTALL_PATIENCE = 45
_INSTRUCTIONS = (
    "Each tool here is a skill, and skills can be added while you work. If no listed tool fits, search with "
    "find_skills and call the result with run_skill."
)


def new_session_id() -> str:
    """A stream transport passes one as its connection's lifespan state."""
    return os.urandom(8).hex()


class RackServer(Server[Any]):
    def __init__(self, rack: Rack, keys: Sequence[str] = ()) -> None:
        """Servers with the same `keys` can take up each other's request state."""
        self.in_flight = 0
        """Calls that a client is waiting on. One that waits for its user's answer is not."""
        self._rack = rack
        self._bus = InMemorySubscriptionBus()
        self._notices: set[asyncio.Task[None]] = set()
        self._salt = os.urandom(16)
        sealing = RequestStateSecurity(keys=keys) if keys else RequestStateSecurity.ephemeral()
        self.listen = ListenHandler(self._bus)
        self.asking = Asking()
        self.tiers = Tiers()
        guides = Guides(rack.reloader)
        super().__init__(
            "skillrack",
            version=VERSION,
            instructions=_INSTRUCTIONS,
            # Asked only for parameters mirrored in HTTP headers, of which there are none. Unset, it lists every tool.
            get_tool_input_schema=lambda name: None,
            on_subscriptions_listen=self.listen,
            on_list_prompts=guides.list_prompts,
            on_get_prompt=guides.get_prompt,
        )
        self.add_request_handler("tools/list", types.PaginatedRequestParams, self._list)
        self.add_request_handler("tools/call", types.CallToolRequestParams, self._call)
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._forward_changes)
        self.middleware.clear()  # The SDK's tracing: its spans would carry error texts past redaction.
        self.middleware.append(RequestStateBoundary(sealing, default_audience="skillrack"))
        apply_extensions(self, [guides])
        rack.reloader.listeners.append(self._announce)

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **kwargs: Any
    ) -> InitializationOptions:
        return super().create_initialization_options(
            NotificationOptions(prompts_changed=True, resources_changed=True, tools_changed=True), *args, **kwargs
        )

    async def _list(self, ctx: Context, params: types.PaginatedRequestParams | None) -> tools.Wire:
        # One page, since some clients read no more.
        listing, principal = await self.tiers.current(await self._rack.reloader.current()), principal_of(ctx.request)
        listed = [*tools.FIXED_TOOLS, *map(tools.tool_of, filter(principal.may_use, listing.skills))]
        return {"tools": listed, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    async def _call(self, ctx: Context, params: types.CallToolRequestParams) -> tools.Wire:
        (session_id, has_session), principal = self._session(ctx), principal_of(ctx.request)

        async def start(ask: AskUser | None, progress: Progress) -> Outcome:
            origin = Origin(
                session_id,
                principal,
                install_wait_seconds=_INSTALL_PATIENCE,
                has_session=has_session,
                trace=_trace(ctx),
            )
            return await self._rack.dispatcher.call(params.name, params.arguments, origin, Callbacks(progress, ask))

        self.in_flight += 1
        try:
            outcome = await self.asking.call(ctx, params, start)
        finally:
            self.in_flight -= 1
        if not isinstance(outcome, Outcome):
            return outcome
        # A skill that passes on its callee's unknown_skill has a version, and is no protocol error.
        if outcome.error and outcome.version is None and params.name != RUN_SKILL.name:
            raise MCPError(code=types.INVALID_PARAMS, message=outcome.error.message, data=outcome.error.to_json())
        return tools.result(outcome)

    def _session(self, ctx: Context) -> tuple[str, bool]:
        """Its id, and whether it is a real one. A stateless client is known only by its connection."""
        if isinstance(ctx.lifespan_context, str):
            return ctx.lifespan_context, True
        request: Any = ctx.request
        header = request.headers.get("mcp-session-id")  # Hashed, because it lets its holder into the session.
        known_by = header or str(request.client)
        return hashlib.blake2b(known_by.encode(), key=self._salt, digest_size=8).hexdigest(), bool(header)

    def _announce(self, old: Catalog, new: Catalog) -> None:
        events: list[ServerEvent] = [] if new.shows_the_same(old) else [ToolsListChanged()]
        if _guides(old) != _guides(new):
            events += [PromptsListChanged(), ResourcesListChanged()]
        for event in events:
            notice = asyncio.create_task(self._bus.publish(event))
            self._notices.add(notice)
            notice.add_done_callback(self._notices.discard)

    async def _forward_changes(self, ctx: Context, params: types.NotificationParams | None) -> None:
        """The bus reaches only new clients. For an old one, this handler stays until its connection ends."""
        senders = {
            ToolsListChanged: ctx.session.send_tool_list_changed,
            PromptsListChanged: ctx.session.send_prompt_list_changed,
            ResourcesListChanged: ctx.session.send_resource_list_changed,
        }
        changed, due = asyncio.Event(), set[Any]()

        def note(event: ServerEvent) -> None:
            due.add(type(event))
            changed.set()

        unsubscribe = self._bus.subscribe(note)
        try:
            while await changed.wait():
                changed.clear()
                while due:
                    await senders[due.pop()]()
        finally:
            unsubscribe()


def _trace(ctx: Context) -> dict[str, str]:
    """The trace context in the request's `_meta` or, failing that, in its HTTP headers."""
    carrier: Any = ctx.meta if ctx.meta and "traceparent" in ctx.meta else getattr(ctx.request, "headers", {})
    return {key: carrier[key] for key in ("traceparent", "tracestate") if isinstance(carrier.get(key), str)}


def _guides(catalog: Catalog) -> object:
    guides = {name: (skill.content, skill.code.assets) for name, skill in catalog.skills.items() if skill.instructions}
    return guides and (guides, catalog.config.settings.auth)
