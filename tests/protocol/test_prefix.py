"""Behind a proxy that serves the rack below a path, every address that a client is told leads back to it."""

import json
import re
import time
from contextlib import contextmanager

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from raw import HELD, next_event

from harness import free_port, posix_only
from servers import web
from services import Service, program
from skillrack.protocol.routes import PublicPath
from tokens import signed_in

# Left at its defaults, nginx speaks HTTP/1.0 to the server, and buffers what comes back.
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    SERVERS
}
"""
LOCATIONS = {
    "stripped": "location /team/ { proxy_pass RACK/; }",
    "kept": "location /team/ { proxy_pass RACK; proxy_set_header Host $host; }",
    "doubled slash": "location /team { proxy_pass RACK/; }",
}
METADATA = "location /.well-known/oauth-protected-resource { proxy_pass RACK; }"


@contextmanager
def proxies(folder, rack, ports):
    servers = ""
    for way, port in ports.items():
        servers += f"server {{ listen 127.0.0.1:{port}; {LOCATIONS[way]} {METADATA} }}\n"
    (folder / "nginx.conf").write_text(NGINX.replace("SERVERS", servers).replace("RACK", rack))
    with Service([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port):
        yield


@posix_only
async def test_both_transports_and_the_login_work_through_nginx(home):
    home.skill("held", HELD, permissions={"read": ["${workspace}"]})
    ports = {way: free_port() for way in LOCATIONS}
    public = f"http://127.0.0.1:{ports['stripped']}/team/mcp"
    key, issuer = ec.generate_private_key(ec.SECP256R1()), "https://login.example"
    with web() as provider:
        provider.pages["/keys"] = json.dumps(
            {"keys": [json.loads(jwt.algorithms.ECAlgorithm.to_jwk(key.public_key()))]}
        ).encode()
        oauth = {"issuer": issuer, "jwks_url": f"http://{provider.address}/keys"}
        # The metadata spells the URL in its normal form, and a token is issued for that.
        auth = {"url": public.replace("http", "HTTP"), "oauth": oauth}
        home.config(auth=auth, grants={"held": {"read": ["${workspace}"]}})
        async with home.http() as (_, direct):
            with proxies(home.user, direct.removesuffix("/mcp"), ports):
                challenge = httpx2.post(public).headers["www-authenticate"]
                announced = re.search('resource_metadata="(.*?)"', challenge)[1]
                below_prefix = public.replace("/mcp", "/.well-known/oauth-protected-resource")
                assert [httpx2.get(url).json()["resource"] for url in (announced, below_prefix)] == [public] * 2
                token = jwt.encode({"iss": issuer, "aud": public, "sub": "ada", "exp": time.time() + 600}, key, "ES256")

                clients = [(direct.replace("/mcp", "/sse"), "legacy")]
                for port in ports.values():
                    base = f"http://127.0.0.1:{port}/team"
                    assert httpx2.get(f"{base}/healthz").text == "ok\n"
                    clients += [(f"{base}/sse", "legacy"), (f"{base}/mcp/", "legacy"), (f"{base}/mcp", "auto")]
                for url, mode in clients:
                    async with signed_in(url, token, mode) as session:
                        call = await session.begin("held")  # Its progress has come through, while it still runs.
                        assert not call.done(), url
                        (home.work / "open").touch()
                        assert (await call)["data"] == "done"
                        (home.work / "open").unlink()


async def test_a_proxy_can_name_the_prefix_itself(home):
    async with home.http("sse") as (_, url), httpx2.AsyncClient() as client:
        for prefix, announced in (("/team/", "/team/messages/"), ("https://other.example", "/messages/")):
            async with client.stream("GET", url, headers={"X-Forwarded-Prefix": prefix}) as events:
                assert (await next_event(events.aiter_lines())).partition("?")[0] == announced
        elsewhere = await client.get(url.replace("/sse", "/mcp/metrics"), headers={"X-Forwarded-Prefix": "/mcp"})
        assert elsewhere.status_code == 404


@pytest.mark.parametrize(
    ("url_path", "prefix", "routes"),
    [
        ("/team", "/team", {"/team": "/mcp", "/": "/mcp", "/team/sse/": "/sse", "/teams/sse": "/teams/sse"}),
        ("/a/b/sse/", "/a/b", {"/a/b/messages": "/messages/", "/a/b": "/", "/a/mcp": "/a/mcp"}),
        ("/mcp/mcp", "/mcp", {"/mcp/": "/mcp", "/mcp/mcp": "/mcp", "/mcp/sse": "/sse"}),
        ("/%E5%9B%A2%E9%98%9F/mcp", "/团队", {"/团队//mcp": "/mcp"}),
        ("", "", {"/": "/mcp", "/mcp/": "/mcp"}),
    ],
)
def test_the_prefix_is_what_comes_before_the_route_in_the_url(url_path, prefix, routes):
    public_path = PublicPath(f"https://rack.example{url_path}")
    assert public_path.prefix_for({"headers": []}) == prefix
    assert {path: public_path.route_of(path) for path in routes} == routes
