"""Each refusal ends with a command, and once that has been run as printed, the same call works."""

import json
import os
import shutil

import pytest

from agent_skills import guide, run_printed_command, skill_md
from harness import needs, needs_sandbox, posix_only
from indexes import package_server, wheel
from skillrack.workers import symptoms


def tool_in(folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("#!/bin/sh\necho tool ran\n")
    (folder / name).chmod(0o755)
    return folder / name


async def test_each_refused_command_works_after_the_grant_that_it_names(home):
    needs_sandbox()
    needs(shutil.which("node"), "Node.js")
    guide(home, "a", skill_md("a"))
    odd = home.write("out side/it's 文.txt", "x")
    for name in ("by_python", "by_node", "listed/a", "appended", "work/given"):
        home.write(name, "x")
    for name in ("moved_to", "removed", "edited", "versions", "rewritten", "entered"):
        home.write(f"{name}/a", "x")
    by_path = tool_in(home.path / "apps", "by-path")
    tool_in(home.path / "tools", "by-name")
    tool_in(home.path / "tools", "by-python")
    with package_server() as index:
        for name in ("tinylib", "piplib"):
            index.publish(*wheel(name, "1.0"))
        index.publish_npm("tinyjs", "")
        home.config(dependencies=index.settings)
        refused_commands = [
            "true",
            f'cat "{odd}"',
            f"python -c \"open('{home.path}/by_python')\"",
            f"node -e \"fs.readFileSync('{home.path}/by_node')\"",
            f"ls {home.path}/listed > listed",
            f"echo x >> {home.path}/appended",
            f"touch {home.path}/listed/new.txt",
            f"touch mine && mv mine {home.path}/moved_to/",
            f"rm {home.path}/removed/a",
            f"cat {home.path}/edited/a",
            f"sed -i s/x/y/ {home.path}/edited/a",
            f"mkdir {home.path}/versions/v1.2",
            f"python -c \"open('{home.path}/rewritten/a', 'w')\"",
            f"echo 'pip install no' > note; cd {home.path}/entered && cat a",
            "cat $WORKSPACE/given",
            "echo x > $WORKSPACE/made",
            f": < /dev/tcp/127.0.0.1/{index.server_port}",
            "python -c 'import tinylib'",
            "python -c 'import piplib' 2> /dev/null || pip install piplib",
            "node -e 'require(\"tinyjs\")'",
            str(by_path),
            "by-name",
            "python -c 'import subprocess; subprocess.run([\"by-python\"])'",
        ]
        async with home.connect() as session:
            home.env["PATH"] += os.pathsep + str(home.path / "tools")  # The user's, and not the running server's.
            for command in refused_commands:
                envelope = await session.call("a", command=command)
                if command == "true":
                    run_printed_command(home, envelope["error"]["message"].replace("--shell", "--shell --read /usr"))
                else:
                    assert envelope["data"]["exit_code"] != 0, command
                    run_printed_command(home, envelope["data"]["stderr"])
                again = await session.data("a", command=command)
                assert (again["exit_code"], again["stderr"]) == (0, ""), command


async def test_write_and_file_name_their_grant_and_a_closed_path_names_none(home):
    needs_sandbox()
    guide(home, "a", skill_md("a"))
    guide(home, "twin/a", skill_md("a"))
    home.config(grants={"a": {"shell": True, "path": "skills/a"}})
    photo = str(home.write("photos/a.txt", "seen"))
    async with home.connect() as session:
        run_printed_command(home, (await session.error("a", file=photo))["message"])
        assert await session.data("a", file=photo) == "seen"
        files = [{"path": "${workspace}/a.txt", "text": "made"}]
        run_printed_command(home, (await session.error("a", write=files))["message"])
        assert (await session.data("a", write=files))["files"][0]["path"] == str(home.work / "a.txt")

        piped = await session.data("a", command="python -c 'import sklearn' 2>&1 | tail -1")
        assert (piped["exit_code"], "--package scikit-learn" in piped["stderr"]) == (0, True)

        closed = (await session.data("a", command=f"cat {home.config_file}"))["stderr"]
        assert ("No grant can allow that" in closed, "skillrack grant" in closed) == (True, False)


@posix_only
def test_the_command_works_for_a_name_that_looks_like_a_flag(home):
    guide(home, "-x", skill_md("-x"), {"a.py": ""})
    call = ("call", "--json", "--args", '{"script": "a.py"}', "--", "-x")
    run_printed_command(home, json.loads(home.cli(*call, status=1).stdout)["error"]["message"])
    assert json.loads(home.cli(*call).stdout)["data"]["exit_code"] == 0


async def test_a_handler_is_told_the_whole_command(home):
    needs_sandbox()
    home.skill("imports", "import tinylib\ndef run(): return tinylib.VERSION")
    home.skill("declines", "from skillrack import SkillError\ndef run(): raise SkillError('Order: A1: not found')")
    home.skill("reads", f"def run(): return open({str(home.write('given.txt', 'x'))!r}).read()")
    with package_server() as index:
        index.publish(*wheel("tinylib", "1.0"))
        home.config(dependencies=index.settings)
        async with home.connect() as session:
            run_printed_command(home, (await session.error("imports"))["message"])
            assert await session.data("imports") == "1.0"
            assert (await session.error("declines"))["message"] == "Order: A1: not found"

            message = (await session.error("reads"))["message"]
            manifest = f"description: Reads.\npermissions: {{read: [{home.path}/given.txt]}}"
            home.write("skills/reads/skill.yaml", manifest)  # As the message tells its author to.
            run_printed_command(home, message)
            assert await session.data("reads") == "x"


@pytest.mark.parametrize(
    ("line", "path", "was_change"),
    [
        ("sh: 1: cannot create /a/b: Permission denied", "/a/b", True),
        ("mkdir: cannot create directory ‘/a/b’: Permission denied", "/a/b", True),
        ("cp: cannot open '/a/b' for reading: Permission denied", "/a/b", False),
        ("cat: /a/b: 权限不够", "/a/b", False),
        ("PermissionError: [Errno 1] Operation not permitted: '/a/b'", "/a/b", False),
        ("python: can't open file '/a/b': [Errno 13] Permission denied", "/a/b", False),
        ("Error: EACCES: permission denied, mkdir '/a/b'", "/a/b", True),
    ],
)
def test_other_wordings_of_a_refused_path(line, path, was_change):
    assert symptoms.denied_paths(line) == [(path, was_change, False)]
