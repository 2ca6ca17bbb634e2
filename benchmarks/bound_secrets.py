"""What a host-bound secret costs: a first call, a request and a download, beside the same with a plain secret.

The host is an HTTPS server on loopback, in this process. It needs trustme.

python benchmarks/bound_secrets.py
"""

import compileall
import json
import os
import ssl
import statistics
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trustme

import skillrack
from rig import ENVIRONMENT, Ask, connected, write_files, write_rack

ROUNDS, FIRST_CALLS = 15, 7
DOWNLOAD = os.urandom(50_000_000)
TOKEN = "tok_" + os.urandom(20).hex()
MANIFEST = """\
description: Time requests.
parameters:
  type: object
  properties: {{path: {{type: string}}, count: {{type: integer}}, reconnect: {{type: boolean}}}}
permissions: {{secrets: [{secret}], network: ["{address}"]}}
"""
HANDLER = """\
import http.client, ssl, statistics, time
context = ssl.create_default_context()
def run(path, count, reconnect, ctx):
    connection, times = http.client.HTTPSConnection("{address}", context=context), []
    for _ in range(count):
        began = time.perf_counter()
        connection.request("GET", path, headers={{"Authorization": ctx.secret("{secret}")}})
        response = connection.getresponse()
        while response.read(1 << 16):
            assert response.status == 200
        times.append(time.perf_counter() - began)
        if reconnect:
            connection.close()
    return statistics.median(times)
"""
SECRETS = ("PLAIN", "BOUND")


class Host(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = DOWNLOAD if self.path == "/download" else b"{}"
        self.send_response(200 if self.headers["Authorization"] == TOKEN else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def start_host(scratch: Path) -> str:
    """Returns its address. The servers that are started after this trust it, beside the public authorities."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(str(scratch / "ca.pem"))
    ENVIRONMENT["NODE_EXTRA_CA_CERTS"] = str(scratch / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}"


def write_skills(folder: Path, address: str) -> list[str]:
    """Skills PLAIN_0, BOUND_0 and so on. Returns the command that serves them."""
    command = write_rack(folder, count=0)
    config = f"""\
state = "state"
secrets = {{PLAIN = "file:token", BOUND = {{source = "file:token", hosts = ["{address}"]}}}}
grants."*" = {{secrets = ["PLAIN", "BOUND"], network = ["{address}"]}}
"""
    write_files(folder, {"skillrack.toml": config, "token": TOKEN})
    for secret in SECRETS:
        files = {"skill.yaml": MANIFEST, "handler.py": HANDLER}
        filled = {name: text.format(secret=secret, address=address) for name, text in files.items()}
        for number in range(FIRST_CALLS):
            write_files(folder / "skills" / f"{secret}_{number}", filled)
    return command


def request_seconds(ask: Ask, skill: str, path: str, count: int, *, reconnect: bool = False) -> float:
    """The median of some requests, as the worker timed them."""
    arguments = {"path": path, "count": count, "reconnect": reconnect}
    result = ask("tools/call", {"name": skill, "arguments": arguments})
    assert not result.get("isError"), json.dumps(result)
    return float(result["structuredContent"]["data"])


def main(scratch: Path) -> None:
    compileall.compile_dir(Path(skillrack.__file__).parent, quiet=1)
    samples: dict[str, dict[str, list[float]]] = {}

    def note(figure: str, secret: str, value: float) -> None:
        samples.setdefault(figure, {}).setdefault(secret, []).append(value)

    with connected(write_skills(scratch / "rack", start_host(scratch))) as ask:
        for number in range(FIRST_CALLS):
            for secret in SECRETS:
                began = time.perf_counter()
                request_seconds(ask, f"{secret}_{number}", "/", count=1)
                note("first call with one request, ms", secret, (time.perf_counter() - began) * 1000)
        for _ in range(ROUNDS):  # In short turns, so that a busy moment on the machine falls on both.
            for secret in SECRETS:
                skill = f"{secret}_0"
                note("request on an open connection, ms", secret, request_seconds(ask, skill, "/", 100) * 1000)
                seconds = request_seconds(ask, skill, "/", 20, reconnect=True)
                note("request on a new connection, ms", secret, seconds * 1000)
                note("download, MB/s", secret, len(DOWNLOAD) / 1e6 / request_seconds(ask, skill, "/download", 1))

    print(f"{'median':36}{'plain':>10}{'bound':>10}")
    for figure, by_secret in samples.items():
        plain, bound = (statistics.median(by_secret[secret]) for secret in SECRETS)
        print(f"{figure:36}{plain:10.2f}{bound:10.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
