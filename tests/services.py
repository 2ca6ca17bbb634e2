"""PostgreSQL, Redis and nginx on loopback, each a process of the test's own."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from harness import PROJECT, free_port, needs


def program(name):
    found = shutil.which(
        name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")])
    )
    needs(found, name)
    return found


class Service:
    def __init__(self, command, port, is_ready=lambda: True, **options):
        self.port, self._command, self._is_ready, self._options = port, list(map(str, command)), is_ready, options

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, **self._options)
        while True:
            assert self._process.poll() is None, self._command
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)) and self._is_ready():
                    return
            time.sleep(0.05)

    def stop(self):
        self._process.send_signal(signal.SIGINT)  # Each takes this as "now", without waiting for its clients.
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def postgres():
    port, server = free_port(), program("postgres")
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.getuid() == 0:  # It refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        setup = [program("initdb"), "-D", folder, "-U", "rack", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        command = [server, "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "rack", "-d", "postgres"]
        with Service(command, port, lambda: subprocess.run(ready).returncode == 0, **options) as service:
            service.url = f"postgresql://rack:dummy-password@127.0.0.1:{port}/postgres"
            yield service


def redis():
    port = free_port()
    service = Service([program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""], port)
    service.url = f"redis://127.0.0.1:{port}"
    return service


@contextmanager
def nginx(first, second):
    """The example's config, on other ports."""
    port, text = free_port(), (PROJECT / "examples/replicas/nginx.conf").read_text()
    for shown, used in ((8000, port), (8001, first), (8002, second)):
        text = text.replace(f":{shown};", f":{used};").replace(f":{shown} ", f":{used} ")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(text)
        with Service([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port):
            yield f"http://127.0.0.1:{port}/mcp"
