"""The handler of a `server:` skill's worker: passes each call on to the MCP server, which it starts when need be."""

import asyncio
import json
from typing import Any

from skillrack.api.context import Context
from skillrack.api.errors import SkillError
from skillrack.runtime.programs.launch import environment, find_program
from skillrack.runtime.programs.variables import expand
from skillrack.runtime.servers import LIST_HAS_CHANGED
from skillrack.runtime.servers.results import value_of
from skillrack.runtime.servers.session import Session
from skillrack.runtime.servers.stdio import StdioTransport
from skillrack.runtime.servers.transport import OnMessage, Rejected, Transport


class Gateway:
    """Holds one session, which all calls share. It is made with the manifest's own keys."""

    def __init__(
        self, folder: str, command: list[str] | None, url: str | None, headers: dict[str, str], env: dict[str, str]
    ) -> None:
        self._folder = folder
        self._command = command
        self._url = url
        self._headers = headers
        self._env = env
        self._opening: asyncio.Task[Session] | None = None

    async def run(
        self, ctx: Context, tool: str | None = None, arguments: dict[str, Any] | None = None, digest: str = ""
    ) -> Any:
        """Call a tool, unless the server's list no longer has this `digest`. With no tool, return that list."""
        session = await self._session(ctx)
        try:
            return await _serve(session, ctx, tool, arguments or {}, digest)
        except Rejected:
            if not session.transport.is_closed:
                raise
        # The server had forgotten the session, so it has run nothing.
        return await _serve(await self._session(ctx), ctx, tool, arguments or {}, digest)

    async def _session(self, ctx: Context) -> Session:
        if self._opening is None or _has_ended(self._opening):
            # The settings are filled in now, since a call's secrets end with it, and the start may outlast it.
            self._opening = asyncio.create_task(self._open(self._settings(ctx)))
        if self._opening.done():
            return self._opening.result()
        return await asyncio.shield(self._opening)

    def _settings(self, ctx: Context) -> tuple[list[str], dict[str, str]]:
        """The words and the variables of the program or, for a URL, no words and the headers."""
        if self._command is None:
            return [], {name: expand(text, self._folder, ctx) for name, text in self._headers.items()}
        program, *arguments = (expand(word, self._folder, ctx) for word in self._command)
        return [find_program(program, self._folder), *arguments], environment(self._env, self._folder, ctx)

    async def _open(self, settings: tuple[list[str], dict[str, str]]) -> Session:
        session = Session()
        transport = await self._connect(*settings, session.on_message)
        try:
            await session.open(transport)
        except SkillError as error:
            await transport.close()
            raise SkillError(error.message, code="unavailable") from error.__cause__  # No tool has been called.
        return session

    async def _connect(self, words: list[str], values: dict[str, str], on_message: OnMessage) -> Transport:
        if self._url is None:
            return await StdioTransport.start(words, self._folder, values, on_message)
        from skillrack.runtime.servers.http import HttpTransport  # Not at the top: its library is slow to import.

        return HttpTransport(self._url, values, on_message)


def _has_ended(opening: asyncio.Task[Session]) -> bool:
    """Whether a session failed to open, or has been closed since."""
    return opening.done() and (opening.exception() is not None or opening.result().transport.is_closed)


async def _serve(session: Session, ctx: Context, tool: str | None, arguments: dict[str, Any], digest: str) -> Any:
    if tool is None or not session.has_current_list:
        await session.list_tools()
    if tool is None:
        # Each goes as text, so that one that is nested too deeply costs no other.
        definitions = {name: json.dumps(definition) for name, definition in session.definitions.items()}
        return {"digest": session.digest, "definitions": definitions}
    if session.digest != digest:
        raise SkillError(LIST_HAS_CHANGED)
    return value_of(await session.call_tool(tool, arguments, ctx.progress))
