"""Each guard refuses, and the same access succeeds with its grant or with the sandbox off."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import skillrack
from guards import EVALUATE, try_each_guard
from harness import Home, eventually, is_gone, needs, needs_sandbox, params

NOBODY = 65534


@pytest.fixture(autouse=True)
def _on_linux():
    needs_sandbox()


@pytest.fixture(scope="module")
def public_python():
    """A Python with our packages that another user can run: root's own may lie in a closed home."""
    system = shutil.which(f"python{sysconfig.get_python_version()}", path="/usr/local/bin:/usr/bin")
    if all(folder.stat().st_mode & 0o001 for folder in Path(sys.base_prefix, "bin").parents):
        system = system or sys.executable
    needs(system and shutil.which("setpriv"), "setpriv and a system Python of this version")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        subprocess.run([system, "-m", "venv", "--without-pip", folder], check=True)
        [packages] = Path(folder).glob("lib/*/site-packages")
        leave_out = shutil.ignore_patterns("*.pth", "skillrack", "mypy*", "pip")
        shutil.copytree(sysconfig.get_path("purelib"), packages, ignore=leave_out, dirs_exist_ok=True)
        shutil.copytree(Path(skillrack.__file__).parent, packages / "skillrack")
        yield f"{folder}/bin/python"


@pytest.fixture(params=["root", "unprivileged"])
def any_user(request):
    is_root = os.geteuid() == 0
    needs(is_root or request.param == "unprivileged", "root")
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder).resolve())
        if is_root and request.param == "unprivileged":
            as_nobody = [shutil.which("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            home.command = [*as_nobody, request.getfixturevalue("public_python"), "-m", "skillrack"]
            home.uid = NOBODY
        yield home
        print(home.stderr if home.stderr_file.exists() else "")


async def test_each_guard_refuses_until_granted_or_off(any_user):
    await try_each_guard(any_user)


async def test_memory_is_capped_however_it_is_taken(any_user):
    home = any_user
    home.skill("a", EVALUATE, parameters=params(code="string"))
    shared = "m = mmap.mmap(-1, 300 << 20)\nfor _ in range(300): m.write(b'x' * 2**20)\ntime.sleep({})"
    child = "held = b'x' * (60 << 20); import time; time.sleep({})"
    start = f"subprocess.Popen([sys.executable, '-c', {child!r}], start_new_session=True)"
    children = f"[each.wait() for each in [{start} for _ in range(4)]]"
    undumpable = "ctypes.CDLL(None).prctl(4, 0)\n" + shared  # Which hides its memory map from the server.
    ways = ["held = b'x' * (300 << 20)", shared, children, undumpable]
    home.config(limits={"max_memory_mb": 128})
    home.hand_over()
    async with home.connect() as session:
        for way in ways:
            error = await session.error("a", code=way.format(20))
            assert (error["code"], "max_memory_mb" in error["message"]) == ("too_large", True)
        await session.error("a", code="resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))")
        home.config(limits={"max_memory_mb": 1024})
        home.hand_over()
        for way in ways:
            await session.data("a", code=way.format(1))


async def test_ordinary_code_works_confined(home):
    code = """if True:
        import asyncio, concurrent.futures, datetime, getpass, mimetypes, platform, ssl, tarfile, uuid, zoneinfo
        import psutil, pydantic
        assert getpass.getuser() and psutil.Process().memory_info().rss
        assert sys.prefix in subprocess.check_output(["python3", "-c", "import sys; print(sys.prefix)"], text=True)
        assert ssl.create_default_context().cert_store_stats()["x509_ca"]
        assert sqlite3.connect(ctx.data_dir / "db").execute("PRAGMA journal_mode = WAL").fetchone() == ("wal",)
        assert mimetypes.guess_type("a.json")[0] and platform.platform() and uuid.uuid4()
        assert pydantic.TypeAdapter(int).validate_python("1") == asyncio.run(asyncio.sleep(0, 1))
        with tempfile.TemporaryDirectory() as folder:
            script = pathlib.Path(folder, "script")
            script.write_text("#!/bin/sh\\necho from a child >/dev/stdout 2>/dev/null")
            script.chmod(0o4755)
            os.utime(script, (5, 7))
            copy = shutil.move(shutil.copy2(script, f"{folder}/copy"), ctx.data_dir)
            with tarfile.open(f"{folder}/t", "w") as archive: archive.add(copy, "unpacked")
            shutil.unpack_archive(f"{folder}/t", folder, "tar")
            status = os.stat(f"{folder}/unpacked")
            result = [subprocess.check_output([copy], text=True), oct(status.st_mode), status.st_mtime]
        result.append(subprocess.check_output([sys.executable, "-c", "import ssl; print(1)"], text=True))
        result.append(str(datetime.datetime(2026, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Shanghai")).utcoffset()))
    """
    home.skill("a", EVALUATE, parameters=params(code="string"))
    async with home.connect() as session:
        assert await session.data("a", code=code) == ["from a child\n", "0o100755", 7, "1\n", "8:00:00"]


async def test_imports_are_confined_too_at_a_first_call_and_on_trial(home):
    peek = f"open({str(home.write('private', 'dummy'))!r})\ndef run(): return 'peeked'"
    home.skill("first", peek)
    home.skill("edited")
    async with home.connect() as session:
        assert "permissions.read" in (await session.error("first"))["message"]
        home.skill("edited", peek)
        assert await session.data("edited") == "ok"
        assert [problem["line"] for problem in await session.problems()] == [1, 1]


async def test_a_changed_grant_applies_from_the_next_call_and_ends_the_old_worker(home):
    asks = {"write": ["${workspace}/out"]}
    home.skill("a", EVALUATE, parameters=params(code="string"), permissions=asks)
    home.config(grants={"a": asks})
    write = "(ctx.workspace / 'out/x').touch(); result = os.getpid()"
    async with home.connect() as session:
        first = await session.data("a", code=write)
        shutil.rmtree(home.work)
        second = await session.data("a", code=write)
        home.config()
        assert (await session.error("a", code=write))["code"] == "permission_denied"
        await eventually(lambda: is_gone(first) and is_gone(second))
        home.skill("a", EVALUATE, parameters=params(code="string"))
        home.config(grants={"a": asks})
        assert (await session.error("a", code=write))["code"] == "permission_denied"


async def test_a_grant_that_would_undo_the_others_is_refused(home):
    home.write("keys/token", "dummy")
    (home.work / "in").symlink_to(home.stderr_file.parent)
    cases = {
        ("read", str(home.path)): "expose the config",
        ("read", f"{home.state}/data"): "expose the state folder",
        ("read", f"{home.path}/keys"): "expose a secret file",
        ("read", "/proc/1"): "environment",
        ("read", "${workspace}/in"): "through a symlink",
        ("write", "."): "make code writable",
        ("write", f"{home.skills}/new"): "make code writable",
        ("write", sysconfig.get_path("purelib")): "make code writable",
    }
    grants = {f"s{number}": {kind: [path]} for number, (kind, path) in enumerate(cases)}
    for name, asks in grants.items():
        home.skill(name, permissions=asks)
    home.config(grants={"*": {"read": ["/"], "write": ["/"]}}, secrets={"TOKEN": "file:keys/token"})
    async with home.connect() as session:
        for name, reason in zip(grants, cases.values(), strict=True):
            error = await session.error(name)
            assert (error["code"], reason in error["message"]) == ("permission_denied", True), error
    assert {entry["status"] for entry in home.cli_json("list")["skills"]} == {"refused"}
    assert "expose the config" in home.cli("grant", "s0", "--yes", status=1).stderr
    assert f"the workspace {home.path} would expose" in home.cli("list", "--workspace", ".").stdout


async def test_a_skill_folder_does_not_open_what_lies_inside_it(home):
    outer = home.skill("outer", EVALUATE, parameters=params(code="string"))
    home.skill("outer/inner")
    home.write(outer / "data/notes", "mine")
    home.write(outer / "data/token", "dummy")
    (outer / "theirs.py").symlink_to(outer / "inner/handler.py")
    (outer / "common.py").symlink_to(home.write(home.skills / "common.py", "VALUE = 'shared'"))
    home.config(secrets={"TOKEN": "file:skills/outer/data/token"})
    async with home.connect() as session:
        assert await session.data("outer", code="result = (HERE / 'data/notes').read_text()") == "mine"
        assert await session.data("outer", code="from common import VALUE as result") == "shared"
        for code in ("open(HERE / 'data/token')", "open(HERE / 'inner/handler.py')", "import theirs"):
            assert (await session.error("outer", code=code))["code"] == "permission_denied"


WITHOUT_LANDLOCK = """
import errno, os, sys, seccompy
calls = seccompy.Filter(seccompy.Action.ALLOW)
calls.errno("landlock_create_ruleset", errno.ENOSYS)
calls.load()
os.execv(sys.executable, [sys.executable, "-m", "skillrack", *sys.argv[1:]])
"""


async def test_without_landlock_auto_warns_once_and_require_refuses(home):
    home.command = [sys.executable, "-c", WITHOUT_LANDLOCK]
    home.skill("a")
    async with home.connect() as session:
        assert [await session.data("a"), await session.data("a")] == ["ok", "ok"]
        home.config(limits={"max_depth": 3})
        assert await session.data("a") == "ok"
    assert home.stderr.count("this kernel has Landlock off") == 1
    found = {each["check"]: each["status"] for each in home.cli_json("doctor")}
    assert (found["read the config"], found["signal the server"], found["send UDP"]) == ("warn", "warn", "ok")
    home.config(sandbox="require")
    assert "Landlock" in home.cli_json("call", "a", status=1)["error"]["message"]
    home.cli("doctor", status=1)


def test_doctor_tries_the_guards_and_checks_the_setup(any_user):
    home = any_user
    home.hand_over()
    healthy = home.cli_json("doctor")
    assert {each["status"] for each in healthy} == {"ok"}
    assert sum(each["detail"] == "refused" for each in healthy) == 18
    home.config(sandbox="off")
    home.skill("a", permissions={"secrets": ["ABSENT"]})
    home.write(home.user / ".cursor/mcp.json", '{"mcpServers": {"s": {"command": "skillrack", "args": ["serve"]}}}')
    home.hand_over()
    findings = home.cli_json("doctor", status=1)
    assert [each["check"] for each in findings if each["status"] == "fail"] == ["grant of a", "secret ABSENT", "cursor"]
    assert sum("NOT refused" in each["detail"] for each in findings) == 17


async def test_root_keeps_no_power_beyond_opening_files(home):
    needs(os.geteuid() == 0, "root")
    home.skill("a", EVALUATE, parameters=params(code="string"))
    held = "result = dict(line.split(':', 1) for line in open('/proc/self/status'))['CapEff'].strip()"
    lower_niceness = "subprocess.run([sys.executable, '-c', 'import os; os.nice(-1)'], check=True)"
    async with home.connect() as session:
        assert int(await session.data("a", code=held), 16) == 2  # CAP_DAC_OVERRIDE
        await session.error("a", code=lower_niceness)
        home.config(sandbox="off")
        assert int(await session.data("a", code=held), 16) > 2


async def test_links_show_nothing_of_files_elsewhere_and_messages_do_not_mislead(home):
    home.write("private/requirements.txt", "--index-url https://user:dummy@packages.example")
    home.write("private/keys.json", '{"dummy_key": 1}')
    (home.skill("requirements") / "requirements.txt").symlink_to(home.path / "private/requirements.txt")
    (home.skills / "manifest").mkdir()
    (home.skills / "manifest/skill.yaml").symlink_to(home.path / "private/keys.json")
    shelved = home.skill("shelved")
    (shelved / "skill.yaml").rename(shelved / "skill.yaml.disabled")
    (home.skill("a", EVALUATE, parameters=params(code="string")) / "theirs.py").symlink_to(shelved / "handler.py")
    async with home.connect() as session:
        problems = await session.problems()
        assert (len(problems), "dummy" in str(problems)) == (2, False)
        assert (await session.error("a", code="import theirs"))["code"] == "permission_denied"
        assert (await session.error("a", code="open('s', 'w'); subprocess.run('./s')"))["code"] == "skill_error"
        typo = await session.error("a", code="sqlite3.connect('nowhere/db')")
        assert (typo["code"], "permissions.read" in typo["message"]) == ("skill_error", True)
        assert (await session.data("a", code="result = os.getcwd()")).startswith(str(home.state))
