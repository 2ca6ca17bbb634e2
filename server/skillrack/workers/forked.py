"""Presents a forked worker as asyncio presents a subprocess, so that `Pipes` need not know how it was started."""

import asyncio

from skillrack.platforms.template import Fork


class ForkTransport(asyncio.SubprocessTransport):
    """Calls its protocol as asyncio would, and `connection_lost` once the process and its pipes have ended."""

    def __init__(self, fork: Fork, protocol: asyncio.SubprocessProtocol) -> None:
        super().__init__()
        self._fork = fork
        self._protocol = protocol
        self._pipes: dict[int, asyncio.BaseTransport] = {}
        self._open_ends = 3
        """Its stdout, its stderr and its life."""
        self._returncode: int | None = None
        self._watcher: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        self._pipes[0], _ = await loop.connect_write_pipe(asyncio.BaseProtocol, self._fork.stdin)
        self._protocol.connection_made(self)
        await loop.connect_read_pipe(lambda: _Reader(self, 1), self._fork.stdout)
        await loop.connect_read_pipe(lambda: _Reader(self, 2), self._fork.stderr)
        self._watcher = loop.create_task(self._watch())

    def get_pid(self) -> int:
        return self._fork.pid

    def get_returncode(self) -> int | None:
        return self._returncode

    def get_pipe_transport(self, fd: int) -> asyncio.BaseTransport | None:
        return self._pipes.get(fd)

    def kill(self) -> None:
        self._fork.kill()

    def close(self) -> None:
        for pipe in self._pipes.values():
            pipe.close()

    async def _watch(self) -> None:
        self._returncode = await self._fork.wait()
        self._protocol.process_exited()
        self._note_end()

    def _note_end(self) -> None:
        self._open_ends -= 1
        if not self._open_ends:
            self._protocol.connection_lost(None)


class _Reader(asyncio.Protocol):
    def __init__(self, process: ForkTransport, fd: int) -> None:
        self._process = process
        self._fd = fd

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process._pipes[self._fd] = transport

    def data_received(self, data: bytes) -> None:
        self._process._protocol.pipe_data_received(self._fd, data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._process._protocol.pipe_connection_lost(self._fd, exc)
        self._process._note_end()
