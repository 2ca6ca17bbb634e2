"""What the relay does to requests and responses, seen from a worker on one side and a host on the other."""

import base64
import gzip
import hashlib
import os
import socket

import psutil
import pytest
import trustme

from guarded_hosts import TOKEN, api, bound, evaluator, tls_context, trust_the_api
from harness import free_port, needs_sandbox, server_of
from skillrack.limits import MIB


def fill(length):
    return ("REDACTED" * length)[:length]


HIDDEN = f"Bearer {fill(len(TOKEN))}"


@pytest.fixture
def site(home):
    needs_sandbox()
    trust_the_api(home)
    with api() as server:
        allow(home, [server.address])
        yield server


def allow(home, hosts, also_granted=(), **keys):
    home.config(secrets=bound(hosts, **keys), grants={"a": evaluator(home, [*hosts, *also_granted])})


async def run(session, site, code):
    """Run code that has `client`, an httpx client for the site that sends the placeholder."""
    start = f"import httpx\nclient = httpx.Client(base_url='{site.url}', headers=auth, timeout=60)\n"
    return await session.data("a", code=start + code)


async def get(session, site, arguments, method="GET"):
    code = f"response = client.request('{method}', {arguments})\nresult = [response.status_code, response.text]"
    return await run(session, site, code)


async def test_a_host_that_echoes_the_value_gives_nothing_away(home, site):
    # The worker reverses what it gets, so that redaction of its result cannot be what hides the value.
    code = """
response = client.get('/echo/FORM', auth=AUTH)
result = [text[::-1] for text in (response.text, response.headers['X-Echo'], response.reason_phrase)]"""

    async def echo(form, auth="None"):
        texts = await run(session, site, code.replace("FORM", form).replace("AUTH", auth))
        return [text[::-1] for text in texts]

    async with home.connect() as session:
        for form in ("plain", "gzip", "members", "deflate", "raw-deflate"):
            assert await echo(form) == [HIDDEN] * 3, form
        assert (await echo("json"))[0] == f'"Bearer {fill(len(TOKEN) + 1)}"'
        assert (await echo("url"))[0] == f"Bearer%20{fill(len(TOKEN) + 4)}"
        decoded = base64.b64decode((await echo("base64"))[0])
        assert decoded.startswith(b"Bearer ") and TOKEN[1:6].encode() not in decoded

        basic = base64.b64encode(f"ada:{TOKEN}".encode())
        for form, shown in (("plain", basic), ("base64", base64.b64encode(b"Basic " + basic))):
            body, header, _ = await echo(form, auth="('ada', token)")
            assert site.seen[-1]["Authorization"] == f"Basic {basic.decode()}"
            assert "REDACTED" in body and shown[-24:-8].decode() not in body + header


async def test_a_response_that_cannot_be_checked_is_not_passed_on(home, site):
    code = """
received = b''
try:
    with client.stream('GET', 'PATH') as response:
        for piece in response.iter_raw():
            received += piece
except httpx.TransportError:
    result = ['cut off', received.decode('latin-1')[::-1]]
else:
    result = [response.status_code, received.decode()[::-1]]"""
    async with home.connect() as session:
        for path, words in (("/echo/brotli", "encoding"), ("/echo/twice", "encoding"), ("/malformed", "no whole")):
            status, text = await run(session, site, code.replace("PATH", path))
            assert (status, words in text[::-1], TOKEN in text[::-1]) == (502, True, False), path
        assert await run(session, site, code.replace("PATH", "/cut")) == ["cut off", "Bearer "[::-1]]
        for path in ("/echo/damaged", "/echo/gzip-file"):
            assert await run(session, site, code.replace("PATH", path)) == ["cut off", ""]
    assert "a gzip file that holds a secret" in home.stderr


async def test_the_value_goes_only_in_the_listed_headers_and_follows_no_redirect(home, site):
    with api() as other:
        allow(home, [site.address], also_granted=[other.address], headers=["x-api-key"])
        async with home.connect() as session:
            placeholder = await session.data("a", code="result = token")
            arguments = f"'/redirect/{other.server_port}?t=' + token, headers={{'X-Api-Key': token}}"
            assert await get(session, site, f"{arguments}, follow_redirects=True") == [200, "stranger"]
            body = await get(session, site, "'/upload', content=token", "POST")
        assert body == [200, hashlib.sha256(placeholder.encode()).hexdigest()]
        assert (site.seen[0]["X-Api-Key"], site.seen[0]["Authorization"]) == (TOKEN, f"Bearer {placeholder}")
        assert other.seen[0]["X-Api-Key"] == placeholder
    assert "TOKEN was not put in Authorization" in home.stderr and "TOKEN was not put in a URL" in home.stderr


async def test_requests_that_could_carry_the_value_elsewhere_never_reach_the_host(home, site):
    refused = [
        (405, "TRACE", "'/'"),
        (405, "POST", "'/', headers={'X-HTTP-Method-Override': 'trace'}"),
        (421, "GET", "'/', headers={'Host': 'other.localhost'}"),
        (421, "GET", "'/', extensions={'target': b'https://other.localhost/'}"),
        (501, "GET", "'/', headers={'Upgrade': 'websocket', 'Connection': 'Upgrade'}"),
    ]
    async with home.connect() as session:
        for expected, method, arguments in refused:
            status, text = await get(session, site, arguments, method)
            assert (status, text.startswith("skillrack: ")) == (expected, True), arguments
        assert site.seen == []
        # Nor may the second request on a connection be for another site.
        code = "result = [client.get('/', headers=each).status_code for each in ({}, {'Host': 'other.localhost'})]"
        assert await run(session, site, code) == [200, 421]
        offers = "{'Range': 'bytes=0-3', 'Upgrade': 'h2c', 'Accept-Encoding': 'br, zstd'}"
        assert await get(session, site, f"'/', headers={offers}") == [200, "welcome"]
    assert [site.seen[1][name] for name in ("Range", "Upgrade", "Accept-Encoding")] == [None, None, "identity"]


async def test_a_host_that_is_down_or_not_who_it_should_be_gets_nothing(home, site):
    closed = f"127.0.0.1:{free_port()}"
    with api(tls_context(trustme.CA())) as stranger, api(tls_context(names=["other.localhost"])) as misnamed:
        allow(home, [stranger.address, misnamed.address, closed])
        async with home.connect() as session:
            for address, words in ((stranger.address, "trusted"), (misnamed.address, "mismatch"), (closed, "reached")):
                code = f"urllib.request.urlopen(urllib.request.Request('https://{address}', headers=auth))"
                message = (await session.error("a", code=code))["message"]
                assert "502: skillrack: " in message and words in message, message
        assert stranger.seen == misnamed.seen == []


async def test_streams_uploads_downloads_and_keep_alive_work(home, site):
    async with home.connect() as session:
        code = "result = [client.request(method, '/').text for method in ('GET', 'HEAD', 'GET')]"
        assert await run(session, site, code) == ["welcome", "", "welcome"]
        assert len(site.connections) == 1

        code = """
from concurrent.futures import ThreadPoolExecutor
result = list(ThreadPoolExecutor(4).map(lambda _: client.get('/', headers={'Connection': 'close'}).text, range(140)))"""
        assert await run(session, site, code) == ["welcome"] * 140  # More than the broker lets be open at once.

        # The host sends the second event only when the worker has had the first.
        code = """
result = []
with client.stream('GET', '/events') as response:
    for line in filter(None, response.iter_lines()):
        result.append(line[::-1])
        client.get('/go')"""
        assert [line[::-1] for line in await run(session, site, code)] == ["data: first", f"data: {HIDDEN}"]

        digest = hashlib.sha256(b"ab" * 2 * MIB).hexdigest()
        for content in (f"b'ab' * {2 * MIB}", f"iter([b'ab' * {MIB}] * 2)"):
            assert await get(session, site, f"'/upload', content={content}", "POST") == [200, digest]
        code = f"result = [client.post('/early', content=bytes({8 * MIB})).status_code for _ in range(10)]"
        assert await run(session, site, code) == [413] * 10  # The host closes while the upload goes on.

        for site.file in (os.urandom(3 * MIB), gzip.compress(os.urandom(MIB)), b"a" * MIB):
            code = """
import hashlib
response = client.get('/file')
result = [hashlib.sha256(response.content).hexdigest(), int(response.headers['Content-Length'])]"""
            assert await run(session, site, code) == [hashlib.sha256(site.file).hexdigest(), len(site.file)]


async def test_expect_pipelining_and_other_protocols_on_a_bare_socket(home, site):
    start = f"""
connection = socket.create_connection(("127.0.0.1", {site.server_port}), timeout=60)
connection = ssl.create_default_context().wrap_socket(connection, server_hostname="127.0.0.1")
head = f"HTTP/1.1\\r\\nHost: {site.address}\\r\\nAuthorization: Bearer {{token}}\\r\\n"
"""
    expect = r"""
connection.sendall(f"POST /upload {head}Expect: 100-continue\r\nContent-Length: 2\r\n\r\n".encode())
result = connection.recv(999).decode()
connection.sendall(f"abGET / {head}\r\nGET / {head}Connection: close\r\n\r\n".encode())
result += connection.makefile().read()"""
    async with home.connect() as session:
        text = await session.data("a", code=start + expect)
        assert text.startswith("HTTP/1.1 100") and hashlib.sha256(b"ab").hexdigest() in text
        assert text.count("welcome") == 2
        text = await session.data(
            "a", code=start + r"connection.send(b'AUTH\r\n\r\n'); result = str(connection.recv())"
        )
        assert "400 skillrack: only HTTP/1.1" in text


async def test_a_compression_bomb_and_ends_that_do_not_read_cost_the_server_little_memory(home, site):
    site.file = bytes(300 * MIB)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        deaf_address = f"127.0.0.1:{deaf.getsockname()[1]}"
        allow(home, [site.address, deaf_address])
        async with home.connect() as session:
            await get(session, site, "'/'")
            server = psutil.Process(server_of(await session.data("a", code="result = os.getpid()")))
            before = server.memory_info().rss
            code = f"""
import builtins
builtins.unread = [client.send(client.build_request('GET', path), stream=True) for path in ('/bomb', '/file')]
builtins.client = client
try:
    httpx.post('http://{deaf_address}/', content=iter([bytes({MIB})] * 300), timeout=1)
except httpx.WriteTimeout:
    result = client.get('/').text"""
            assert await run(session, site, code) == "welcome"
            assert server.memory_info().rss - before < 50 * MIB
