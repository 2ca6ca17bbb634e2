import json
import time

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from mcp.shared.exceptions import MCPError

from servers import web
from tokens import ADMIN, READER, signed_in

TOKENS = {
    "admin": {"source": "env:ADMIN"},
    "reader": {"source": "file:reader", "skills": ["order_*"], "tags": ["Read-Only"]},
}
ROUTES = [("POST", "/mcp"), ("GET", "/mcp"), ("DELETE", "/mcp"), ("GET", "/sse"), ("POST", "/messages/"), ("GET", "/x")]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture
def guarded(home):
    home.env["ADMIN"] = ADMIN
    home.write("reader", READER + "\r\n")
    home.config(auth={"tokens": TOKENS})
    return home


def send(url, token=None, method="POST", path="/mcp", **headers):
    """The response to an `initialize`, with its body unread."""
    headers |= {
        "Accept": "application/json, text/event-stream",
        **({"Authorization": f"Bearer {token}"} if token else {}),
    }
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    with httpx2.stream(method, url.rpartition("/")[0] + path, headers=headers, json=body) as response:
        return response


@pytest.mark.parametrize("transport", ["http", "sse"])
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_principal_sees_and_reaches_only_its_skills(guarded, transport, mode):
    home = guarded
    home.skill("orders/order_status", "def run(ctx): return ctx.call('payroll')", permissions={"calls": ["payroll"]})
    home.skill("clock", tags=["read_only"])
    home.skill("hr/payroll", description="Salaries.")
    home.write(home.skills / "hr/bonus/skill.yaml", "[")
    async with home.http(transport) as (_, url):
        async with signed_in(url, READER, mode) as reader:
            assert await reader.names() == ["clock", "order_status"]
            assert await reader.data("clock") == "ok"
            assert (await reader.data("find_skills", query="payroll"))["skills"] == []
            overview = await reader.data("find_skills")
            assert (overview["categories"], overview["problems"], overview["total"]) == ({"orders": 1}, [], 2)
            with pytest.raises(MCPError):
                await reader.call("payroll")
            for name in ("payroll", "payrol", "bonus"):
                message = f'There is no skill "{name}". Search with find_skills.'
                assert await reader.error("run_skill", name=name) == {"code": "unknown_skill", "message": message}
            assert (await reader.error("order_status"))["code"] == "permission_denied"
        async with signed_in(url, ADMIN, mode) as admin:
            assert await admin.data("order_status") == "ok"
    principals = [record["principal"] for record in home.cli_json("log")]
    assert principals == ["reader"] * 9 + ["admin"] * 2


async def test_every_route_needs_a_token_and_changes_apply_at_once(guarded):
    home = guarded
    async with home.http() as (_, url):
        for method, path in ROUTES:
            for token in (None, "dummy-unknown-token-0003", ADMIN[:-1]):
                assert send(url, token, method, path).status_code == 401, (method, path)
            assert send(url, ADMIN, method, path).status_code != 401
        session = send(url, ADMIN).headers["mcp-session-id"]
        assert send(url, READER, "DELETE", **{"mcp-session-id": session}).status_code == 404
        for value in ("dummy-rotated-token-0004", "short", ADMIN):
            home.write("reader", value)
            assert send(url, READER).status_code == 401
            assert send(url, value).status_code == (200 if "rotated" in value else 401)
        home.config_file.unlink()
        assert [send(url, token).status_code for token in (None, ADMIN)] == [401, 401]
    assert "dummy" not in home.stderr


async def test_auth_added_to_a_running_server_applies(guarded):
    guarded.config()
    async with guarded.http() as (_, url):
        assert send(url).status_code == 200
        guarded.config(auth={"tokens": TOKENS})
        assert [send(url).status_code, send(url, ADMIN).status_code] == [401, 200]


async def test_another_address_keeps_the_host_and_origin_checks(guarded):
    guarded.config(auth={"tokens": TOKENS, "url": "https://rack.example/mcp"})
    async with guarded.http("http", "--host", "0.0.0.0") as (_, listening):
        url = listening.replace("0.0.0.0", "127.0.0.1")
        assert send(url).status_code == 401
        assert send(url, ADMIN, Host="rack.example", Origin="https://rack.example").status_code == 200
        for method, path in (("POST", "/mcp"), ("GET", "/sse"), ("POST", "/messages/")):
            assert send(url, ADMIN, method, path, Host="elsewhere.example").status_code == 421
            assert send(url, ADMIN, method, path, Origin="https://elsewhere.example").status_code == 403


async def test_oauth_checks_signature_issuer_audience_expiry_and_scope(home):
    key, stranger = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, resource = "https://login.example", "https://rack.example/mcp"

    def token(signer=key, algorithm="ES256", kid="one", **changes):
        claims = {"iss": issuer, "aud": resource, "sub": "ada", "scope": "skills", "exp": time.time() + 600, **changes}
        return jwt.encode({name: value for name, value in claims.items() if value}, signer, algorithm, {"kid": kid})

    home.skill("a")
    home.skill("b")
    with web() as provider:
        public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
        provider.pages["/keys"] = json.dumps({"keys": [{**public, "kid": "one"}]}).encode()
        oauth = {"issuer": issuer, "jwks_url": f"http://{provider.address}/keys", "scopes": ["skills"]}
        home.config(auth={"url": resource, "oauth": {**oauth, "subjects": {"ada": {"skills": ["a"]}}}})
        async with home.http() as (_, url):
            path = "/.well-known/oauth-protected-resource/mcp"
            assert f'resource_metadata="https://rack.example{path}"' in send(url).headers["www-authenticate"]
            metadata = httpx2.get(url.removesuffix("/mcp") + path).json()
            assert (metadata["resource"], metadata["authorization_servers"]) == (resource, [issuer])
            bad = [
                token(stranger),
                token(None, "none"),
                token("dummy" * 8, "HS256"),
                *(token(kid=f"unknown{number}") for number in range(5)),
                token(iss="https://other.example"),
                token(aud="https://other.example/mcp"),
                token(exp=time.time() - 60),
                token(nbf=time.time() + 600),
                *(token(**{claim: None}) for claim in ("exp", "aud", "iss", "sub")),
                "not.a.token",
            ]
            assert {send(url, each).status_code for each in bad} == {401}
            assert send(url, token(scope="other")).status_code == 403
            async with signed_in(url, token()) as ada, signed_in(url, token(sub="unlisted")) as unlisted:
                assert (await ada.names(), await unlisted.names()) == (["a"], [])
                assert await ada.data("a") == "ok"
        assert provider.requests == ["/keys"]
    assert home.cli_json("log")[0]["principal"] == "oauth:ada"


@pytest.mark.parametrize(
    ("key_set", "status"),
    [([{}], 200), ([{"kid": "one"}, {"kid": "two", "use": "enc"}], 200), ([{"kid": "one"}, {}], 401)],
    ids=["one key", "one for signing", "two keys"],
)
async def test_a_token_with_no_key_id_is_checked_against_the_only_signing_key(home, key_set, status):
    key, other, stranger = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    issuer, resource = "https://login.example", "https://rack.example/mcp"
    claims = {"iss": issuer, "aud": resource, "sub": "ada", "exp": time.time() + 600}
    published = []
    for private, members in zip((key, other), key_set, strict=False):
        published.append(jwt.algorithms.ECAlgorithm.to_jwk(private.public_key(), as_dict=True) | members)
    with web() as provider:
        provider.pages["/keys"] = json.dumps({"keys": published}).encode()
        home.config(auth={"url": resource, "oauth": {"issuer": issuer, "jwks_url": f"http://{provider.address}/keys"}})
        async with home.http() as (_, url):
            assert send(url, jwt.encode(claims, key, "ES256")).status_code == status
            bad = [jwt.encode(claims, signer, "ES256") for signer in (other, stranger)]
            bad += [jwt.encode(claims, None, "none"), jwt.encode(claims, "dummy" * 8, "HS256")]
            assert [send(url, each).status_code for each in bad] == [401] * 4
        assert provider.requests == ["/keys"]


async def test_a_provider_that_is_down_is_asked_once_and_logs_nobody_out(home):
    with web() as provider:
        oauth = {"issuer": "https://login.example", "jwks_url": f"http://{provider.address}/missing"}
        home.config(auth={"url": "https://rack.example/mcp", "oauth": oauth, "origins": ["https://app.example"]})
        token = jwt.encode({}, "dummy" * 8, headers={"kid": "one"})
        async with home.http() as (_, url):
            assert [send(url, token).status_code for _ in range(3)] == [503] * 3
            for origin, allowed in (("https://app.example", "https://app.example"), ("https://other.example", None)):
                preflight = httpx2.options(url, headers={"Origin": origin, "Access-Control-Request-Method": "POST"})
                assert preflight.headers.get("access-control-allow-origin") == allowed
        assert provider.requests == ["/missing"]


async def test_prompts_and_skill_resources_honour_a_principals_limits(guarded):
    guarded.config(auth={"tokens": {"reader": {"source": "file:reader", "skills": ["open"]}}})
    for name in ("open", "closed"):
        guarded.write(f"skills/{name}/SKILL.md", "---\ndescription: x\n---\nText.")
    async with guarded.http() as (_, url), signed_in(url, READER) as reader:
        client = reader.client
        assert [each.name for each in (await client.list_prompts()).prompts] == ["open"]
        assert [each.uri for each in (await client.list_resources()).resources] == ["skill://open/SKILL.md"]
        assert "Text." in (await client.read_resource("skill://open/SKILL.md")).contents[0].text
        for request in (client.get_prompt("closed"), client.read_resource("skill://closed/SKILL.md")):
            with pytest.raises(MCPError):
                await request
