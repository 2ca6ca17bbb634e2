"""Makes, for a Linux worker, the few system calls that Landlock cannot judge: connect, chmod and utimensat.

With an older Landlock it also makes truncate, and judges signals.

seccomp pauses the caller and tells the server. A call whose arguments lie in memory never goes ahead, since the worker
could change them after they were checked. The server acts on its own copy, and hands a connected socket back.
"""

import asyncio
import contextlib
import ctypes
import errno
import ipaddress
import os
import re
import select
import socket
import stat
import struct
import sys
import time
from collections.abc import Coroutine
from typing import Any

import anyio
from seccompy import syscalls
from seccompy.notify import AddFdFlag, Listener, Notification, RespFlag

from skillrack.paths import is_within
from skillrack.platforms import seccomp, signals
from skillrack.platforms.network_filter import NetworkFilter, parse_address

assert sys.platform == "linux"

_PENDING = 128
_REMEMBERED = 1024
_PATH_BYTES = 4096
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_UTIME_NOW, _UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2


class Broker:
    def __init__(self, gate: NetworkFilter, writable: tuple[str, ...]) -> None:
        self._gate = gate
        self._writable = writable
        self.worker = -1
        """The worker's process id, once it has one."""
        self._loop = asyncio.get_running_loop()
        self._listener: Listener | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._handed: dict[int, int] = {}
        """By inode, what another connect() on a socket gets."""
        self._ours, self.workers_end = socket.socketpair()
        self._loop.add_reader(self._ours, self._take_listener)

    def close(self) -> None:
        """From here on, whatever is left of the worker gets an error from these calls."""
        for task in self._tasks:
            task.cancel()
        for each in (self._listener, self._ours):
            if each and each.fileno() >= 0:
                self._loop.remove_reader(each.fileno())
                each.close()
        self._listener = None
        self.workers_end.close()

    def _take_listener(self) -> None:
        self._loop.remove_reader(self._ours)
        with self._ours:
            for descriptor in socket.recv_fds(self._ours, 16, 1, socket.MSG_CMSG_CLOEXEC)[1]:
                self._listener = Listener(descriptor)
                self._loop.add_reader(descriptor, self._take_request, self._listener)

    def _take_request(self, listener: Listener) -> None:
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        events = sum(event for _, event in waiting.poll(0))
        if events & select.POLLIN:  # Without one, recv() would block.
            with contextlib.suppress(OSError):  # The caller may have been killed since.
                self._start(self._answer(listener, listener.recv()))
        elif events:
            self._loop.remove_reader(listener.fileno())

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, listener: Listener, request: Notification) -> None:
        error, flags = 0, RespFlag.NONE
        try:
            if len(self._tasks) > _PENDING:
                raise OSError(errno.ENOBUFS, "too many at once")
            if (name := syscalls.syscall_name(request.nr)) == "connect":
                await self._connect(listener, request)
            elif name in seccomp.SIGNAL_CALLS:
                signals.check_target(_integer(request.args[0]), request.pid, self.worker)
                flags = RespFlag.CONTINUE
            else:
                self._change_file(listener, request, str(name))
        except OSError as failure:
            error = failure.errno or errno.EIO
        except (ValueError, OverflowError, struct.error):
            error = errno.EINVAL
        with contextlib.suppress(OSError):
            listener.respond(request.id, error=error, flags=flags)

    async def _connect(self, listener: Listener, request: Notification) -> None:
        descriptor = _integer(request.args[0])
        raw = _memory(request.pid, request.args[1], 24)
        family, port = int.from_bytes(raw[:2], sys.byteorder), int.from_bytes(raw[2:4])
        if family not in (socket.AF_INET, socket.AF_INET6):
            raise PermissionError(errno.EACCES, "not TCP")
        address = parse_address(str(ipaddress.ip_address(raw[4:8] if family == socket.AF_INET else raw[8:24])))
        assert address
        with open(f"/proc/{request.pid}/fdinfo/{descriptor}") as details:
            flags = int(dict(re.findall(r"(\w+):\s*(\w+)", details.read()))["flags"], 8)
        inode = os.stat(f"/proc/{request.pid}/fd/{descriptor}").st_ino

        def hand_over(connection: socket.socket) -> None:
            connection.setblocking(not flags & os.O_NONBLOCK)
            options = {"newfd": descriptor, "newfd_flags": flags & os.O_CLOEXEC}
            listener.addfd(request.id, connection.fileno(), flags=AddFdFlag.SETFD, **options)

        if self._gate.allows(address, port):
            if inode in self._handed:  # Some clients poll by calling connect() again.
                raise OSError(self._handed[inode], "asked again")
            with contextlib.ExitStack() as closing:
                connection = closing.enter_context(
                    socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
                )
                # Options set before connect() go with the old socket. These are the two that clients set.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                connection.setblocking(False)
                # Always before the hand-over: after it, the worker could make the call block.
                if not flags & os.O_NONBLOCK:
                    await self._loop.sock_connect(connection, (str(address), port))
                elif (error := connection.connect_ex((str(address), port))) not in (0, errno.EINPROGRESS):
                    raise OSError(error, "at once")
                hand_over(connection)
                if flags & os.O_NONBLOCK:
                    self._start(self._follow(connection, closing.pop_all()))
                    raise BlockingIOError(errno.EINPROGRESS, "under way")
        elif port == 53:
            from skillrack.platforms.resolver import answer_questions

            ours, theirs = socket.socketpair()
            self._start(answer_questions(ours, self._gate))
            with theirs:
                hand_over(theirs)
        else:
            self._gate.deny(address, port)
            raise PermissionError(errno.EACCES, "not granted")

    async def _follow(self, connection: socket.socket, closing: contextlib.ExitStack) -> None:
        inode = os.fstat(connection.fileno()).st_ino
        self._handed[inode] = errno.EALREADY
        if len(self._handed) > _REMEMBERED:
            del self._handed[next(iter(self._handed))]
        with closing:
            await anyio.wait_writable(connection)
            self._handed[inode] = errno.ECONNREFUSED
            with contextlib.suppress(OSError):
                connection.getpeername()  # Reading SO_ERROR would take the error from the worker.
                self._handed[inode] = errno.EISCONN

    def _change_file(self, listener: Listener, request: Notification, name: str) -> None:
        pid, given = request.pid, request.args
        folder, pointer, value, flags = {
            "chmod": (_AT_FDCWD, given[0], given[1], 0),
            "truncate": (_AT_FDCWD, given[0], given[1], 0),
            "fchmod": (_integer(given[0]), 0, given[1], 0),
            "fchmodat": (_integer(given[0]), given[1], given[2], 0),
            "utimensat": (_integer(given[0]), given[1], given[2], given[3]),
        }[name]
        path = os.fsdecode(_memory(pid, pointer, _PATH_BYTES).partition(b"\0")[0]) if pointer else ""
        start = f"/proc/{pid}/cwd" if folder == _AT_FDCWD else f"/proc/{pid}/fd/{folder}"
        path = os.path.join(start, re.sub("^/proc/self/", f"/proc/{pid}/", path)) if path else start
        # Opened first and judged after, so that the file cannot be swapped in between.
        descriptor = os.open(path, os.O_PATH | (os.O_NOFOLLOW if pointer and flags & _AT_SYMLINK_NOFOLLOW else 0))
        try:
            opened, status = f"/proc/self/fd/{descriptor}", os.fstat(descriptor)
            real = os.readlink(opened)
            if not listener.valid(request.id) or not any(is_within(real, allowed) for allowed in self._writable):
                raise PermissionError(errno.EACCES, "not granted")
            if name == "truncate":
                os.truncate(opened, value)
            elif name != "utimensat":
                os.chmod(opened, value & 0o777)  # Never setuid.
            elif not stat.S_ISLNK(status.st_mode):
                times = struct.unpack("4q", _memory(pid, value, 32)) if value else (0, _UTIME_NOW) * 2
                os.utime(opened, ns=(_time(times[:2], status.st_atime_ns), _time(times[2:], status.st_mtime_ns)))
        finally:
            os.close(descriptor)


def _integer(argument: int) -> int:
    return ctypes.c_int(argument).value


def _memory(pid: int, address: int, length: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), length, address)


def _time(given: tuple[int, ...], present: int) -> int:
    seconds, nanoseconds = given
    return {_UTIME_NOW: time.time_ns(), _UTIME_OMIT: present}.get(nanoseconds, seconds * 10**9 + nanoseconds)
