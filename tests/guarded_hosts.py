"""A web API on loopback that notes the credentials it is sent, and skills with a secret that is bound to it."""

import base64
import gzip
import hashlib
import json
import ssl
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote

import trustme

from harness import params
from servers import http_server

TOKEN = "tok_Zx81/qLm+04fWvB7uYt2Ea9"
AUTHORITY = trustme.CA()
NAMES = ("127.0.0.1", "localhost", "*.shop.localhost", "other.localhost")
EVALUATE = """
    import base64, http.client, os, socket, ssl, urllib.request
    def run(code, ctx):
        token = ctx.secret("TOKEN")
        names = {**globals(), "token": token, "auth": {"Authorization": f"Bearer {token}"}}
        exec(code, names)
        return names.get("result")
"""


def raw_deflate(data):
    return zlib.compress(data, wbits=-zlib.MAX_WBITS)


ECHOES = {
    "plain": (lambda text: text, None),
    "json": (lambda text: json.dumps(text.decode()).replace("/", "\\/").encode(), None),
    "url": (lambda text: quote(text, safe="").encode(), None),
    "base64": (base64.b64encode, None),
    "gzip": (gzip.compress, "gzip"),
    "members": (lambda text: gzip.compress(text[:15]) + gzip.compress(text[15:]), "gzip"),
    "deflate": (zlib.compress, "deflate"),
    "raw-deflate": (raw_deflate, "deflate"),
    "brotli": (lambda text: text, "br"),
    "twice": (lambda text: gzip.compress(gzip.compress(text)), "gzip, gzip"),
    "damaged": (lambda text: text, "gzip"),
    "gzip-file": (gzip.compress, None),
}
"""By the end of its path, how a page shows the Authorization header, and its Content-Encoding."""


class _Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.seen.append(self.headers)
        self.server.connections.add(self.client_address)
        _, page, *rest = self.path.partition("?")[0].split("/")
        self.credential = self.headers.get("Authorization", "").encode()
        getattr(self, f"page_{page}")(*rest)

    do_POST = do_HEAD = do_TRACE = do_GET

    def page_(self):
        self.reply(b"welcome" if self.credential == f"Bearer {self.server.token}".encode() else b"stranger")

    def page_echo(self, form):
        show, encoding = ECHOES[form]
        headers = {"X-Echo": self.credential.decode()} | ({"Content-Encoding": encoding} if encoding else {})
        self.reply(show(self.credential), headers, reason=self.credential.decode())

    def page_malformed(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n" + self.credential + b"\r\n\r\n")

    def page_redirect(self, port):
        self.reply(b"", {"Location": f"https://127.0.0.1:{port}/"}, status=307)

    def page_upload(self):
        digest = hashlib.sha256()
        if "Content-Length" in self.headers:
            digest.update(self.rfile.read(int(self.headers["Content-Length"])))
        else:
            while size := int(self.rfile.readline(), 16):
                digest.update(self.rfile.read(size + 2)[:-2])
            self.rfile.readline()
        self.reply(digest.hexdigest().encode())

    def page_early(self):
        self.reply(b"too large", {"Connection": "close"}, status=413)

    def page_file(self):
        self.reply(self.server.file)

    def page_bomb(self):
        self.reply(gzip.compress(bytes(2**20)) * 300, {"Content-Encoding": "gzip"})

    def page_events(self):
        """Sends one event, and the next, a byte at a time, only once /go has been fetched."""
        self.begin_chunks()
        self.chunk(b"data: first\n\n")
        assert self.server.go.wait(60)
        for byte in b"data: " + self.credential + b"\n\n":
            self.chunk(bytes([byte]))
        self.chunk(b"")

    def page_go(self):
        self.server.go.set()
        self.reply(b"")

    def page_cut(self):
        self.begin_chunks()
        self.chunk(self.credential[:-1])
        self.close_connection = True

    def begin_chunks(self):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def reply(self, body, headers=(), status=200, reason=None):
        self.send_response(status, reason)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def tls_context(authority=AUTHORITY, names=NAMES):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    return context


@contextmanager
def api(tls=None, *, plain=False):
    """Serves at `.url`. `.seen` has the headers of each request."""
    with http_server(_Api, tls=None if plain else tls or tls_context()) as server:
        server.url = f"{'http' if plain else 'https'}://{server.address}"
        server.seen, server.connections, server.go, server.token = [], set(), threading.Event(), TOKEN
        yield server


def trust_the_api(home):
    AUTHORITY.cert_pem.write_to_path(home.user / "ca.pem")
    home.env["SSL_CERT_FILE"] = str(home.user / "ca.pem")
    home.write("token", TOKEN)


def bound(hosts, **keys):
    """The config's `secrets`."""
    return {"TOKEN": {"source": "file:token", "hosts": hosts, **keys}}


def evaluator(home, network, name="a"):
    """Write a skill that runs the code it is sent, with `token` and `auth` at hand. Returns its grant."""
    asks = {"secrets": ["TOKEN"], "network": network}
    home.skill(name, EVALUATE, parameters=params(code="string"), permissions=asks)
    return asks
