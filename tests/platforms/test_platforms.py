"""What differs most between Windows, macOS and Linux. Each test here runs on all three."""

import asyncio
import os
import re
import shutil

import pytest

from harness import Home, Wire, eventually, interpreter_of, is_gone, params

GREET = "def run(name, ctx): return [{!r}, name, len(ctx.secret('TOKEN'))]"
ASKS = {"secrets": ["TOKEN"]}


@pytest.mark.parametrize("transport", ["stdio", "sse"])
async def test_a_folder_is_added_granted_edited_and_kept_from_looping(home, transport):
    home.env["TOKEN"] = "dummy-value"
    async with home.connect(transport) as session:
        assert await session.names() == []
        folder = home.skill("greet", GREET.format("Hello"), parameters=params(name="string"), permissions=ASKS)
        assert (await session.error("greet", name="Ada"))["code"] == "permission_denied"
        home.config(grants={"greet": ASKS}, secrets={"TOKEN": "env:TOKEN"})
        assert await session.data("greet", name="Ada") == ["Hello", "Ada", 11]

        home.write(folder / "handler.py", GREET.format("你好"))
        assert await session.data("greet", name="小明") == ["你好", "小明", 11]

        home.skill("ping", "async def run(ctx): return await ctx.call('pong')", permissions={"calls": ["pong"]})
        home.skill("pong", "async def run(ctx): return await ctx.call('ping')", permissions={"calls": ["ping"]})
        error = await session.error("ping")
        assert (error["code"], error["chain"]) == ("call_loop", ["ping", "pong", "ping"])


async def test_paths_with_spaces_and_chinese_work_under_a_legacy_code_page(tmp_path):
    root = tmp_path.resolve() / "我的 文件"
    root.mkdir()
    home = Home(root)
    # On Windows, turning UTF-8 mode off leaves the system's code page.
    home.env |= {"PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    code = """
        def run(text, ctx):
            print(text)
            (ctx.workspace / "新 文件.txt").write_text(text)
            return [open(ctx.workspace / "新 文件.txt").read(), ctx.secret("TOKEN") == "假的 密码"]
    """
    asks = {"write": ["${workspace}"], **ASKS}
    home.skill("日常 工具/save", code, parameters=params(text="string"), permissions=asks, description="保存文字")
    home.write("skills/日常 工具/echo/SKILL.md", "---\ndescription: 回声\n---\n说明")
    home.write("skills/日常 工具/echo/脚本 一.py", "import sys; print(sys.argv[1])")
    home.cli("grant", "save", "--yes")
    home.cli("grant", "echo", "--yes")
    home.cli("secret", "set", "TOKEN", "--file", stdin="假的 密码\n")

    async with home.connect() as session:
        assert await session.data("save", text="订单 ✓") == ["订单 ✓", True]
        assert (await session.data("echo", script="脚本 一.py", args=["你好 世界"]))["stdout"] == "你好 世界\n"
        await eventually(lambda: "[save] 订单 ✓" in home.stderr)
    assert (home.work / "新 文件.txt").read_text(encoding="utf-8") == "订单 ✓"
    assert home.cli_json("call", "save", "--args", '{"text": "界"}')["data"] == ["界", True]
    assert "保存文字" in home.cli("list", "save").stdout
    assert home.cli_json("log")[0]["arguments"] == {"text": "订单 ✓"}


WAITS = """
    import time
    def run(wait, ctx):
        ctx.progress(0)
        while wait and not (ctx.workspace / "go").exists():
            time.sleep(0.02)
        return {!r}
"""


async def test_a_folder_can_be_replaced_and_deleted_while_its_worker_runs(home):
    manifest = {"parameters": params(wait="boolean"), "permissions": {"read": ["${workspace}"]}}
    home.config(grants={"a": manifest["permissions"]})
    folder = home.skill("a", WAITS.format("old"), **manifest)
    replacement = home.skill("../download/a", WAITS.format("new"), **manifest)
    async with home.connect() as session:
        old = await session.begin("a", wait=True)
        shutil.rmtree(folder)
        replacement.rename(folder)
        new = await session.begin("a", wait=True)
        assert await session.data("a", wait=False) == "new"

        shutil.rmtree(folder.rename(home.path / "bin"))
        assert await session.names() == []
        (home.work / "go").touch()
        assert [(await old)["data"], (await new)["data"]] == ["old", "new"]


# The middle process exits at once, so the last has no parent and none of the worker's variables to be found by.
ORPHANS = """
    import os, subprocess, sys, time
    NAP = "import os, time; print('orphan', os.getpid(), flush=True); time.sleep(600)"
    START = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {NAP!r}])"
    def run(ctx):
        needed = {name: os.environ[name] for name in os.environ.keys() & {"SYSTEMROOT"}}
        subprocess.run([sys.executable, "-c", START], env=needed, stdout=sys.stderr)
        time.sleep(600)
"""


async def orphan(home):
    found = await eventually(lambda: re.search(r"orphan (\d+)\s", home.stderr))
    return int(found[1])


async def test_an_orphan_with_a_cleared_environment_ends_at_a_timeout(home):
    home.skill("a", ORPHANS, timeout=8 if os.name == "nt" else 3)
    async with home.connect() as session:
        assert (await session.error("a"))["code"] == "timeout"
        pid = await orphan(home)
        await eventually(lambda: is_gone(pid))


async def test_an_orphan_with_a_cleared_environment_ends_with_a_killed_server(home):
    home.skill("a", ORPHANS, timeout=600)
    async with home.process() as server:
        call = asyncio.create_task((await Wire(server).start()).call("a"))
        pid = await orphan(home)
        assert not is_gone(pid)
        call.cancel()
        interpreter_of(server).kill()
        await eventually(lambda: is_gone(pid))


async def test_a_worker_over_the_memory_cap_is_stopped(home):
    code = "import time\ndef run(seconds):\n    held = b'x' * (200 << 20)\n    time.sleep(seconds)"
    home.skill("a", code, parameters=params(seconds="number"))
    async with home.connect() as session:
        await session.data("a", seconds=0)
        home.config(limits={"max_memory_mb": 128})
        assert (await session.error("a", seconds=20))["code"] == "too_large"


def test_time_zones_need_no_system_files(home):
    code = """
        import datetime, zoneinfo
        def run():
            zoneinfo.reset_tzpath([])
            return datetime.datetime(2026, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Shanghai")).isoformat()
    """
    home.skill("a", code)
    assert home.cli_json("call", "a")["data"] == "2026-01-01T00:00:00+08:00"


def test_doctor_finds_no_fault(home):
    findings = home.cli_json("doctor")
    assert {"check": "go past the memory cap", "status": "ok", "detail": "refused"} in findings
