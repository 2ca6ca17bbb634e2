"""Tells clients when a reload has changed the list of tools, prompts or resources."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import mcp_types as types
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.reloader import Reloader
from skillrack.protocol.messages import Context


class ListChanges:
    """Sends the `list_changed` notifications.

    A client of the 2026-07-28 protocol asks for them with `subscriptions/listen`. An older one gets them unasked.
    """

    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader
        self._bus = InMemorySubscriptionBus()
        self.listen = ListenHandler(self._bus)
        """The handler of `subscriptions/listen`."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Publish the changes of each reload."""
        async with anyio.create_task_group() as tasks:

            def publish(old: Catalog, new: Catalog) -> None:
                for event in _changes(old, new):
                    tasks.start_soon(self._bus.publish, event)

            self._reloader.listeners.append(publish)
            try:
                yield
            finally:
                self._reloader.listeners.remove(publish)

    async def notify_older_client(self, ctx: Context, params: types.NotificationParams | None) -> None:
        """Handle `notifications/initialized` by staying until the connection ends, and sending each change."""
        senders = {
            ToolsListChanged: ctx.session.send_tool_list_changed,
            PromptsListChanged: ctx.session.send_prompt_list_changed,
            ResourcesListChanged: ctx.session.send_resource_list_changed,
        }
        unsent: set[type[ServerEvent]] = set()  # A set, so that a slow client is told once for many reloads.
        changed = anyio.Event()

        def on_event(event: ServerEvent) -> None:
            unsent.add(type(event))
            changed.set()

        unsubscribe = self._bus.subscribe(on_event)
        try:
            while True:
                await changed.wait()
                changed = anyio.Event()
                while unsent:
                    send = senders[unsent.pop()]
                    await send()
        finally:
            unsubscribe()


def _changes(old: Catalog, new: Catalog) -> list[ServerEvent]:
    events: list[ServerEvent] = []
    if not new.shows_the_same(old):
        events.append(ToolsListChanged())
    if _prompts_and_resources(old) != _prompts_and_resources(new):
        events += [PromptsListChanged(), ResourcesListChanged()]
    return events


def _prompts_and_resources(catalog: Catalog) -> object:
    """A value that is equal for two catalogs if they show every client the same prompts and resources."""
    contents = {}
    for name, skill in catalog.skills.items():
        if skill.instructions:  # Only a skill with a SKILL.md is a prompt and a resource.
            contents[name] = (skill.content, skill.code.assets)  # `assets` is a hash for its bundled files.
    if not contents:
        return None
    return contents, catalog.config.settings.auth  # Auth decides who sees which.
