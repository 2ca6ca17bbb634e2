"""`skillrack install`, and what `doctor` says of its entries."""

import json
import os
import sys
import tomllib
from pathlib import Path

import json5
import pytest
import tomlkit
from mcp import Client, StdioServerParameters
from mcp.client.stdio import get_default_environment

from harness import Session
from skillrack.authoring.doctor.clients import check_clients
from skillrack.clients.known import CLIENTS, CLIENTS_BY_NAME, client_file
from skillrack.clients.user_folders import UserFolders

DESKTOP = "Claude/claude_desktop_config.json"
MAC_SETTINGS = "Library/Application Support"
USUAL_FILES = {
    "linux": {
        "claude-desktop": f".config/{DESKTOP}",
        "claude-code": ".claude.json",
        "cursor": ".cursor/mcp.json",
        "vscode": ".config/Code/User/mcp.json",
        "codex": ".codex/config.toml",
        "gemini": ".gemini/settings.json",
        "opencode": ".config/opencode/opencode.json",
        "windsurf": ".codeium/windsurf/mcp_config.json",
        "zed": ".config/zed/settings.json",
    }
}
USUAL_FILES["darwin"] = USUAL_FILES["linux"] | {
    "claude-desktop": f"{MAC_SETTINGS}/{DESKTOP}",
    "vscode": f"{MAC_SETTINGS}/Code/User/mcp.json",
}
USUAL_FILES["win32"] = USUAL_FILES["linux"] | {
    "claude-desktop": f"AppData/Roaming/{DESKTOP}",
    "vscode": "AppData/Roaming/Code/User/mcp.json",
    "zed": "AppData/Roaming/Zed/settings.json",
}
MOVING_VARIABLES = (
    "XDG_CONFIG_HOME",
    "FLATPAK_XDG_CONFIG_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "OPENCODE_CONFIG",
)


@pytest.fixture(autouse=True)
def own_folders(home, monkeypatch):
    """Keep the commands, and this process, away from the real clients of whoever runs the tests."""
    for name in MOVING_VARIABLES:
        home.env.pop(name, None)
        monkeypatch.delenv(name, raising=False)
    home.env["APPDATA"] = str(home.user / "AppData" / "Roaming")
    home.env["LOCALAPPDATA"] = str(home.user / "AppData" / "Local")
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, home.env[name])


def files_of(platform, folder, **environ):
    user = UserFolders(platform, str(folder), environ)
    files = {name: Path(CLIENTS_BY_NAME[name].find_file(user)) for name in CLIENTS}
    return {name: file.relative_to(folder).as_posix() for name, file in files.items()}


def usual_file(home, client):
    return home.user / USUAL_FILES[sys.platform][client]


def serve_command(home):
    return [sys.executable, "-P", "-m", "skillrack", "serve", "--config", str(home.config_file)]


def expected_entry(home, client):
    program, *arguments = serve_command(home)
    if client == "opencode":
        return {"type": "local", "command": [program, *arguments]}
    if client == "codex":
        return {"command": program, "args": arguments, "required": True}
    if client in ("claude-code", "vscode"):
        return {"type": "stdio", "command": program, "args": arguments}
    return {"command": program, "args": arguments}


def install_into(home, client, text, *flags):
    """The text of a file after `install`, which must keep the old one as a backup."""
    file = home.path / "client" / "settings"
    file.parent.mkdir()
    file.write_bytes(text.encode())
    home.cli("install", client, "--file", file, *flags)
    backups = [backup.read_bytes().decode() for backup in file.parent.glob("*.bak")]
    assert backups == ([text] if text else [])
    return file.read_bytes().decode()


@pytest.mark.parametrize("platform", USUAL_FILES)
def test_each_client_has_its_usual_file(tmp_path, platform):
    assert files_of(platform, tmp_path) == USUAL_FILES[platform]
    blank = dict.fromkeys((*MOVING_VARIABLES, "APPDATA"), "")
    assert files_of(platform, tmp_path, **blank) == USUAL_FILES[platform]


@pytest.mark.parametrize(
    ("platform", "variable", "moved"),
    [
        (
            "linux",
            "XDG_CONFIG_HOME",
            {
                "claude-desktop": f"moved/{DESKTOP}",
                "vscode": "moved/Code/User/mcp.json",
                "opencode": "moved/opencode/opencode.json",
                "zed": "moved/zed/settings.json",
            },
        ),
        ("darwin", "XDG_CONFIG_HOME", {"opencode": "moved/opencode/opencode.json"}),
        ("win32", "XDG_CONFIG_HOME", {"opencode": "moved/opencode/opencode.json"}),
        (
            "win32",
            "APPDATA",
            {
                "claude-desktop": f"moved/{DESKTOP}",
                "vscode": "moved/Code/User/mcp.json",
                "zed": "moved/Zed/settings.json",
            },
        ),
        ("linux", "APPDATA", {}),
        ("linux", "FLATPAK_XDG_CONFIG_HOME", {"zed": "moved/zed/settings.json"}),
        ("darwin", "CLAUDE_CONFIG_DIR", {"claude-code": "moved/.claude.json"}),
        ("win32", "CODEX_HOME", {"codex": "moved/config.toml"}),
        ("linux", "GEMINI_CLI_HOME", {"gemini": "moved/.gemini/settings.json"}),
        ("darwin", "OPENCODE_CONFIG", {"opencode": "moved"}),
    ],
)
def test_a_variable_moves_only_the_clients_that_honour_it(tmp_path, platform, variable, moved):
    environ = {variable: str(tmp_path / "moved")}
    assert files_of(platform, tmp_path, **environ) == USUAL_FILES[platform] | moved


def test_the_store_build_of_desktop_and_opencode_jsonc_come_first(home):
    store = "本地 [1]/Packages/Claude_abc123/LocalCache/Roaming"
    (home.user / store).mkdir(parents=True)
    for name in ("opencode.json", "opencode.jsonc"):
        home.write(home.user / ".config/opencode" / name, "{}")
    moved = {"claude-desktop": f"{store}/{DESKTOP}", "opencode": ".config/opencode/opencode.jsonc"}
    assert files_of("win32", home.user, LOCALAPPDATA=str(home.user / "本地 [1]")) == USUAL_FILES["win32"] | moved


@pytest.mark.parametrize(
    ("client", "key"),
    [
        ("claude-desktop", "mcpServers"),
        ("claude-code", "mcpServers"),
        ("cursor", "mcpServers"),
        ("vscode", "servers"),
        ("codex", "mcp_servers"),
        ("gemini", "mcpServers"),
        ("opencode", "mcp"),
        ("windsurf", "mcpServers"),
        ("zed", "context_servers"),
    ],
)
def test_install_adds_one_entry_and_keeps_the_rest(home, client, key):
    dumps, loads = (tomlkit.dumps, tomllib.loads) if client == "codex" else (json.dumps, json.loads)
    home.env["TOKEN"] = "dummy-secret"
    home.config(secrets={"TOKEN": "env:TOKEN"})
    others = {"theme": "深色", key: {"other": {"command": "other"}}}
    file = home.write(usual_file(home, client), "\ufeff" + dumps(others))
    before = file.read_bytes()
    entry = expected_entry(home, client)
    assert (client_file(client), CLIENTS_BY_NAME[client].servers_key) == (str(file), key)

    assert loads(home.cli("install", client, "--print").stdout) == {key: {"skillrack": entry}}
    assert file.read_bytes() == before
    assert "Move TOKEN to the keyring" in home.cli("install", client).stdout
    assert "already" in home.cli("install", client).stdout

    after = file.read_text(encoding="utf-8")
    assert loads(after) == {**others, key: {**others[key], "skillrack": entry}}
    assert "dummy" not in after
    assert [backup.read_bytes() for backup in file.parent.glob("*.bak")] == [before]
    assert [(found.check, found.status) for found in check_clients()] == [(client, "ok")]


async def test_the_entry_works_from_anywhere(home):
    home.skill("a")
    home.cli("install", "claude-desktop")
    entry = json.loads(usual_file(home, "claude-desktop").read_bytes())["mcpServers"]["skillrack"]
    environ = get_default_environment() | {"PATH": ""}
    launch = StdioServerParameters(command=entry["command"], args=entry["args"], cwd=home.path.anchor, env=environ)
    async with Client(launch) as connected:
        assert await Session(connected).data("a") == "ok"


def test_install_leaves_a_file_that_it_cannot_rewrite_whole(home):
    file = home.write("mcp.json", '{\n  // mine\n  "mcpServers": {}\n}')
    assert '"skillrack": {' in home.cli("install", "cursor", "--file", file, status=1).stderr
    assert "// mine" in file.read_text()


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_comments_trailing_commas_and_indents_stay(home, newline):
    head = '// 我的 settings: https://example.com {\n{\n\t"url": "a//b /* c */ }", // why\n\t"sizes": [1, 2,],\n'
    after = install_into(home, "zed", f"{head}}}\n// end\n".replace("\n", newline))
    servers = json.dumps({"skillrack": expected_entry(home, "zed")}, indent="\t", ensure_ascii=False)
    added = '\t"context_servers": ' + servers.replace("\n", "\n\t") + ",\n"
    assert after == f"{head}{added}}}\n// end\n".replace("\n", newline)


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("", {}),
        (" \n", {}),
        ("// mine", {}),
        ('{"mcpServers":{/* mine */}}', {}),
        ('{"mcpServers": {"other": {} // mine\n}}', {"other": {}}),
        ('{"mcpServers": {"skillrack": {}} /* mine */ }', {}),
        ('{"mcpServers": {"old": {}}, // mine\n"mcpServers" /**/ : {"new": {}}}', {"new": {}}),
    ],
)
def test_an_edit_adds_no_trailing_comma_which_gemini_would_refuse(home, text, others):
    after = install_into(home, "gemini", text)
    assert ("mine" in after) == ("mine" in text)
    for comment in ("// mine", "/* mine */", "/**/"):
        after = after.replace(comment, "")
    assert json.loads(after) == {"mcpServers": {**others, "skillrack": expected_entry(home, "gemini")}}


def test_a_remote_entry_becomes_local_and_keeps_the_users_keys_and_comments(home):
    before = """{"mcp": {"我的": {
        "type": "remote", // first
        "url": "http://127.0.0.1:8000/mcp", // second
        "command": [],
        "environment": {"A": "b" /* third */},
        "headers": {"X": "y"}
    }}}"""
    after = install_into(home, "opencode", before, "--name", "我的")
    assert json5.loads(after) == {"mcp": {"我的": {**expected_entry(home, "opencode"), "environment": {"A": "b"}}}}
    for kept in ('"local", // first\n', "// second\n", '{"A": "b" /* third */}\n    }}}'):
        assert kept in after


@pytest.mark.parametrize(
    "text",
    [
        '# mine\r\nmodel = "m"  # why\r\n\r\n[projects."C:\\\\我的"]\r\ntrust_level = "trusted"\r\n',
        '[mcp_servers.a]\ncommand = "a"\n\n# mine\n[tui]\nx = 1\n\n[mcp_servers.b]\ncommand = "b"',
        'mcp_servers = { a = { command = "a" } }  # mine\nmodel = "m"\n',
        'mcp_servers.a.command = "a"  # mine\nmodel = "m"\n',
    ],
    ids=["crlf", "scattered", "inline", "dotted"],
)
def test_codex_keeps_its_comments_and_settings(home, text):
    after = install_into(home, "codex", text)
    expected = tomllib.loads(text)
    expected.setdefault("mcp_servers", {})["skillrack"] = expected_entry(home, "codex")
    assert tomllib.loads(after) == expected
    assert "# mine" in after
    assert after.count("\r\n") == (after.count("\n") if "\r\n" in text else 0)


def test_a_remote_codex_entry_becomes_local_and_keeps_the_users_choices(home):
    remote = 'url = "http://127.0.0.1:8000/mcp"\nauth = "oauth"\nbearer_token_env_var = "T"\n'
    remote += "required = false\ntool_timeout_sec = 90  # mine\n"
    after = install_into(home, "codex", f'[mcp_servers.skillrack]\n{remote}[mcp_servers.skillrack.env]\nA = "b"\n')
    entry = {**expected_entry(home, "codex"), "required": False, "tool_timeout_sec": 90, "env": {"A": "b"}}
    assert tomllib.loads(after) == {"mcp_servers": {"skillrack": entry}}
    assert "tool_timeout_sec = 90  # mine\n" in after


@pytest.mark.parametrize(
    ("client", "content", "cause"),
    [
        ("zed", b'{\n"a": 1\n"b": 2}', ":3: not valid JSON"),
        ("zed", b"{a: 1}", "a key in double quotes"),
        ("zed", b"[" * 5000, "nested too deeply"),
        ("zed", b'{"context_servers": {"skillrack": {"url": "a", "url": "b"}}}', "would change other settings"),
        ("gemini", "{}".encode("utf-16"), "Save it as UTF-8"),
        ("opencode", b'{"mcp": []}', ":1: mcp must be an object"),
        ("windsurf", b"[]", "the whole file must be an object"),
        ("codex", b"model = gpt", ":1: not valid TOML"),
        ("codex", 'model\u00a0= "m"'.encode(), "no-break space"),
        ("codex", b"[[mcp_servers.skillrack]]", "mcp_servers.skillrack must be a table"),
    ],
    ids=["comma", "bare-key", "deep", "repeated-key", "utf-16", "servers", "document", "toml", "pasted", "entry"],
)
def test_a_broken_file_is_left_alone_with_the_cause_and_the_entry(home, client, content, cause):
    file = home.user / "settings"
    file.write_bytes(content)
    message = home.cli("install", client, "--file", file, status=1).stderr
    assert cause in message
    assert message.endswith(home.cli("install", client, "--print").stdout)
    assert file.read_bytes() == content
    assert os.listdir(home.user) == ["settings"]


def test_doctor_judges_each_clients_entry(home):
    program, *arguments = serve_command(home)
    switched_off = {"command": program, "args": arguments, "enabled": False}
    home.write(usual_file(home, "codex"), tomlkit.dumps({"mcp_servers": {"mine": switched_off}}))
    home.write(usual_file(home, "gemini"), "{")
    home.write(usual_file(home, "opencode"), '{"mcp": {"s": {"command": ["skillrack", "serve"]},}} // mine')
    moved = {"command": program, "args": [*arguments[:-1], str(home.path / "gone.toml")]}
    home.write(usual_file(home, "windsurf"), json.dumps({"mcpServers": {"s": moved}}))
    home.write(usual_file(home, "zed"), '{"context_servers": {"old": {"command": {"path": "x"}}, "odd": 1}}')
    expected = [
        ("codex", "warn", "mine is switched off"),
        ("gemini", "warn", "It was not checked"),
        ("opencode", "fail", "skillrack is not the full path of a program. Run: skillrack install opencode"),
        ("windsurf", "fail", "gone.toml is not the full path of a config file"),
        ("zed", "warn", "has no skillrack entry"),
    ]
    for finding, (client, status, detail) in zip(check_clients(), expected, strict=True):
        assert (finding.check, finding.status) == (client, status)
        assert detail in finding.detail
