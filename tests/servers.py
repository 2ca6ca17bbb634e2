"""Loopback servers for skills and verifiers to talk to."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_POST(self):
        self.server.posted.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()

    def do_HEAD(self):
        self.server.requests.append(self.path)
        body = self.server.pages.get(self.path)
        body = body() if callable(body) else body
        if self.path.startswith("/redirect/"):
            self.send_response(302)
            self.send_header("Location", unquote(self.path.removeprefix("/redirect/")))
        else:
            self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def log_message(self, *_):
        pass


@contextmanager
def web(host="127.0.0.1", port=0, tls=None):
    """Serves `.pages`, notes `.requests` and what was `.posted`, and redirects /redirect/URL."""
    with http_server(_Handler, host, port, tls) as server:
        server.pages, server.requests, server.posted = {"/": b"hello"}, [], []
        yield server


@contextmanager
def http_server(handler, host="127.0.0.1", port=0, tls=None):
    """Serves requests with a handler class, at `.address`."""
    with ThreadingHTTPServer((host, port), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.address = f"{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
