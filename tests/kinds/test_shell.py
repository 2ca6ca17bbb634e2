"""A SKILL.md skill with a shell: its commands, its working folder and its guards."""

import asyncio
import base64
import os
import socket
import sys
from contextlib import ExitStack

import pytest

from agent_skills import guide, skill_md
from harness import eventually, is_gone, needs_sandbox, posix_only
from servers import web

WORKSPACE = ["${workspace}"]
PNG = b"\x89PNG\r\n\x1a\n\0"


def with_shell(home, files=None, settings=None, **grant):
    guide(home, "maker", skill_md("maker"), files)
    home.config(grants={"maker": {"shell": True, **grant}}, **(settings or {}))


def names(data):
    return [file["name"] for file in data["files"]]


async def test_the_model_writes_a_program_runs_it_and_looks_at_its_picture(home):
    needs_sandbox()
    with_shell(home, {"lib/ink.py": f"PNG = {PNG!r}"}, write=WORKSPACE)
    home.write("work/old.txt", "untouched")
    async with home.connect() as session:
        tool = (await session.tools())["maker"]
        assert list(tool.input_schema["properties"]) == ["file", "script", "args", "stdin", "command", "write"]
        assert tool.annotations is None
        first = await session.data("maker")
        assert first["workdir"] == str(home.work)
        assert all(words in first["note"] for words in ("bash", "$SKILL_DIR", "Installed: python", "workspace"))

        program = "import sys, lib.ink\nopen('图/a.png', 'wb').write(lib.ink.PNG)\nprint(sys.stdin.read())"
        files = [{"path": "图/make.py", "text": program}]
        data = await session.data("maker", write=files, command="python 图/make.py | tr a-z A-Z", stdin="你好 ada")
        assert data == {
            "exit_code": 0,
            "stdout": "你好 ADA\n",
            "stderr": "",
            "truncated": False,
            "files": [
                {"name": "图/a.png", "path": str(home.work / "图/a.png"), "bytes": len(PNG)},
                {"name": "图/make.py", "path": str(home.work / "图/make.py"), "bytes": len(program.encode())},
            ],
        }
        picture = (await session.client.call_tool("maker", {"file": "图/a.png"})).content[1]
        assert (picture.type, picture.mime_type, base64.b64decode(picture.data)) == ("image", "image/png", PNG)
        assert await session.data("maker", file="${workspace}/old.txt") == "untouched"
        assert await session.data("maker", file="lib/ink.py") == f"PNG = {PNG!r}"
        assert (await session.error("maker", file="none.png"))["code"] == "invalid_arguments"


async def test_files_names_what_each_call_made_or_changed_and_nothing_else(home):
    needs_sandbox()
    with_shell(home, {"template.txt": "t"}, write=WORKSPACE)
    for name in ("deep/er/edited", "moved", "future", "kept"):
        home.write(f"work/{name}", "x")
    os.utime(home.work / "future", (2**32, 2**32))
    os.utime(home.skills / "maker/template.txt", (1, 1))
    async with home.connect() as session:
        assert names(await session.data("maker", command="cat kept")) == []
        command = "echo y >> deep/er/edited; mv moved new; cp -p $SKILL_DIR/template.txt .; touch .hidden"
        assert names(await session.data("maker", command=command)) == ["deep/er/edited", "new", "template.txt"]
        for number in range(20):  # Each is written within a tick of the call's start.
            home.write(f"work/users{number}", "x")
            assert names(await session.data("maker", command=f"touch {number}")) == [str(number)]
        many = await session.data("maker", command="touch many{1..300}")
        assert (len(many["files"]), many["files_truncated"]) == (200, True)


async def test_without_the_workspace_it_has_a_lasting_folder_that_its_scripts_share(home):
    needs_sandbox()
    script = "import sys\nprint(open('note').read(), sys.argv[1:], sys.stdin.read())"
    with_shell(home, {"scripts/show.py": script})
    async with home.connect() as session:
        workdir = (await session.data("maker"))["workdir"]
        assert workdir == str(home.state / "data/maker/work")
        assert names(await session.data("maker", write=[{"path": "note", "text": "a\r\nb"}])) == ["note"]
    assert (home.state / "data/maker/work/note").read_bytes() == b"a\r\nb"
    async with home.connect() as session:
        data = await session.data("maker", script="scripts/show.py", args=["--out=${workspace}/x"], stdin="in")
        assert data["stdout"] == f"a\nb ['--out={home.work}/x'] in\n"
        missed = await session.data("maker", command="python scripts/show.py")
        assert missed["stderr"].endswith('The script is at "$SKILL_DIR/scripts/show.py".')


async def test_arguments_that_cannot_work_are_refused_by_name(home):
    with_shell(home, {"a.py": ""}, shell="unconfined")
    async with home.connect() as session:
        for arguments, fields in [
            ({"command": "true", "script": "a.py"}, ["script", "command"]),
            ({"command": "true", "file": "a.py"}, ["file", "command"]),
            ({"command": "true", "args": ["x"]}, ["script"]),
            ({"stdin": "x"}, ["stdin"]),
            ({"command": "a\0"}, ["command"]),
            ({"write": [{"path": "a\0", "text": ""}]}, ["write"]),
            ({"write": [{"path": "a", "text": ""}, {"path": "a/b", "text": ""}]}, ["write"]),
        ]:
            error = await session.error("maker", **arguments)
            assert (error["code"], error["fields"]) == ("invalid_arguments", fields)


@posix_only
async def test_a_command_cannot_flood_hang_or_outlive_its_call(home):
    with_shell(home, {"skill.yaml": "timeout: 3"}, shell="unconfined")
    async with home.connect() as session:
        flood = await session.data("maker", command="yes | head -c 9000000", stdin="unread" * 100_000)
        assert (flood["truncated"], len(flood["stdout"])) == (True, 65536)
        left = await session.data("maker", command="sleep 600 & echo $!")
        await eventually(lambda: is_gone(int(left["stdout"])))
        await session.data("maker", command="mkfifo pipe; head -c 6000000 /dev/zero > big")
        assert (await session.error("maker", file="pipe"))["code"] == "invalid_arguments"
        assert (await session.error("maker", file="big"))["code"] == "too_large"
        assert (await session.error("maker", command="sleep 600"))["code"] == "timeout"
        assert (await session.data("maker", command="exit 7"))["exit_code"] == 7


def guarded_commands(home, stack):
    """By guard, a command that works with no sandbox."""
    outside = home.path / "outside"
    for file in ("outside/file", "secret", "state/data/other/kept"):
        home.write(file, "dummy")
    home.skill("other")
    (home.work / "link").symlink_to(outside / "file")
    site = stack.enter_context(web())
    unix = stack.enter_context(socket.create_server(str(outside / "s"), family=socket.AF_UNIX))
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))

    def python(code):
        return f'python -c "import socket; {code}"'

    return {
        "read": f"cat {outside}/file",
        "list": f"ls {outside}",
        "write": f"echo x > {outside}/new",
        "chmod": f"chmod 644 {outside}/file",
        "link": "cat link",
        "hard link": f"ln {outside}/file same && cat same",
        "own folder": "echo x >> $SKILL_DIR/notes.txt",
        "other skill": f"cat {home.skills}/other/handler.py",
        "other's data": f"cat {home.state}/data/other/kept",
        "config": f"cat {home.config_file}",
        "secret file": f"cat {home.path}/secret",
        "environment": f"cat /proc/{os.getpid()}/environ",
        "command line": f"cat /proc/{os.getpid()}/cmdline",
        "process status": f"cat /proc/{os.getpid()}/status",
        "signal": f"kill -0 {os.getpid()}",
        "tcp": f": < /dev/tcp/127.0.0.1/{site.server_port}",
        "udp": f"echo x > /dev/udp/127.0.0.1/{udp.getsockname()[1]}",
        "unix socket": python(f"socket.socket(socket.AF_UNIX).connect('{unix.getsockname()}')"),
        "listen": python("socket.create_server(('127.0.0.1', 0))"),
        "named unix socket": python("socket.create_server('mine', family=socket.AF_UNIX)") + " && test -S mine",
    }


@pytest.mark.parametrize(("sandbox", "is_refused"), [("require", True), ("off", False)])
async def test_each_guard_refuses_a_command_that_works_without_it(home, sandbox, is_refused):
    needs_sandbox()
    settings = {"sandbox": sandbox, "secrets": {"TOKEN": "file:secret"}}
    with_shell(home, {"notes.txt": ""}, settings, shell=True if is_refused else "unconfined", write=WORKSPACE)
    with ExitStack() as stack:
        commands = guarded_commands(home, stack)
        async with home.connect() as session:
            for guard, command in commands.items():
                data = await session.data("maker", command=command)
                assert (data["exit_code"] != 0) == is_refused, (guard, data)
                assert not is_refused or "dummy" not in data["stdout"]


async def test_write_and_file_are_confined_like_a_command(home):
    needs_sandbox()
    with_shell(home, write=WORKSPACE)
    kept = home.write("outside/file", "dummy")
    (home.work / "link.png").symlink_to(kept)
    async with home.connect() as session:
        for path in (str(kept), "../outside/file", "link.png", "$SKILL_DIR/SKILL.md", str(home.config_file)):
            error = await session.error("maker", write=[{"path": path, "text": "x"}], command="touch ran")
            assert error["code"] == "permission_denied"
        for path in (str(kept), "../outside/file", "link.png", str(home.config_file)):
            assert (await session.error("maker", file=path))["code"] == "permission_denied"
    assert (kept.read_text(), (home.work / "ran").exists()) == ("dummy", False)


async def test_a_skill_with_a_shell_gets_no_secret_even_in_its_scripts(home):
    needs_sandbox()
    home.env["TOKEN"] = "a-dummy-token-value"
    files = {
        "length.py": "import os\nprint(len(os.environ.get('TOKEN', '')))",
        "skill.yaml": "permissions: {secrets: [TOKEN]}",
    }
    with_shell(home, files, shell=False, scripts=True, secrets=["TOKEN"])
    async with home.connect() as session:
        assert (await session.data("maker", script="length.py"))["stdout"] == "19\n"
        assert "gets no secret" in home.cli("grant", "maker", "--shell", "--yes").stdout
        assert (await session.data("maker", script="length.py"))["stdout"] == "0\n"
        assert "A-DUMMY" not in (await session.data("maker", command="env | tr a-z A-Z"))["stdout"]
        assert (await session.data("maker", command="echo ${#TOKEN}"))["stdout"] == "0\n"
    [warning] = home.cli_json("list")["warnings"]
    assert "runs without TOKEN" in warning["reason"]


@pytest.mark.parametrize("rest", [{"scripts": True, "direct": True}, None])
async def test_taking_the_shell_away_ends_a_running_command(home, rest):
    needs_sandbox()
    with_shell(home, {"a.py": ""}, write=WORKSPACE)
    async with home.connect() as session:
        call = asyncio.create_task(session.error("maker", command="echo $$ > pid; sleep 50"))
        await eventually(lambda: (home.work / "pid").exists() and (home.work / "pid").read_text())
        home.config(grants={"maker": {**rest, "write": WORKSPACE}} if rest else {})
        error = await call
        assert (error["code"], "shell" in error["message"]) == ("permission_denied", True)
        await eventually(lambda: is_gone(int((home.work / "pid").read_text())))


async def test_where_files_are_not_confined_only_an_explicit_yes_gives_a_shell(home):
    with_shell(home, {"a.py": "print('ran')"}, {"sandbox": "off"})
    assert "shell has no effect" in home.cli("list").stdout
    async with home.connect() as session:
        assert (await session.data("maker", script="a.py"))["stdout"] == "ran\n"
        assert (await session.error("maker", command="echo hi"))["code"] == "permission_denied"

        home.config(sandbox="off")
        assert "delete all your files" in home.cli("grant", "maker", "--shell", "--yes").stdout
        assert "shell" not in home.config_file.read_text()
        assert (await session.data("maker", script="a.py"))["stdout"] == "ran\n"
        assert (await session.error("maker", write=[{"path": "a", "text": ""}]))["code"] == "permission_denied"

        assert "UNCONFINED" in home.cli("grant", "maker", "--shell", stdin="y\n").stdout
        assert 'shell = "unconfined"' in home.config_file.read_text()
        data = await session.data("maker", command='python -c "print(6 * 7, input())" > out.txt', stdin="in\n")
        assert [(file["name"], file["text"]) for file in data["files"]] == [("out.txt", "42 in\n")]
        shells = ("cmd command", "bash command") if sys.platform == "win32" else ("bash command",)
        note = (await session.data("maker"))["note"]
        assert any(words in note for words in shells)


@posix_only
async def test_with_scripts_alone_file_gives_only_what_they_made(home):
    script = f"import os, sys\nopen('a.png', 'wb').write({PNG!r})\nos.symlink(sys.argv[1], 'link')"
    with_shell(home, {"draw.py": script}, shell=False, scripts=True, direct=True, read=WORKSPACE)
    private = home.write("work/private.txt", "dummy")
    async with home.connect() as session:
        [made] = (await session.data("maker", script="draw.py", args=[str(private)]))["files"]
        assert (await session.client.call_tool("maker", {"file": made["path"]})).content[1].type == "image"
        for path in (str(private), made["path"].replace("a.png", "link")):
            assert (await session.error("maker", file=path))["code"] == "invalid_arguments"
