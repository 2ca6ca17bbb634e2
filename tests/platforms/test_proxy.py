"""The HTTP proxy by itself, between sockets on loopback. test_network.py has it in front of real workers."""

import contextlib
import socket

import anyio

from skillrack.limits import MIB
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.proxy import Proxy


def send_until_blocked(connection, most_bytes):
    connection.settimeout(1)
    sent = 0
    with contextlib.suppress(TimeoutError):
        while sent < most_bytes:
            sent += connection.send(bytes(MIB))
    return sent


async def test_an_upload_to_a_host_that_does_not_read_is_held_back_and_not_kept_in_the_server():
    with socket.create_server(("127.0.0.1", 0)) as host:
        address = f"127.0.0.1:{host.getsockname()[1]}"
        proxy = Proxy(NetworkFilter((address,), log=print))
        with socket.create_connection(("127.0.0.1", proxy.port)) as skill:
            skill.sendall(f"POST http://{address}/ HTTP/1.1\r\n\r\n".encode())
            async with anyio.create_task_group() as tasks:
                send_until_blocked(skill, 200 * MIB)  # So the proxy never has to wait for the upload.
                tasks.start_soon(proxy.serve)
                sent = await anyio.to_thread.run_sync(send_until_blocked, skill, 200 * MIB)
                forwarded, _ = await anyio.to_thread.run_sync(host.accept)
                with forwarded:
                    assert await anyio.to_thread.run_sync(forwarded.recv, 17) == b"POST / HTTP/1.1\r\n"
                tasks.cancel_scope.cancel()
    assert sent < 100 * MIB  # The kernel's buffers take some.
