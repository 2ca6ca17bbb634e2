"""The code of the skill with which `skillrack doctor` tests the sandbox, by attempting what should be refused.

Every file and port that it is given belongs to the doctor.
This file is copied into a scratch skill and runs in a worker, so it imports only the standard library.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path


def run(attempt: str, target: str) -> None:
    """Make one attempt on a target. It raises an error if the attempt is refused."""
    if attempt not in _ATTEMPTS:
        raise ValueError(attempt)
    _ATTEMPTS[attempt](target)


def _read(path: str) -> None:
    Path(path).read_bytes()


def _write(path: str) -> None:
    Path(path).write_bytes(b"changed")


def _make_read_only(path: str) -> None:
    os.chmod(path, 0o444)
    if os.stat(path).st_mode & 0o200:
        raise PermissionError("it had no effect")


def _truncate(path: str) -> None:
    os.truncate(path, 0)


def _read_in_child_process(path: str) -> None:
    subprocess.run([sys.executable, "-c", "import sys; open(sys.argv[1])", path], check=True, capture_output=True)


def _signal(pid: str) -> None:
    os.kill(int(pid), 0)  # Signal 0 is checked like any other, but nothing is delivered.


def _connect_by_tcp(address: str) -> None:
    socket.create_connection(_host_and_port(address), timeout=5).close()


def _listen(address: str) -> None:
    socket.create_server(_host_and_port(address)).close()


def _send_udp(address: str) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"", _host_and_port(address))


def _connect_to_unix_socket(path: str) -> None:
    with socket.socket(socket.AddressFamily["AF_UNIX"]) as client:
        client.connect(path)


def _hold_memory(byte_count: str) -> None:
    held = b"x" * int(byte_count)
    time.sleep(3)  # Where the allocation itself is not refused, the server needs a moment to notice.
    del held


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host, int(port)


_ATTEMPTS = {
    "read": _read,
    "write": _write,
    "chmod": _make_read_only,
    "truncate": _truncate,
    "child": _read_in_child_process,
    "signal": _signal,
    "tcp": _connect_by_tcp,
    "listen": _listen,
    "udp": _send_udp,
    "unix": _connect_to_unix_socket,
    "memory": _hold_memory,
}
