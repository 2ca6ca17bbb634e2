import shutil
import socket
import ssl
import subprocess
import sys
from urllib.parse import quote

import pytest
import trustme

from agent_skills import guide, skill_md
from harness import free_port, needs, needs_sandbox, params
from servers import web
from skillrack.platforms.network_filter import NetworkFilter

FETCH = """
    import asyncio, socket, subprocess, urllib.parse, urllib.request
    import httpx, requests
    async def with_async_client(url):
        async with httpx.AsyncClient(follow_redirects=True) as client:
            return (await client.get(url)).raise_for_status().text
    def with_requests(url):
        response = requests.get(url, timeout=9)
        response.raise_for_status()
        return response.text
    def with_socket(url):
        parts = urllib.parse.urlsplit(url)
        with socket.create_connection((parts.hostname, parts.port)) as connection:
            connection.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            return connection.makefile().read().split()[-1]
    CLIENTS = {
        "urllib": lambda url: urllib.request.urlopen(url).read().decode(),
        "requests": with_requests,
        "httpx": lambda url: httpx.get(url, follow_redirects=True).raise_for_status().text,
        "async": lambda url: asyncio.run(with_async_client(url)),
        "curl": lambda url: subprocess.check_output(["curl", "-fsSL", url], text=True),
        "no proxy": lambda url: httpx.get(url, trust_env=False).text,
        "socket": with_socket,
    }
    def run(client, url): return CLIENTS[client](url)
"""
# Only one seccomp listener can serve a process, and some containers and WSL have taken it.
LISTENER_TAKEN = """
import os, sys, seccompy
listener = seccompy.Filter(seccompy.Action.ALLOW, flags=seccompy.FilterFlag.NEW_LISTENER).load()
os.set_inheritable(listener.fileno(), True)
os.execv(sys.executable, [sys.executable, "-m", "skillrack", *sys.argv[1:]])
"""


@pytest.fixture(autouse=True)
def _on_linux():
    needs_sandbox()


def fetchers(home, **networks):
    for name, network in networks.items():
        home.skill(name, FETCH, parameters=params(client="string", url="string"), permissions={"network": network})
    home.config(grants={name: {"network": network} for name, network in networks.items()})


@pytest.mark.parametrize("way", ["broker", "proxy"])
async def test_ordinary_clients_reach_what_is_granted_and_nothing_else(home, way):
    needs(shutil.which("curl"), "curl")
    if way == "proxy":
        home.command = [sys.executable, "-c", LISTENER_TAKEN]
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("api.shop.localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(bundle := home.user / "ca.pem")
    home.env |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), str(bundle))
    with web() as plain, web(tls=tls) as secure, web() as theirs, web("127.0.0.2", plain.server_port) as twin:
        fetchers(home, a=[plain.address, f"*.shop.localhost:{secure.server_port}"], b=[theirs.address])
        allowed = [f"http://{plain.address}/", f"https://api.shop.localhost:{secure.server_port}/"]
        refused = [
            theirs.address,
            twin.address,
            f"other.localhost:{plain.server_port}",
            f"shop.localhost:{secure.server_port}",
        ]
        async with home.connect() as session:
            assert await session.data("b", client="urllib", url=f"http://{theirs.address}/") == "hello"
            for client in ("urllib", "requests", "httpx", "async", "curl"):
                assert [await session.data("a", client=client, url=url) for url in allowed] == ["hello"] * 2
                for address in refused if client != "curl" else refused[:2]:  # curl resolves *.localhost itself.
                    for url in (f"http://{address}/", f"{allowed[0]}redirect/{quote(f'http://{address}/')}"):
                        error = await session.error("a", client=client, url=url)
                        assert error["code"] == "permission_denied", (client, url, error)
                        assert f"connect to {address}. " in error["message"], (client, url, error)
            for client in ("no proxy", "socket"):
                for address in refused[:2]:
                    assert (await session.error("a", client=client, url=f"http://{address}/"))[
                        "code"
                    ] == "permission_denied"
                assert (await session.call("a", client=client, url=allowed[0])).get("data") == (
                    "hello" if way == "broker" else None
                )
        assert (theirs.requests, twin.requests) == (["/"], [])
    assert ("gets an HTTP proxy" in home.stderr) == (way == "proxy")


async def test_node_finds_the_proxy(home):
    has_switch = shutil.which("node") and "--use-env-proxy" in subprocess.check_output(["node", "--help"], text=True)
    needs(has_switch, "Node.js 22.21")
    home.command = [sys.executable, "-c", LISTENER_TAKEN]
    guide(home, "a", skill_md("a"), {"get.mjs": "console.log(await (await fetch(process.argv[2])).text())"})
    with web() as site:
        home.config(grants={"a": {"shell": True, "network": [site.address]}})
        async with home.connect() as session:
            data = await session.data("a", script="get.mjs", args=[f"http://{site.address}/"])
    assert (data["stdout"], "gets an HTTP proxy" in home.stderr) == ("hello\n", True), data


async def test_a_granted_address_fails_like_any_other_when_nobody_listens(home):
    fetchers(home, a=[f"localhost:{(port := free_port())}"])
    async with home.connect() as session:
        for client in ("socket", "requests"):
            error = await session.error("a", client=client, url=f"http://localhost:{port}/")
            assert (error["code"], "refused" in error["message"]) == ("skill_error", True)
        with web(port=port):
            assert await session.data("a", client="socket", url=f"http://localhost:{port}/") == "hello"


async def test_a_connected_socket_cannot_be_turned_to_another_address(home):
    code = """
        import ctypes, socket
        def run(first, second):
            connection = socket.create_connection(("127.0.0.1", first))
            ctypes.CDLL(None).connect(connection.fileno(), bytes(16), 16)  # AF_UNSPEC disconnects.
            connection.connect(("127.0.0.1", second))
    """
    with web() as granted, socket.create_server(("127.0.0.1", 0)) as other:
        asks = {"network": [granted.address]}
        home.skill("a", code, parameters=params(first="integer", second="integer"), permissions=asks)
        ports = {"first": granted.server_port, "second": other.getsockname()[1]}
        async with home.connect() as session:
            home.config(grants={"a": asks})
            assert (await session.error("a", **ports))["code"] == "permission_denied"
            home.config(grants={"a": asks}, sandbox="off")
            assert await session.data("a", **ports) is None


async def test_a_granted_name_cannot_point_at_this_machine():
    # The C library reads this name as 127.0.0.1, so nothing is sent to DNS.
    network_filter = NetworkFilter(("127.1:80",), print)
    assert socket.gethostbyname("127.1") == "127.0.0.1"
    assert await network_filter.look_up("127.1") == []


async def test_a_client_that_polls_connect_sees_it_finish_and_ipv6_is_found(home):
    code = """
        import errno, socket, time, urllib3.util.connection
        def run(port):
            connection = socket.socket()
            connection.setblocking(False)
            while (state := connection.connect_ex(("127.0.0.1", port))) in (errno.EINPROGRESS, errno.EALREADY):
                time.sleep(0.01)
            return [errno.errorcode[state], urllib3.util.connection.HAS_IPV6]
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        asks = {"network": [f"127.0.0.1:{listener.getsockname()[1]}"]}
        home.skill("a", code, parameters=params(port="integer"), permissions=asks)
        home.config(grants={"a": asks})
        async with home.connect() as session:
            assert await session.data("a", port=listener.getsockname()[1]) == ["EISCONN", True]


SHARED = """
    import socket, subprocess, threading, urllib.request
    from skillrack import SkillError
    refused = threading.Event()
    def run(job, url, ctx):
        if job == "bystander":
            ctx.progress(0)
            refused.wait()
            raise SkillError("There is no such order.")
        try:
            urllib.request.urlopen(url) if job != "curl" else subprocess.run(["curl", "-fsS", url], check=True)
        except OSError:
            if job == "cope":
                return refused.set()
            raise
"""


@pytest.mark.parametrize("way", ["broker", "proxy"])
async def test_a_refused_connection_is_blamed_on_no_other_call_in_the_worker(home, way):
    needs(shutil.which("curl"), "curl")
    if way == "proxy":
        home.command = [sys.executable, "-c", LISTENER_TAKEN]
    with web() as granted, web() as other:
        asks = {"network": [granted.address]}
        home.skill("a", SHARED, parameters=params(job="string", url="string"), permissions=asks)
        home.config(grants={"a": asks})
        url = f"http://{other.address}/"
        async with home.connect() as session:
            bystander = await session.begin("a", job="bystander", url=url)
            for job in ("fail", "curl"):
                error = await session.error("a", job=job, url=url)
                assert (error["code"], f"connect to {other.address}" in error["message"]) == ("permission_denied", True)
            assert await session.data("a", job="cope", url=url) is None
            assert (await bystander)["error"] == {"code": "skill_error", "message": "There is no such order."}
