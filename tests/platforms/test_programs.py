"""Ordinary programs work in the sandbox, and a granted one opens only what it was installed with."""

import json
import os
import shutil

import pytest

from agent_skills import guide, skill_md, write_files
from harness import needs, needs_sandbox


@pytest.fixture(autouse=True)
def skill(home):
    needs_sandbox()
    guide(home, "a", skill_md("a"), {"skill.yaml": "timeout: 150"})


def install(folder, files):
    write_files(folder, files)
    for name in files:
        (folder / name).chmod(0o755)


async def test_node_git_pandoc_and_libreoffice_work_confined(home):
    needs(all(map(shutil.which, ("node", "git", "pandoc", "soffice"))), "Node.js, git, pandoc and LibreOffice")
    home.cli("grant", "a", "--shell", "--program", "pandoc", "--program", "soffice", "--program", "node", "--yes")
    async with home.connect() as session:
        node = await session.data("a", command="node -p 'JSON.stringify([os.userInfo().uid, process.memoryUsage()])'")
        uid, memory = json.loads(node["stdout"])
        assert uid == os.getuid()
        assert memory["rss"] > memory["heapUsed"] > 0

        own = "import os; print(open(f'/proc/{os.getpid()}/cmdline').read()[-5:], bool(open('/proc/self/maps').read()))"
        assert (await session.data("a", command="python - word | cat", stdin=own))["stdout"] == "word\0 True\n"

        git = "git init -q r && cd r && touch a && git add a && git commit -qm first && git log --format=%s"
        assert (await session.data("a", command=git))["stdout"] == "first\n"

        convert = "pandoc -o letter.docx && soffice --headless --convert-to pdf letter.docx"
        data = await session.data("a", command=convert, stdin="# Dear Ada")
        assert [file["name"] for file in data["files"]] == ["letter.docx", "letter.pdf"], data
    assert (home.work / "letter.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("prefix", "real", "data"),
    [
        ("conda", "bin/tool", "share/tool/data"),
        ("brew", "Cellar/tool/1.0/bin/tool", "Cellar/library/2.0/lib/data"),
        ("nvm", "lib/node_modules/tool/cli", "lib/node_modules/tool/data"),
        ("Applications", "Tool.app/Contents/MacOS/tool", "Tool.app/Contents/Resources/data"),
    ],
)
async def test_a_program_runs_wherever_it_is_installed_and_its_neighbours_do_not(home, prefix, real, data):
    folder = home.path / prefix
    install(
        folder, {real: f"#!/bin/sh\ncat {folder / data}", data: "tool ran", "bin/other": "#!/bin/sh", "etc/key": "k"}
    )
    if real != "bin/tool":
        (folder / "bin/tool").symlink_to(folder / real)
    home.config(grants={"a": {"shell": True}})
    async with home.connect() as session:
        assert (await session.data("a", command=str(folder / "bin/tool")))["exit_code"] == 126
        home.env["PATH"] = f"{folder}/bin{os.pathsep}{home.env['PATH']}"  # The user's, and not the running server's.
        home.cli("grant", "a", "--program", "tool", "--yes")
        assert (await session.data("a", command="tool"))["stdout"] == "tool ran"
        for command in (f"{folder}/bin/other", f"cat {folder}/etc/key", f"echo >> {folder / data}"):
            assert "Permission denied" in (await session.data("a", command=command))["stderr"]
        home.config(grants={"a": {"shell": True}})
        assert (await session.data("a", command=str(folder / "bin/tool")))["exit_code"] == 126


async def test_a_program_in_the_users_own_bin_does_not_open_their_data(home):
    install(home.user, {".local/bin/tool": "#!/bin/sh\necho ran", ".local/share/keyrings/login": "dummy"})
    home.config(grants={"a": {"shell": True, "programs": ["~/.local/bin/tool"]}})
    async with home.connect() as session:
        data = await session.data("a", command=f"tool; cat {home.user}/.local/share/keyrings/login")
        assert (data["stdout"], data["exit_code"]) == ("ran\n", 1)


@pytest.mark.parametrize("path", ["work/tool", "state/tool", "skills/other/tool", "secret"])
async def test_a_program_cannot_open_what_is_closed_or_lie_where_a_skill_can_replace_it(home, path):
    home.skill("other")
    install(home.path, {path: "#!/bin/sh\necho dummy"})
    home.config(secrets={"TOKEN": "file:secret"}, grants={"a": {"shell": True, "programs": [f"./{path}"]}})
    assert "programs: the program" in home.cli("list").stdout
    async with home.connect() as session:
        assert (await session.data("a", command=f"cat {home.path / path}"))["stdout"] == ""


def test_a_handler_gets_a_granted_program_too(home):
    install(home.path / "apps", {"tool": "#!/bin/sh\necho ran"})
    home.skill("b", "import subprocess\ndef run(): return subprocess.check_output(['tool'], text=True)")
    assert "--program tool" in home.cli_json("call", "b", status=1)["error"]["message"]
    home.cli("grant", "b", "--program", "apps/tool", "--yes")
    assert home.cli_json("call", "b")["data"] == "ran\n"
