"""Starts an MCP server as the worker's child, and talks to it in lines of JSON. Its stderr is the worker's own."""

import asyncio
import contextlib
import sys
from typing import Any

from skillrack import jsontext, limits
from skillrack.api.errors import SkillError
from skillrack.runtime.convert import encode
from skillrack.runtime.programs.launch import cannot_start
from skillrack.runtime.servers.transport import Message, OnMessage, cancellation_of, too_large

# How long a server that has closed its stdout gets to exit, so that its status can be told.
_EXIT_SECONDS = 1.0


class StdioTransport:
    """One run of a server's program. Once that has gone wrong, it is closed for good."""

    def __init__(self, process: asyncio.subprocess.Process, on_message: OnMessage) -> None:
        self.version: str | None = None
        self._process = process
        self._on_message = on_message
        self._responses: dict[object, asyncio.Future[Message]] = {}
        self._fault: SkillError | None = None
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(
        cls, words: list[str], folder: str, variables: dict[str, str], on_message: OnMessage
    ) -> "StdioTransport":
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *words, cwd=folder, env=variables, stdin=pipe, stdout=pipe, limit=limits.SERVER_MESSAGE_BYTES
            )
        except OSError as error:
            raise cannot_start(words[0], error) from None
        return cls(process, on_message)

    @property
    def is_closed(self) -> bool:
        return self._fault is not None

    async def request(self, message: Message, tool_schema: Any = None) -> Message:
        await self.notify(message)
        response = asyncio.get_running_loop().create_future()
        self._responses[message["id"]] = response
        try:
            answer: Message = await response
        except asyncio.CancelledError:
            self._write(cancellation_of(message))
            raise
        finally:
            del self._responses[message["id"]]
        return answer

    async def notify(self, message: Message) -> None:
        if self._fault:
            raise self._fault
        self._write(message)

    async def close(self) -> None:
        self._reading.cancel()
        self._fail(SkillError("The server was stopped.", code="crashed"))

    def _write(self, message: Message) -> None:
        stdin = self._process.stdin
        if stdin and not stdin.is_closing():
            stdin.write(encode(message))

    async def _read(self) -> None:
        """Take in each line, until the server ends or cannot be understood."""
        assert self._process.stdout
        try:
            while line := await self._process.stdout.readline():
                self._take(line.decode("utf-8-sig", "replace").strip())
        except ValueError:  # The line is over the limit.
            self._fail(too_large())
        except SkillError as error:
            self._fail(error)
        else:
            self._fail(await self._describe_exit())

    def _take(self, line: str) -> None:
        try:
            message = jsontext.decode(line)
        except ValueError:
            message = None
        if isinstance(message, dict) and "jsonrpc" in message:
            self._dispatch(message)
        elif '"jsonrpc"' in line:  # It may have been an answer, which nobody must go on waiting for.
            print(f"The server sent: {line}", file=sys.stderr)
            reason = "The server's message is not JSON. It may have printed to stdout, which MCP keeps for messages"
            raise SkillError(f"{reason}. The next call starts it again.", code="crashed")
        elif line:  # Many servers print a banner, and work all the same.
            print(f"The server printed to stdout, which MCP keeps for messages: {line}", file=sys.stderr)

    def _dispatch(self, message: Message) -> None:
        if "method" in message:
            answer = self._on_message(message)
            if answer:
                self._write(answer)
            return
        request_id = message.get("id")
        response = self._responses.get(request_id) if isinstance(request_id, int) else None
        if response and not response.done():
            response.set_result(message)

    async def _describe_exit(self) -> SkillError:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        status = self._process.returncode
        how = "closed its stdout" if status is None else f"exited with status {status}"
        return SkillError(f"The server {how} before it answered. The next call starts it again.", code="crashed")

    def _fail(self, fault: SkillError) -> None:
        """End the program, and every request that waits for it."""
        self._fault = self._fault or fault
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        if self._process.stdin:
            self._process.stdin.close()  # This ends the real server too, if the program only started that.
        for response in self._responses.values():
            if not response.done():
                response.set_exception(self._fault)
