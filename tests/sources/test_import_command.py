"""`skillrack import` from end to end, with servers from a local index."""

import json
import os
import shutil
import sys
import tomllib
from http.server import BaseHTTPRequestHandler

import pytest
import yaml

from harness import needs
from indexes import package_server, wheel
from servers import http_server

TOKEN = "q7Zp2Lk9Xw4Vb8Nc1Rt6"
SERVER = """
import json, os, sys

def answer(request):
    if request["method"] == "initialize":
        info = {"name": "shop", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    if request["method"] == "tools/list":
        return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "wipe")]}}
    if request["method"] == "tools/call":
        seen = f"{len(os.environ.get('API_TOKEN', ''))} {[os.listdir(path) for path in sys.argv[1:]]}"
        return {"result": {"content": [{"type": "text", "text": seen}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}

def main():
    if any(os.path.exists(os.path.join(path, "broken")) for path in sys.argv[1:]):
        sys.exit(f"The shop is shut to {os.environ['API_TOKEN']}.")
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request)}), flush=True)

if __name__ == "__main__":
    main()
"""
NODE_SERVER = """#!/usr/bin/env node
const results = {
  initialize: {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "n", version: "1"}},
  "tools/list": {tools: [{name: "look", inputSchema: {type: "object"}}]},
};
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  const {id, method} = JSON.parse(line);
  const reply = results[method] ? {result: results[method]} : {error: {code: -32601, message: "Method not found"}};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...reply}));
});
"""


@pytest.fixture
def index(home):
    with package_server() as server:
        home.config(dependencies=server.settings)
        yield server


@pytest.fixture
def script(home):
    """The entry of a server that needs no package."""
    return {"command": sys.executable, "args": [str(home.write("user/code/server.py", SERVER))]}


def cursor_file(home, **servers):
    return home.write("user/.cursor/mcp.json", json.dumps({"mcpServers": servers}))


def servers_in(file):
    return list(json.loads(file.read_text())["mcpServers"])


def manifest_of(home, name):
    return yaml.safe_load((home.skills / name / "skill.yaml").read_text(encoding="utf-8"))


def config_of(home):
    return tomllib.loads(home.config_file.read_text(encoding="utf-8"))


def written(home):
    files = [home.config_file, *home.skills.rglob("*"), *home.user.rglob("*"), *home.state.glob("secrets/*")]
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files if file.is_file()}


def test_a_uvx_server_is_pinned_confined_and_later_replaced(home, index):
    for version in ("1.0", "1.2"):
        scripts = {f"shop-{version}.dist-info/entry_points.txt": "[console_scripts]\nshop-mcp = shop_main:main\n"}
        index.publish(*wheel("shop", version, **{"shop_main.py": SERVER}, **scripts))
    notes = home.write("user/notes/a.txt", "").parent
    shop = {"command": "uvx", "args": ["--from", "shop", "shop-mcp", "~/notes"], "env": {"API_TOKEN": TOKEN}}
    file = cursor_file(home, shop=shop, box={"command": "docker", "args": ["run", "-e", f"KEY={TOKEN}", "image"]})
    original = file.read_bytes()

    first = home.cli("import", "cursor", "--replace", "--yes")
    assert "shop starts here, with 2 tools" in first.stdout
    assert "box is not imported: docker runs it in a container" in first.stdout
    assert "its hosts are not settled" in first.stdout
    assert file.read_bytes() == original
    assert manifest_of(home, "shop") == {
        "description": "The tools of the MCP server shop.",
        "dependencies": ["shop==1.2"],
        "server": {"command": ["shop-mcp", str(notes)]},
        "env": {"API_TOKEN": "${secret.SHOP_API_TOKEN}"},
        "timeout": 60,
        "permissions": {"secrets": ["SHOP_API_TOKEN"], "write": [str(notes)]},
    }
    assert home.cli_json("call", "shop_look")["data"] == f"{len(TOKEN)} [['a.txt']]"

    before = written(home)
    assert "shop is imported already" in home.cli("import", "cursor").stdout
    assert written(home) == before

    later = home.cli("import", "cursor", "--replace", stdin="y\nAPI.example.com，http://localhost:81/x\ny\n")
    hosts = ["api.example.com:443", "localhost:81"]
    assert manifest_of(home, "shop")["permissions"]["network"] == config_of(home)["grants"]["shop"]["network"] == hosts
    assert servers_in(file) == ["box"]
    assert "skillrack itself is not in cursor yet" in later.stdout
    [backup] = file.parent.glob("*.bak")
    assert backup.read_bytes() == original

    assert TOKEN not in first.stdout + first.stderr + later.stdout + later.stderr
    holders = {path for path in home.path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()}
    [secret_file] = home.state.glob("secrets/*")
    assert holders == {file, backup, secret_file}
    assert os.name == "nt" or not (backup.stat().st_mode | secret_file.stat().st_mode) & 0o077


def test_an_npx_server_runs_its_one_program_and_no_install_script(home, index):
    needs(shutil.which("npm"), "npm")
    marker = home.path / "ran"
    scripts = {"postinstall": f"node -e \"require('fs').writeFileSync('{marker.as_posix()}', '')\""}
    index.publish_npm("server-notes", NODE_SERVER, bin={"mcp-notes": "index.js"}, scripts=scripts)
    lost = {"command": "npx", "args": ["-y", "unpublished"]}
    cursor_file(home, 笔记={"command": "cmd", "args": ["/c", "npx", "-y", "server-notes@latest"]}, lost=lost)

    output = home.cli("import", "cursor", "--yes").stdout
    manifest = manifest_of(home, "notes")
    assert (manifest["title"], manifest["dependencies"]) == ("笔记", ["npm:server-notes@1.0.0"])
    assert manifest["server"] == {"command": ["mcp-notes"]}
    assert "notes starts here, with 1 tool." in output
    assert "lost is not imported: npm:unpublished cannot be installed" in output
    assert not marker.exists()


def test_a_remote_server_is_replaced_and_the_files_comments_stay(home):
    protocol = {"__name__": "shop"}
    exec(SERVER, protocol)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, body = 202, b""
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                status = 401
            elif "id" in request:
                reply = {"jsonrpc": "2.0", "id": request["id"], **protocol["answer"](request)}
                status, body = 200, json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    home.env.pop("CODEX_HOME", None)
    home.env["SHOP"] = TOKEN
    with http_server(Handler) as server:
        url = f'url = "http://{server.address}/mcp"\n'
        kept = f"\n# This one has no token.\n[mcp_servers.locked]\n{url}"
        shop = f'[mcp_servers.shop]\n{url}bearer_token_env_var = "SHOP"\ndisabled_tools = ["wipe"]\n'
        file = home.write("user/.codex/config.toml", f"# Mine\n{shop}{kept}")
        home.cli("install", "codex")
        output = home.cli("import", "codex", "--replace", "--yes").stdout

    assert file.read_text().startswith(f"# Mine\n{kept}")
    assert "skillrack is not imported: it is skillrack itself" in output
    assert "locked does not start here" in output
    assert "Run: skillrack install" not in output
    assert manifest_of(home, "shop")["server"]["tools"] == ["look"]
    assert config_of(home)["secrets"]["SHOP_AUTHORIZATION"]["hosts"] == [server.address]


def test_nothing_is_written_without_a_yes(home, script):
    cursor_file(home, shop={**script, "env": {"API_TOKEN": TOKEN}})
    before = written(home)
    refused = home.cli("import", "cursor", "--replace", stdin="none\nn\n", status=1)
    assert "API_TOKEN moves to the secret SHOP_API_TOKEN" in refused.stdout
    assert "add --yes" in home.cli("import", "cursor", status=1).stderr
    assert written(home) == before


def test_answers_bind_a_token_and_overwrite_no_secret(home, script):
    home.skill("shop")
    home.config(secrets={"SHOP_2_API_TOKEN": "env:ANOTHER"})
    file = cursor_file(home, shop={**script, "env": {"API_TOKEN": "${input:token}"}})
    done = home.cli("import", "cursor", stdin=f"api.example.com\n{TOKEN}\nX-Key\ny\n")
    assert TOKEN not in done.stdout + done.stderr
    secrets = config_of(home)["secrets"]
    assert secrets["SHOP_2_API_TOKEN"] == "env:ANOTHER"
    bound = secrets["SHOP_2_API_TOKEN_2"]
    assert (bound["hosts"], bound["headers"]) == (["api.example.com:443"], ["X-Key"])

    home.cli("import", "cursor", "--replace", "--yes")  # The answer has settled its hosts.
    assert servers_in(file) == []


def test_an_entry_stays_if_it_has_changed_or_no_longer_starts(home, script):
    data = home.write("user/data/a.txt", "").parent
    servers = {
        "stops": {**script, "args": [*script["args"], str(data)], "env": {"API_TOKEN": TOKEN}},
        "rotated": {**script, "env": {"API_TOKEN": TOKEN}},
        "edited": script,
    }
    cursor_file(home, **servers)
    assert home.cli("import", "cursor", stdin="none\nnone\nnone\ny\n").stdout.count("starts here") == 3

    (data / "broken").touch()
    servers["rotated"]["env"] = {"API_TOKEN": "another"}
    servers["edited"] = {**script, "env": {"REGION": "eu"}}
    cursor_file(home, **servers)
    before = written(home)
    done = home.cli("import", "cursor", "--replace", "--yes")
    output = done.stdout + done.stderr
    assert "stops does not start here" in output
    assert "The shop is shut" in output
    assert TOKEN not in output
    assert "skillrack secret set ROTATED_API_TOKEN" in output
    assert "edited is not imported: it has changed since it was imported" in output
    assert written(home) == before


def test_an_entry_that_would_lose_a_path_leaves_only_if_the_user_says_so(home, script):
    file = cursor_file(home, shop={**script, "args": [*script["args"], str(home.path)]})
    assert "would expose the config" in home.cli("import", "cursor", stdin="none\ny\n").stdout
    assert "shop stays in cursor" in home.cli("import", "cursor", "--replace", "--yes").stdout
    assert servers_in(file) == ["shop"]
    home.cli("import", "cursor", "--replace", stdin="y\ny\n")
    assert servers_in(file) == []


def test_a_missing_or_broken_file_is_named(home):
    assert "give --file" in home.cli("import", "cursor", status=1).stderr
    file = home.write("other.json", f'{{"mcpServers": {{\n"a": {{"env": {{"KEY": "{TOKEN}",}}}}}}}}')
    error = home.cli("import", "cursor", "--file", file, status=1).stderr
    assert "other.json:2" in error
    assert TOKEN not in error
