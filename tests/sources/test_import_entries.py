"""What `skillrack import` makes of each client's entries and of common command lines. No server is started."""

import json
import os
import sys

import keyring.backends.fail
import keyring.core
import pytest
import tomlkit

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import take_snapshot
from skillrack.clients.client_file import ClientFile
from skillrack.clients.entry import CannotImport, read_entry
from skillrack.clients.known import CLIENTS_BY_NAME
from skillrack.clients.user_folders import UserFolders
from skillrack.clients.variables import Variables
from skillrack.config.source import ConfigSource
from skillrack.kinds.registry import built_in_kinds
from skillrack.sources.servers import tokens
from skillrack.sources.servers.plan import plan_import
from skillrack.sources.servers.translate import translate

TOKEN = "q7Zp2Lk9Xw4Vb8Nc1Rt6"
URL = "https://mcp.example.com/mcp"


@pytest.fixture
def catalog(home, monkeypatch):
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, home.env[name])
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    # `keyring` chooses its back end once in a process, so the variable would come too late to spare the user's own.
    monkeypatch.setattr(keyring.core, "_keyring_backend", keyring.backends.fail.Keyring())
    return Catalog.first(take_snapshot(ConfigSource(str(home.path)), built_in_kinds()))


@pytest.fixture
def user(home):
    return UserFolders(sys.platform, str(home.user), {"SHOP": TOKEN, "REGION": "eu"})


@pytest.fixture
def draft_of(home, catalog, user):
    def draft_of(settings, client="claude-desktop"):
        if isinstance(settings, str):
            command, *arguments = settings.split()
            settings = {"command": command, "args": arguments}
        layout = CLIENTS_BY_NAME[client]
        variables = Variables(layout.variable_syntax, user, str(home.path), str(home.user))
        return translate(read_entry(settings, layout, variables), str(home.user), catalog)

    return draft_of


@pytest.fixture
def plan_of(home, catalog, user):
    def plan_of(client, document, file="client.json"):
        text = tomlkit.dumps(document) if client == "codex" else json.dumps(document)
        client_file = ClientFile(CLIENTS_BY_NAME[client], str(home.write(file, text)))
        return plan_import(client_file, user, catalog, str(home.path), lambda *_: None)

    return plan_of


@pytest.mark.parametrize(
    ("line", "packages", "program", "arguments"),
    [
        ("uvx pkg --flag x", ["pkg"], "pkg", ["--flag", "x"]),
        ("uvx -q pkg@latest", ["pkg"], "pkg", []),
        ("/opt/bin/uvx --python 3.12 a.b-c@1.2.0", ["a-b-c==1.2.0"], "a.b-c", []),
        ("uvx --from X[a,b]>=1,<2 --with Y,z==3 prog -p", ["x[a,b]<2,>=1", "y", "z==3"], "prog", ["-p"]),
        ("uv tool run --from=x prog", ["x"], "prog", []),
        ("pipx run --spec x==1 prog", ["x==1"], "prog", []),
        ("uv run --with mcp[cli] mcp run", ["mcp[cli]"], "mcp", ["run"]),
        ("npx -y @scope/pkg@latest --stdio", ["npm:@scope/pkg@latest"], None, ["--stdio"]),
        ("cmd /c npx -y pkg", ["npm:pkg"], None, []),
        (r"C:\nodejs\NPX.cmd --package=pkg@2 prog", ["npm:pkg@2"], "prog", []),
        ("bunx --bun pkg", ["npm:pkg"], None, []),
        ("npm exec --yes -- pkg x", ["npm:pkg"], None, ["x"]),
        ("env A=b pnpm dlx pkg", ["npm:pkg"], None, []),
        ({"command": "npx -y pkg x"}, ["npm:pkg"], None, ["x"]),
        ({"command": "bash", "args": ["-lc", "exec uvx pkg 'a b'"]}, ["pkg"], "pkg", ["a b"]),
        ({"command": "uvx", "args": ["pkg", 80, "${x}"]}, ["pkg"], "pkg", ["80", "$${x}"]),
    ],
)
def test_a_runners_line_becomes_packages_and_a_program(draft_of, line, packages, program, arguments):
    draft = draft_of(line)
    assert (draft.packages, draft.program, draft.arguments) == (packages, program, arguments)


@pytest.mark.parametrize(
    ("client", "settings", "cause"),
    [
        ("cursor", f"docker run -i -e KEY={TOKEN} image", "in a container"),
        ("cursor", "cmd /c wsl npx pkg", "another system"),
        ("cursor", {"command": "sh", "args": ["-c", f"login {TOKEN} && npx pkg"]}, "a shell reads"),
        ("cursor", f"uvx --from git+https://{TOKEN}@example.com/a.git prog", "from a URL"),
        ("cursor", "npx -y owner/repo", "from a URL"),
        ("cursor", f"uvx --index-url https://u:{TOKEN}@example.com pkg", "Set index under"),
        ("cursor", {"command": "npx pkg", "env": {"npm_config_registry": "https://example.com"}}, "Set npm_registry"),
        ("cursor", "uvx --with-editable . pkg", "--with-editable"),
        ("cursor", "uv run server", "neither a project nor a package"),
        ("cursor", "no-such-program-here", "is not installed"),
        ("cursor", "npx pkg --api-key hunter2", "the value of --api-key seems to be a token"),
        ("cursor", f"npx pkg --x={TOKEN}", "the value of --x seems"),
        ("cursor", "npx pkg postgresql://me:hunter2@localhost/db", "argument 1 seems"),
        ("cursor", "npx pkg ${env:SHOP}", "${env:SHOP} seems to be a token"),
        ("vscode", "npx pkg ${input:folder}", "${input:folder}, which has no value"),
        ("cursor", {"url": f"{URL}?apiKey=hunter2"}, "URL seems to hold a token"),
        ("cursor", {"url": f"https://example.com/s/{TOKEN}/mcp"}, "URL seems to hold a token"),
        ("cursor", {"url": "https://example.com/sse"}, "SSE"),
        ("claude-code", {"type": "sse", "url": URL}, "SSE"),
        ("cursor", f"npx mcp-remote {URL} --transport sse-only", "SSE"),
        ("claude-code", {"url": URL, "headersHelper": "x"}, "a program makes its headers"),
        ("gemini", {"httpUrl": URL, "oauth": {"enabled": True}}, "OAuth"),
        ("vscode", {"type": "http", "url": "unix:///tmp/a.sock"}, "not one of HTTP"),
        ("zed", {"source": "extension", "settings": {"token": TOKEN}}, "an extension"),
        ("cursor", {"command": "npx", "args": f"pkg {TOKEN}"}, "args must be a list"),
        ("cursor", {"command": "npx pkg", "env": {"A": [TOKEN]}}, "env.A must be text"),
        ("cursor", {"command": "npx pkg", "envFile": "missing.env"}, "missing.env"),
        ("cursor", [], "not a set of keys"),
    ],
)
def test_what_cannot_move_is_explained_without_its_token(draft_of, client, settings, cause):
    with pytest.raises(CannotImport) as refusal:
        draft_of(settings, client)
    assert cause in str(refusal.value)
    assert TOKEN not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("client", "settings"),
    [
        (
            "claude-desktop",
            {
                "command": "npx",
                "args": ["mcp-remote@latest", URL, "--header", "Authorization:${AUTH}"],
                "env": {"AUTH": f"Bearer {TOKEN}"},
            },
        ),
        (
            "claude-code",
            {"type": "http", "url": "${BASE:-" + URL + "}", "headers": {"Authorization": "Bearer ${SHOP}"}},
        ),
        ("cursor", {"url": URL, "headers": {"Authorization": "Bearer ${env:SHOP}"}}),
        ("vscode", {"type": "http", "url": URL, "headers": {"Authorization": f"Bearer {TOKEN}"}}),
        ("codex", {"url": URL, "bearer_token_env_var": "SHOP"}),
        ("codex", {"url": URL, "http_headers": {"Authorization": f"Bearer {TOKEN}"}}),
        ("gemini", {"httpUrl": URL, "headers": {"Authorization": "Bearer $SHOP"}}),
        ("opencode", {"type": "remote", "url": URL, "oauth": False, "headers": {"Authorization": "Bearer {env:SHOP}"}}),
        ("windsurf", {"serverUrl": URL, "headers": {"Authorization": "Bearer ${file:token.txt}"}}),
        ("zed", {"url": URL, "headers": {"Authorization": f"Bearer {TOKEN}"}}),
    ],
)
def test_each_clients_remote_entry_binds_its_token_to_its_host(home, plan_of, client, settings):
    home.write("token.txt", f"{TOKEN}\n")
    [planned] = plan_of(client, {CLIENTS_BY_NAME[client].servers_key: {"shop": settings}}).skills
    [token] = planned.draft.tokens
    assert (token.value, token.hosts, token.headers) == (TOKEN, ("mcp.example.com:443",), ("Authorization",))
    manifest = planned.draft.manifest(None, None)
    assert manifest["server"] == {"url": URL, "headers": {"Authorization": "Bearer ${secret.SHOP_AUTHORIZATION}"}}
    assert manifest["permissions"] == {"secrets": ["SHOP_AUTHORIZATION"], "network": ["mcp.example.com:443"]}


@pytest.mark.parametrize(
    ("client", "settings", "timeout"),
    [
        ("claude-desktop", {"env": {"SHOP": TOKEN, "REGION": "eu", "PATH": "/bin"}}, 60),
        ("claude-code", {"env": {"SHOP": "${SHOP}", "REGION": "${ZONE:-eu}"}, "timeout": 90_000}, 90),
        ("cursor", {"envFile": "${userHome}/.env"}, 60),
        ("vscode", {"envFile": ".env", "env": {"REGION": "${env:REGION}", "GONE": None}}, 60),
        ("codex", {"env_vars": ["SHOP", {"name": "REGION"}, "UNSET"], "tool_timeout_sec": 120}, 120),
        ("gemini", {"env": {"SHOP": "$SHOP", "REGION": "${REGION}"}, "timeout": 15_000}, 15),
        ("opencode", {"command": ["uvx", "pkg"], "args": None, "environment": {"SHOP": TOKEN, "REGION": "eu"}}, 60),
        ("windsurf", {"env": {"SHOP": "${env:SHOP}", "REGION": "eu"}}, 60),
        ("zed", {"source": "custom", "env": {"SHOP": TOKEN, "REGION": "eu"}, "timeout": 30}, 30),
        ("zed", {"command": {"path": "uvx", "args": ["pkg"], "env": {"SHOP": TOKEN, "REGION": "eu"}}}, 60),
    ],
)
def test_each_clients_local_entry_keeps_its_variables(home, draft_of, client, settings, timeout):
    home.write("user/.env", f"# Mine\nexport SHOP='{TOKEN}'\n\nREGION = eu # near\n")
    draft = draft_of({"command": "uvx", "args": ["pkg"], **settings}, client)
    assert (draft.packages, draft.arguments, draft.timeout) == (["pkg"], [], timeout)
    assert list(draft.env) == ["SHOP", "REGION"]
    assert (draft.env["SHOP"].value, draft.env["REGION"]) == (TOKEN, "eu")


@pytest.mark.parametrize(
    ("name", "value", "is_token"),
    [
        ("GITHUB_PERSONAL_ACCESS_TOKEN", "abc", True),
        ("PGPASSWORD", "/odd", True),
        ("apiKey", "123456", True),
        ("SHOP", TOKEN, True),
        ("SHOP", "0123456789abcdef0123456789abcdef", True),
        ("SHOP", "123e4567-e89b-12d3-a456-426614174000", True),
        ("DATABASE_URI", "postgres://me:p/w@db/x", True),
        ("CONNECTION", "Server=db;User Id=me;Password=x", True),
        ("OPTIONS", '{"Authorization": "Bearer abc"}', True),
        ("TENANT_ID", "123e4567-e89b-12d3-a456-426614174000", False),
        ("AUTH_MODE", "oauth", False),
        ("USE_AUTH", "true", False),
        ("MAX_TOKENS", "4096", False),
        ("TOKEN_URL", "https://example.com/token", False),
        ("DATABASE_URI", "postgres://me@db/x", False),
        ("KEY_FILE", "/keys/a.pem", False),
        ("VAULT", "/home/me/MyProjectNotes2025", False),
        ("MODEL", "text-embedding-3-large", False),
    ],
)
def test_tokens_are_told_from_settings(name, value, is_token):
    assert tokens.is_token(name, value) == is_token


def test_a_token_that_only_the_client_knows_has_no_value(draft_of):
    draft = draft_of({"url": URL, "headers": {"Authorization": "Bearer ${input:key}", "X-MCP-Toolsets": "a"}}, "vscode")
    assert [(token.prefix, token.value) for token in draft.tokens] == [("Bearer ", None)]
    assert draft.headers["X-MCP-Toolsets"] == "a"


def test_paths_become_grants_and_absolute(home, draft_of):
    notes, settings = home.write("user/notes/a.txt", "").parent, home.write("user/etc/a.yaml", "")
    database = home.write("user/db/a.db", "")
    arguments = ["pkg", "~/notes", f"--config={settings}", "--db", "db/a.db", "/api/v1", "notes", "~/gone"]
    draft = draft_of({"command": "npx", "args": arguments, "env": {"LOG_FILE": "~/a.log"}})
    assert draft.arguments[:6] == [str(notes), f"--config={settings}", "--db", str(database), "/api/v1", "notes"]
    assert draft.read == [str(settings)]
    assert draft.write == [str(notes), str(database.parent), str(home.user / "a.log")]
    assert not draft.gaps

    assert draft_of({"command": "npx pkg", "env": {"MEMORY_FILE": "~/notes/m.json"}}).write == [str(notes)]
    assert "folder of its own" in draft_of({"command": "npx pkg", "env": {"MEMORY_FILE": "~/m.json"}}).gaps[0]

    read_only = draft_of(f"npx pkg --read-only {notes}")
    assert (read_only.read, read_only.write) == ([str(notes)], [])


def test_a_path_that_no_grant_may_open_is_explained(home, draft_of):
    draft = draft_of({"command": "npx", "args": ["pkg", str(home.path)]})
    assert (draft.read, draft.write) == ([], [])
    assert "would expose the config" in draft.gaps[0]


def test_a_script_brings_its_project(home, draft_of):
    project = home.write("user/app/pyproject.toml", "").parent
    script = home.write("user/app/src/main.py", "")
    line = {"command": "uv", "args": ["--directory", str(project), "run", "src/main.py"]}
    with pytest.raises(CannotImport, match="uv sync"):
        draft_of(line)
    python = home.write("user/app/.venv/" + ("Scripts/python.exe" if os.name == "nt" else "bin/python"), "")
    python.chmod(0o755)
    draft = draft_of(line)
    assert (draft.program, draft.arguments, draft.read, draft.gaps) == (str(python), [str(script)], [str(project)], [])

    home.write("user/app/.venv/pyvenv.cfg", "")
    assert draft_of({"command": str(python), "args": ["-m", "main"]}).read == [str(project)]

    module = draft_of({"command": sys.executable, "args": ["-m", "main"], "cwd": str(script.parent)})
    assert (module.env, module.read) == ({"PYTHONPATH": str(script.parent)}, [str(project)])

    home.write(script, "# /// script\n# dependencies = ['httpx']\n# ///\n")
    inline = draft_of({"command": "uv", "args": ["run", str(script)]})
    assert (inline.packages, inline.program) == (["httpx"], "python")


@pytest.mark.parametrize(
    ("settings", "hosts", "are_settled"),
    [
        ("uvx mcp-server-time", [], True),
        ("uvx mcp-server-fetch", [], False),
        ("uvx pkg", [], False),
        ("uv run --with mcp-server-time python -m mine", [], False),
        ({"command": "uvx pkg", "env": {"DB": "postgres://me:pw@db.example.com/x"}}, ["db.example.com:5432"], False),
        (
            {"command": "uvx pkg", "sandboxEnabled": True, "sandbox": {"network": {"allowedDomains": ["*.a.test"]}}},
            ["*.a.test:443"],
            True,
        ),
    ],
)
def test_hosts_are_settled_only_when_they_are_known(draft_of, settings, hosts, are_settled):
    draft = draft_of(settings)
    assert (draft.hosts, draft.are_hosts_settled) == (hosts, are_settled)


def test_names_take_nothing_that_is_in_use(home, plan_of, catalog):
    (home.skills / "taken").mkdir()
    names = ["My Shop", "my-shop", "时间", "Café", "taken", "run_skill", "_x/../y", "1up"]
    remote = {"url": URL, "headers": {"X-Key": TOKEN}}
    skills = plan_of("cursor", {"mcpServers": dict.fromkeys(names, remote)}).skills
    expected = ["My-Shop", "my-shop-2", "example", "Cafe", "taken-2", "run_skill-2", "x-y", "1up"]
    assert [planned.name for planned in skills] == expected
    assert skills[-1].draft.tokens[0].secret_name == "MCP_1UP_X_KEY"


def test_a_server_named_like_a_category_keeps_its_name(home, user):
    home.skill("time/time_convert", "def run(): return 1")
    catalog = Catalog.first(take_snapshot(ConfigSource(str(home.path)), built_in_kinds()))
    file = home.write("client.json", json.dumps({"mcpServers": {"time": {"url": URL}}}))
    client_file = ClientFile(CLIENTS_BY_NAME["cursor"], str(file))
    [planned] = plan_import(client_file, user, catalog, str(home.path), lambda *_: None).skills
    assert (planned.name, planned.folder) == ("time", str(home.skills / "time" / "time"))


def test_claude_codes_projects_share_a_skill_only_for_the_same_entry(plan_of):
    def project(token, **keys):
        return {"mcpServers": {"shop": {"type": "http", "url": URL, "headers": {"X-Key": token}}}, **keys}

    off = project("three", disabledMcpServers=["shop"])
    plan = plan_of(
        "claude-code", {"projects": {"/a": project("one"), "/b": project("one"), "/c": project("two"), "/d": off}}
    )
    assert [(planned.name, planned.label) for planned in plan.skills] == [
        ("shop", "shop (of /a), shop (of /b)"),
        ("shop-2", "shop (of /c)"),
    ]
    assert [(listed.label, reason) for listed, reason in plan.left] == [("shop (of /d)", "it is switched off")]


def test_skillrack_and_entries_that_are_off_are_left(plan_of):
    servers = {
        "rack": {"command": "uvx", "args": ["skillrack@latest", "serve"]},
        "disabled": {"url": URL, "disabled": True},
        "not-enabled": {"url": URL, "enabled": False},
        "excluded": {"url": URL},
    }
    plan = plan_of("gemini", {"mcpServers": servers, "mcp": {"excluded": ["excluded"]}})
    assert [reason for _, reason in plan.left] == ["it is skillrack itself", *["it is switched off"] * 3]


def test_the_open_project_is_the_files_own_or_else_the_workspace(home, plan_of):
    document = {"servers": {"a": {"command": sys.executable, "args": ["${workspaceFolder}"]}}}
    [own] = plan_of("vscode", document, "user/app/.vscode/mcp.json").skills
    assert (own.draft.write, own.draft.gaps) == ([str(home.user / "app")], [])
    [general] = plan_of("vscode", document).skills
    assert general.draft.write == [str(home.work)]
    assert "the open project" in general.draft.gaps[0]


@pytest.mark.parametrize(
    ("client", "before", "after"),
    [
        (
            "codex",
            '# top\n[mcp_servers.a]\nargs = [\n  "x",\n]\n\n# about b\n[mcp_servers.b]\nurl = "u" # near\n\n'
            '[mcp_servers.a.env]\nK = "v"\n# last\n',
            '# top\n\n# about b\n[mcp_servers.b]\nurl = "u" # near\n\n# last\n',
        ),
        ("codex", 'model = "m"\r\n[mcp_servers."a"]\r\nurl = "u"\r\n', 'model = "m"\r\n'),
        (
            "codex",
            "[mcp_servers]\na = {url = 'u'}\n# about b\nb.url = 'u'\n",
            "[mcp_servers]\n# about b\nb.url = 'u'\n",
        ),
        (
            "vscode",
            '{\n  "servers": {\n    // about b\n    "b": {}, // near\n    "a": {}\n  } // end\n}\n',
            '{\n  "servers": {\n    // about b\n    "b": {} // near\n  } // end\n}\n',
        ),
    ],
)
def test_removing_an_entry_keeps_the_comments(home, client, before, after):
    path = home.path / "client"
    path.write_bytes(before.encode())
    file = ClientFile(CLIENTS_BY_NAME[client], str(path))
    assert file.text_without([(file.client.servers_key, "a")]) == after
