"""Servers that others wrote, and servers at a URL, as skills."""

import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import sys

import pytest
from uv import find_uv_bin

from harness import PROJECT, eventually, free_port, needs
from server_skills import program_skill

FASTMCP = """
    import sys
    from fastmcp import FastMCP
    from fastmcp.utilities.types import Image

    server = FastMCP()

    @server.tool
    def add(a: int, b: int = 1) -> int:
        return a + b

    @server.tool
    def draw() -> Image:
        return Image(data=b"picture")

    server.run("http", port=int(sys.argv[1]), show_banner=False)
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.asynccontextmanager
async def running(port, *arguments, env=None):
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=env) as server:
        try:
            await eventually(lambda: is_listening(port) or server.poll() is not None)
            yield
        finally:
            server.kill()


@pytest.mark.parametrize("style", ["handshake", "json", "modern"])
async def test_a_url_server_needs_its_grant_and_is_found_again_after_a_restart(home, style):
    port = free_port()
    launch = (port, PROJECT / "tests/sdk_server.py", port, style)
    headers = {"Authorization": "Bearer ${secret.TOKEN}"}
    program_skill(home, "sdk", server={"url": f"http://127.0.0.1:{port}/moved", "headers": headers})
    home.write("token", "wrong")
    home.config(secrets={"TOKEN": "file:token"})
    assert f"secrets TOKEN; network 127.0.0.1:{port}" in home.cli("call", "sdk_echo", status=1).stdout

    async with home.connect() as session:
        async with running(*launch):
            assert "HTTP 401" in home.cli("grant", "sdk", "--yes").stdout
            home.write("token", "a-token-that-is-long-enough")
            home.cli("list")
            assert await session.data("sdk_echo", word=" 你好") == {"word": " 你好", "cancelled": 0}
            if style != "json":  # A plain answer has no room for progress.
                call = await session.begin("sdk_wait")
                call.cancel()
                await asyncio.wait([call])

                async def was_told():
                    return (await session.data("sdk_echo", word="a"))["cancelled"]

                await eventually(was_told)
        assert "cannot be reached" in (await session.error("sdk_echo", word="a"))["message"]
        async with running(*launch):
            assert (await session.data("sdk_echo", word="again"))["word"] == "again"


async def test_fastmcp_over_http(home):
    needs(os.environ.get("CI"), "CI=true, since it uses the package index")
    packages = home.user / "packages"
    install = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, "--target", packages, "fastmcp>=4,<5"]
    subprocess.run(install, check=True)
    port = free_port()
    program_skill(home, "fast", server={"url": f"http://127.0.0.1:{port}/mcp"})
    env = {**home.env, "PYTHONPATH": str(packages), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    async with running(port, home.write("user/server.py", FASTMCP), port, env=env):
        home.cli("grant", "fast", "--yes")
        async with home.connect() as session:
            assert await session.data("fast_add", a=41) == {"result": 42}
            assert [block.type for block in (await session.client.call_tool("fast_draw")).content][-1] == "image"


async def test_the_examples_and_the_git_server_work_as_published(home):
    needs(os.environ.get("CI"), "CI=true, since it uses the package index")
    needs(shutil.which("npm") and shutil.which("git"), "Node.js and git")
    shutil.copytree(PROJECT / "examples/servers/skills", home.skills, dirs_exist_ok=True)
    git = {"dependencies": ["mcp-server-git"], "server": {"command": "mcp-server-git"}}
    program_skill(home, "vcs", permissions={"write": ["${workspace}"]}, **git)
    for repository in (home.work, home.user):
        subprocess.run(["git", "init", "-q", repository], check=True)
    home.write("work/a.txt", "one\ntwo\n")
    for name in ("memory", "line_count", "vcs"):
        assert "warning" not in home.cli("grant", name, "--yes").stdout
    assert home.cli_json("test")["passed"] == 5

    async with home.connect() as session:
        ada = {"name": "艾达", "entityType": "person", "observations": []}
        await session.data("memory_create_entities", entities=[ada])
        await session.data("vcs_git_add", repo_path=str(home.work), files=["a.txt"])
        await session.data("vcs_git_commit", repo_path=str(home.work), message="First")
        assert "First" in str(await session.data("vcs_git_log", repo_path=str(home.work)))
        await session.error("vcs_git_status", repo_path=str(home.user))
    assert home.cli_json("call", "memory_read_graph")["data"]["entities"] == [ada]
