"""Installs the package as users do. Needs a package index, so outside CI it runs only when asked for."""

import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from harness import PROJECT, needs


@pytest.mark.timeout(900)
@pytest.mark.parametrize("way", ["wheel", "git"])
async def test_installed_outside_the_checkout_init_then_serve_works(home, way):
    needs(os.environ.get("CI") and shutil.which("git") and (PROJECT / ".git").exists(), "CI=true and a git checkout")
    programs = home.path / "bin"
    package = f"git+{PROJECT.as_uri()}"
    if way == "wheel":
        subprocess.run([find_uv_bin(), "build", "-q", "--wheel", "--out-dir", home.user, PROJECT], check=True)
        [package] = home.user.glob("*.whl")
    folders = {"UV_TOOL_DIR": str(home.path / "tools"), "UV_TOOL_BIN_DIR": str(programs)}
    install = [find_uv_bin(), "tool", "install", "-q", "--python", sys.executable, package]
    subprocess.run(install, env=os.environ | folders, check=True)
    subprocess.run([programs / "skillrack", "init", "mine"], cwd=home.path, env=home.env, check=True)
    flags = ["--config", "mine/skillrack.toml"]
    async with home.connect(command=[str(programs / "skillrack")], flags=flags) as session:
        assert await session.names() == ["csv_query", "get_result", "text_search", "time_convert"]
        assert (await session.data("csv_query", path="sales.csv", sql="SELECT count(*) FROM data"))["rows"] == [[8]]
    assert [record["skill"] for record in home.cli_json("log", *flags)] == ["csv_query"]
