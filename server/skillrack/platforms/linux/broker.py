"""Makes, for a Linux worker, the few system calls that Landlock cannot judge: connect, chmod and utimensat.

With an older Landlock it also makes truncate, and judges signals. For a worker that runs other programs, it answers
listen and some opens.

seccomp pauses the caller, and tells the server through a descriptor that is called the listener.
A call never goes ahead on the strength of arguments that lie in memory, since the worker could change them after they
were checked. An open does go ahead, but Landlock then judges it.
For the other calls, the server acts on its own copy, and hands a connected socket back.
"""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import contextlib
import errno
import logging
import select
import socket
import struct
import sys
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup
from seccompy import syscalls
from seccompy.notify import Listener, Notification, RespFlag

assert sys.platform == "linux"

from skillrack.platforms.linux import seccomp, signals
from skillrack.platforms.linux.arguments import as_int
from skillrack.platforms.linux.connections import Connector
from skillrack.platforms.linux.file_changes import change_file
from skillrack.platforms.linux.listening import pretend_to_listen
from skillrack.platforms.linux.own_proc_files import answer_open
from skillrack.platforms.network_filter import NetworkFilter

logger = logging.getLogger(__name__)

_MAX_TASKS = 128


class Broker:
    """Answers the system calls that one worker's seccomp filter passes to the server."""

    def __init__(self, network_filter: NetworkFilter, writable: tuple[str, ...]) -> None:
        """`network_filter` knows the hosts that the worker may reach, and `writable` lists the paths it may change."""
        self.worker_pid = -1
        """Set once the worker has started."""
        # The worker inherits one end, and sends its filter's listener over it.
        self._servers_end, self.workers_end = socket.socketpair()
        self._connector = Connector(network_filter, self._start_task, self._start_uncounted_task)
        self._writable = writable
        self._tasks: TaskGroup | None = None
        self._task_count = 0

    async def serve(self) -> None:
        """Answer calls until cancelled. From then on, whatever is left of the worker gets an error from them."""
        listener = await self._receive_listener()
        if listener is None:
            return
        with listener:
            async with anyio.create_task_group() as self._tasks:
                await self._take_requests(listener)

    async def _receive_listener(self) -> Listener | None:
        with self._servers_end, self.workers_end:
            await anyio.wait_readable(self._servers_end)
            _, descriptors, _, _ = socket.recv_fds(
                self._servers_end, bufsize=16, maxfds=1, flags=socket.MSG_CMSG_CLOEXEC
            )
        if not descriptors:
            return None
        return Listener(descriptors[0])

    async def _take_requests(self, listener: Listener) -> None:
        """Take each paused call, until no process uses the filter any more."""
        poller = select.poll()
        poller.register(listener, select.POLLIN)
        while True:
            await anyio.wait_readable(listener.fileno())
            for _, events in poller.poll(0):
                if not events & select.POLLIN:  # It has hung up, and recv() would block.
                    return
                with contextlib.suppress(OSError):  # The caller may have been killed since.
                    self._take(listener, listener.recv())

    def _take(self, listener: Listener, request: Notification) -> None:
        if syscalls.syscall_name(request.nr) == "openat":  # There are many, and none waits, so they get no task.
            answer_open(listener, request)
        else:
            self._start_task(partial(self._answer, listener, request))

    def _start_task(self, work: Callable[[], Awaitable[None]]) -> None:
        assert self._tasks
        self._task_count += 1
        self._tasks.start_soon(self._run_task, work)

    def _start_uncounted_task(self, work: Callable[[], Awaitable[None]]) -> None:
        """Start work that has a limit of its own, and may last. It must not use up the room for system calls."""
        assert self._tasks
        self._tasks.start_soon(_run_logged, work)

    async def _run_task(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await _run_logged(work)
        finally:
            self._task_count -= 1

    async def _answer(self, listener: Listener, request: Notification) -> None:
        """Let a paused call return, with its result."""
        await anyio.lowlevel.checkpoint_if_cancelled()
        error = 0
        flags = RespFlag.NONE
        try:
            flags = await self._make_call(listener, request)
        except OSError as failure:
            error = failure.errno or errno.EIO
        except (ValueError, OverflowError, struct.error):
            error = errno.EINVAL
        with contextlib.suppress(OSError):
            listener.respond(request.id, error=error, flags=flags)

    async def _make_call(self, listener: Listener, request: Notification) -> RespFlag:
        """Make the call, or return `CONTINUE` for the kernel to. Raises the `OSError` that it should fail with."""
        if self._task_count > _MAX_TASKS:
            raise OSError(errno.ENOBUFS, "too many at once")
        name = str(syscalls.syscall_name(request.nr))
        if name in seccomp.SIGNAL_CALLS:
            signals.check_target(target=as_int(request.args[0]), sender=request.pid, worker=self.worker_pid)
            return RespFlag.CONTINUE
        if name == "connect":
            await self._connector.connect(listener, request)
        elif name == "listen":
            pretend_to_listen(request)
        else:
            change_file(listener, request, name, self._writable)
        return RespFlag.NONE


async def _run_logged(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except Exception:  # One odd request must not end the worker's others.
        logger.exception("A worker's system call could not be handled")
