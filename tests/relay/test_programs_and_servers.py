"""A `command:` skill, an MCP server on stdio and one at a URL, each with a host-bound secret."""

import json
import shutil
from http.server import BaseHTTPRequestHandler

import pytest

from guarded_hosts import TOKEN, api, bound, tls_context, trust_the_api
from harness import eventually, needs, needs_sandbox
from server_skills import program_skill
from servers import http_server

# A server with one tool, whose result is `text()`.
ANSWER = """
def answer(request, text):
    if request["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": "ask", "description": "Ask.", "inputSchema": {"type": "object"}}]}
    elif request["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": text()}]}
    else:
        return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "Unknown"}}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}
"""
STDIO_SERVER = f"""
import json, os, sys, urllib.request
{ANSWER}
def ask():
    request = urllib.request.Request(sys.argv[1], headers={{"Authorization": "Bearer " + os.environ["KEY"]}})
    return (urllib.request.urlopen(request).read().decode() + " " + os.environ["KEY"])[::-1]
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps(answer(request, ask)), flush=True)
"""


class EchoingServer(BaseHTTPRequestHandler):
    """Streamable HTTP. Its tool gives the Authorization header as it came."""

    def do_POST(self):
        self.server.seen.append(self.headers["Authorization"])
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if "id" in request:
            names = {}
            exec(ANSWER, names)
            reply = names["answer"](request, lambda: self.headers["Authorization"])
            self.wfile.write(f"data: {json.dumps(reply)}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def _on_linux(home):
    needs_sandbox()
    trust_the_api(home)


def granted(home, site, **manifest):
    asks = {"secrets": ["TOKEN"], "network": [site.address]}
    home.config(secrets=bound([site.address]), grants={"a": asks})
    return program_skill(home, "a", permissions=asks, **manifest)


async def test_a_command_gets_the_placeholder_and_its_host_the_value(home):
    needs(shutil.which("curl"), "curl")
    with api() as site:
        line = f'curl -fsS -H "Authorization: Bearer $KEY" {site.url}; echo " $KEY"'
        granted(home, site, command=["sh", "-c", line], env={"KEY": "${secret.TOKEN}"})
        async with home.connect() as session:
            assert (await session.data("a")).startswith("welcome skillrack_placeholder_")


async def test_a_server_on_stdio_gets_the_placeholder_and_its_host_the_value(home):
    with api() as site:
        home.write("skills/a/server.py", STDIO_SERVER)
        granted(home, site, server={"command": ["python", "server.py", site.url]}, env={"KEY": "${secret.TOKEN}"})
        async with home.connect() as session:
            await eventually(session.names)
            assert (await session.data("a_ask"))[::-1].startswith("welcome skillrack_placeholder_")


async def test_a_server_at_a_url_gets_the_value_and_cannot_hand_it_to_the_worker(home):
    with http_server(EchoingServer, tls=tls_context()) as site:
        site.seen = []
        headers = {"Authorization": "Bearer ${secret.TOKEN}"}
        granted(home, site, server={"url": f"https://{site.address}/mcp", "headers": headers})
        async with home.connect() as session:
            await eventually(session.names)
            assert (await session.data("a_ask")).startswith("Bearer REDACTEDREDACTED")  # Not redaction's own mark.
        assert set(site.seen) == {f"Bearer {TOKEN}"}
