"""The handler of the skill that tries the guards. Every file and port that it is given belongs to the doctor."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path


def run(attempt: str, target: str) -> None:
    host, _, port = target.rpartition(":")
    if attempt == "read":
        Path(target).read_bytes()
    elif attempt == "write":
        Path(target).write_bytes(b"changed")
    elif attempt == "chmod":
        os.chmod(target, 0o444)
        if os.stat(target).st_mode & 0o200:
            raise PermissionError("it had no effect")
    elif attempt == "truncate":
        os.truncate(target, 0)
    elif attempt == "child":
        subprocess.run([sys.executable, "-c", "import sys; open(sys.argv[1])", target], check=True, capture_output=True)
    elif attempt == "signal":
        os.kill(int(target), 0)
    elif attempt == "tcp":
        socket.create_connection((host, int(port)), timeout=5).close()
    elif attempt == "listen":
        socket.create_server((host, int(port))).close()
    elif attempt == "udp":
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(b"", (host, int(port)))
    elif attempt == "unix" and sys.platform != "win32":
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(target)
    elif attempt == "memory":
        held = b"x" * int(target)
        time.sleep(3)  # Where the allocation itself is not refused, the server's watch needs a moment.
        del held
    else:
        raise ValueError(attempt)
