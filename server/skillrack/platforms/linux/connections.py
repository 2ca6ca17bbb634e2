"""Makes a worker's connect() for it: the server connects a socket of its own, and puts that in place of the worker's.

seccomp has paused the worker's call. A `Notification` describes that call, and the `Listener` is the server's line to
the kernel about it. The broker (`broker.py`) receives the calls, passes each connect() here, and sends the answer.
"""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import contextlib
import errno
import ipaddress
import os
import re
import socket
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import anyio
from seccompy.notify import AddFdFlag, Listener, Notification

assert sys.platform == "linux"

from skillrack.platforms.accepted import AcceptedStream
from skillrack.platforms.linux.arguments import as_int, read_memory
from skillrack.platforms.network_filter import Address, NetworkFilter, parse_address

StartTask = Callable[[Callable[[], Awaitable[None]]], None]
"""Runs an async function in the background, for no longer than the worker lives."""

_DNS_PORT = 53
_MAX_REMEMBERED = 1024
_MAX_INTERCEPTED = 128
# The kernel connects over loopback at once, so this only keeps a fault from stopping the server.
_LOOPBACK_SECONDS = 1
# Enough of a sockaddr_in6 to hold its address.
_SOCKADDR_BYTES = 24


@dataclass(frozen=True)
class _WorkersSocket:
    """The socket that a paused connect() was called on."""

    listener: Listener
    request_id: int
    descriptor: int
    flags: int
    inode: int

    @classmethod
    def read(cls, listener: Listener, request: Notification) -> "_WorkersSocket":
        descriptor = as_int(request.args[0])
        with open(f"/proc/{request.pid}/fdinfo/{descriptor}") as file:
            details = dict(re.findall(r"(\w+):\s*(\w+)", file.read()))
        flags = int(details["flags"], 8)
        inode = os.stat(f"/proc/{request.pid}/fd/{descriptor}").st_ino
        return cls(listener, request.id, descriptor, flags, inode)

    @property
    def is_blocking(self) -> bool:
        return not self.flags & os.O_NONBLOCK

    def replace_with(self, connection: socket.socket) -> None:
        """Hand one of the server's sockets to the worker, under the same descriptor and with the same flags."""
        connection.setblocking(self.is_blocking)
        self.listener.addfd(
            self.request_id,
            connection.fileno(),
            flags=AddFdFlag.SETFD,
            newfd=self.descriptor,
            newfd_flags=self.flags & os.O_CLOEXEC,
        )


class Connector:
    """Opens the TCP connections that one worker's network filter allows."""

    def __init__(self, network_filter: NetworkFilter, start_task: StartTask, start_lasting_task: StartTask) -> None:
        self._network_filter = network_filter
        self._start_task = start_task
        self._start_lasting_task = start_lasting_task
        self._intercepted_count = 0
        self._repeat_errors: dict[int, int] = {}
        """By a socket's inode, the errno that another connect() on it gets. Some clients poll in that way."""

    async def connect(self, listener: Listener, request: Notification) -> None:
        """Do what a paused connect() asks for. Raises the `OSError` that it should fail with."""
        address, port = _read_destination(request)
        workers_socket = _WorkersSocket.read(listener, request)
        if self._network_filter.allows(address, port):
            await self._connect_to_host(workers_socket, address, port)
        elif port == _DNS_PORT:
            self._connect_to_resolver(workers_socket)
        else:
            self._network_filter.deny(address, port)
            raise PermissionError(errno.EACCES, "not granted")

    async def _connect_to_host(self, workers_socket: _WorkersSocket, address: Address, port: int) -> None:
        if workers_socket.inode in self._repeat_errors:
            raise OSError(self._repeat_errors[workers_socket.inode], "asked again")
        hosts = self._network_filter.intercepted_hosts(address, port)
        if hosts:
            self._connect_to_interceptor(workers_socket, hosts, port)
            return
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        with contextlib.ExitStack() as closing:
            connection = closing.enter_context(socket.socket(family))
            # Always before the hand-over: after it, the worker could make this call block the server.
            _begin_connecting(connection, address, port)
            if workers_socket.is_blocking:
                await _finish_connecting(connection)
                workers_socket.replace_with(connection)
                return
            workers_socket.replace_with(connection)
            closing.pop_all()  # The task below closes it.
        self._start_task(partial(self._follow, connection))
        raise BlockingIOError(errno.EINPROGRESS, "under way")

    async def _follow(self, connection: socket.socket) -> None:
        """Keep track of how a non-blocking connection fares, then close the server's copy of it."""
        with connection:
            inode = os.fstat(connection.fileno()).st_ino
            self._set_repeat_error(inode, errno.EALREADY)
            await anyio.wait_writable(connection)
            try:
                connection.getpeername()  # Reading SO_ERROR would take the error from the worker.
            except OSError:
                self._repeat_errors[inode] = errno.ECONNREFUSED
            else:
                self._repeat_errors[inode] = errno.EISCONN

    def _set_repeat_error(self, inode: int, error: int) -> None:
        self._repeat_errors[inode] = error
        if len(self._repeat_errors) > _MAX_REMEMBERED:
            del self._repeat_errors[next(iter(self._repeat_errors))]

    def _connect_to_interceptor(self, workers_socket: _WorkersSocket, hosts: list[str], port: int) -> None:
        """Connect the worker to the server, which goes on to the host."""
        if self._intercepted_count >= _MAX_INTERCEPTED:
            raise OSError(errno.ENOBUFS, "too many at once")
        with contextlib.ExitStack() as closing:
            servers_end, workers_end = _tcp_pair()
            closing.enter_context(servers_end)
            with workers_end:
                workers_socket.replace_with(workers_end)
                self._set_repeat_error(os.fstat(workers_end.fileno()).st_ino, errno.EISCONN)
            closing.pop_all()  # The interceptor closes it.
        self._intercepted_count += 1
        self._start_lasting_task(partial(self._intercept, servers_end, hosts, port))

    async def _intercept(self, connection: socket.socket, hosts: list[str], port: int) -> None:
        assert self._network_filter.interceptor
        await self._network_filter.interceptor.serve(AcceptedStream(connection), hosts, port)
        self._intercepted_count -= 1

    def _connect_to_resolver(self, workers_socket: _WorkersSocket) -> None:
        """Whichever DNS server the worker meant to reach, it is connected to ours."""
        from skillrack.platforms.linux.resolver import answer_questions

        servers_end, workers_end = socket.socketpair()
        self._start_task(partial(answer_questions, servers_end, self._network_filter))
        with workers_end:
            workers_socket.replace_with(workers_end)


def _read_destination(request: Notification) -> tuple[Address, int]:
    """The address and port in the sockaddr that connect() was given."""
    sockaddr = read_memory(request.pid, request.args[1], _SOCKADDR_BYTES)
    family = int.from_bytes(sockaddr[:2], sys.byteorder)
    port = int.from_bytes(sockaddr[2:4], "big")
    if family == socket.AF_INET:
        packed = sockaddr[4:8]
    elif family == socket.AF_INET6:
        packed = sockaddr[8:24]
    else:
        raise PermissionError(errno.EACCES, "not TCP")
    address = parse_address(str(ipaddress.ip_address(packed)))
    assert address
    return address, port


def _tcp_pair() -> tuple[socket.socket, socket.socket]:
    """Two ends of a connection over loopback. A unix pair would not do, since clients set TCP's options on theirs."""
    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as closing:
        listener.settimeout(_LOOPBACK_SECONDS)
        connecting = closing.enter_context(socket.create_connection(listener.getsockname(), _LOOPBACK_SECONDS))
        accepted, peer = listener.accept()
        closing.enter_context(accepted)
        if peer != connecting.getsockname():
            raise OSError(errno.ECONNABORTED, "another process connected first")
        for end in (accepted, connecting):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        closing.pop_all()
    return accepted, connecting


def _begin_connecting(connection: socket.socket, address: Address, port: int) -> None:
    # Options that the worker set before connect() go with its old socket. These are the two that clients set.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    connection.setblocking(False)
    error = connection.connect_ex((str(address), port))
    if error not in (0, errno.EINPROGRESS):
        raise OSError(error, "failed at once")


async def _finish_connecting(connection: socket.socket) -> None:
    await anyio.wait_writable(connection)
    error = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
    if error:
        raise OSError(error, "failed")
