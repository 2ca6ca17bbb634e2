"""Older Linux kernels, stood in for by capping the version of Landlock that the server sees.

Ubuntu 22.04 has version 1, Debian 12 has 2, WSL2 has 3 and Ubuntu 24.04 has 4.
"""

import subprocess
import sys

import pytest

from guards import EVALUATE, try_each_guard
from harness import needs, needs_sandbox, params
from skillrack.platforms.support import support

CAPPED = "import landlockpy; landlockpy.abi_version = lambda: {}; from skillrack.cli.main import main; main()"
# A seccomp listener can be held only once in a line of processes, as some container runtimes hold it.
TAKE_LISTENER = """
import seccompy
listener = seccompy.Filter(seccompy.Action.ALLOW, flags=seccompy.FilterFlag.NEW_LISTENER).load()
"""
REFUSE_RESTRICTION = """
import errno, seccompy
calls = seccompy.Filter(seccompy.Action.ALLOW)
calls.errno("landlock_restrict_self", errno.EPERM)
calls.load()
"""


@pytest.fixture(autouse=True)
def _on_linux():
    needs_sandbox()
    needs(support().landlock_abi >= 6, "Linux 6.12 or later")


def cap_landlock(home, abi, first=""):
    home.command = [sys.executable, "-c", first + CAPPED.format(abi)]


def add_evaluator(home, sandbox="require", **permissions):
    home.skill("a", EVALUATE, parameters=params(code="string"), permissions=permissions)
    home.config(sandbox=sandbox, grants={"a": permissions})


@pytest.fixture
def bystander():
    """A process of ours that is no skill's. It leads a group."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as process:
        yield process


@pytest.mark.parametrize("abi", range(1, 7))
async def test_require_accepts_the_kernel_and_each_guard_holds(home, abi):
    cap_landlock(home, abi)
    await try_each_guard(home, barred_by_kernel=("rename", "hard_link") if abi == 1 else ())


@pytest.mark.parametrize("abi", [1, 2])
async def test_a_move_between_writable_folders_works_or_names_the_kernel(home, abi):
    cap_landlock(home, abi)
    add_evaluator(home, write=["${workspace}"])
    home.write("skills/mover/SKILL.md", "---\ndescription: Moves a file.\n---\n")
    home.write("skills/mover/move.py", "import os; os.mkdir('to'); open('file', 'w'); os.rename('file', 'to/file')")
    home.cli("grant", "mover", "--yes")
    move = "open('file', 'w'); {}('file', ctx.workspace / 'moved')"
    async with home.connect() as session:
        await session.data("a", code=move.format("shutil.move"))
        (home.work / "moved").unlink()
        renamed = await session.call("a", code=move.format("os.rename"))
        script = await session.data("mover", script="move.py")
    caveats = [each["detail"] for each in home.cli_json("doctor") if each["status"] != "ok"]
    if abi == 1:
        for message in (renamed["error"]["message"], script["stderr"], *caveats):
            assert "Before Linux 5.19, the kernel does not let" in message
        assert len(caveats) == 1
    else:
        assert ((home.work / "moved").exists(), script["exit_code"], caveats) == (True, 0, [])


@pytest.mark.parametrize("abi", [2, 3])
async def test_a_file_that_may_only_be_read_cannot_be_emptied(home, abi):
    cap_landlock(home, abi)
    add_evaluator(home, read=["${workspace}"])
    file = home.write("work/file", "kept")
    ways = [
        "os.truncate(path, 0)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.open(path, os.O_ACCMODE | os.O_TRUNC)",
        "os.ftruncate(os.open(path, os.O_RDONLY), 0)",
        "os.symlink(path, 'link'); os.truncate('link', 0)",
        "os.truncate(f'/proc/self/fd/{os.open(path, os.O_RDONLY)}', 0)",
    ]
    own = "pathlib.Path('own').write_text('abc'); os.truncate('own', 1); result = open('own').read()"
    async with home.connect() as session:
        for way in ways:
            await session.error("a", code=f"path = {str(file)!r}; {way}")
            assert file.read_text() == "kept", way
        assert await session.data("a", code=own) == "a"


@pytest.mark.parametrize("abi", [4, 6])
async def test_a_skill_can_signal_its_own_processes_alone(home, abi, bystander):
    cap_landlock(home, abi)
    add_evaluator(home)
    pid = bystander.pid
    refused = [
        f"os.kill({pid}, signal.SIGTERM)",
        f"os.killpg({pid}, signal.SIGTERM)",
        f"signal.pidfd_send_signal(os.pidfd_open({pid}), signal.SIGTERM)",
        f"assert ctypes.CDLL(None).tgkill({pid}, {pid}, signal.SIGTERM) == 0",
        f"assert ctypes.CDLL(None).sigqueue({pid}, signal.SIGTERM, None) == 0",
        f"subprocess.run(['bash', '-c', 'kill {pid}'], check=True)",
    ]
    by_ownership = f"""if True:
        ours, theirs = socket.socketpair()
        fcntl.fcntl(ours, fcntl.F_SETOWN, {pid})
        fcntl.fcntl(ours, fcntl.F_SETFL, os.O_ASYNC)
        theirs.send(b'x')
    """
    allowed = """if True:
        near, far = (subprocess.Popen(['sleep', '60'], start_new_session=leaves) for leaves in (False, True))
        near.terminate()
        os.killpg(far.pid, signal.SIGKILL)
        signal.pthread_kill(threading.get_ident(), 0)
        result = [near.wait(), far.wait(), subprocess.run(['timeout', '0.1', 'sleep', '60']).returncode]
    """
    imports = "import fcntl, signal, threading\n"
    async with home.connect() as session:
        for code in refused:
            await session.error("a", code=imports + code)
        await session.call("a", code=imports + by_ownership)
        assert await session.data("a", code=imports + allowed) == [-15, -9, 124]
        assert bystander.poll() is None
        add_evaluator(home, sandbox="off")
        await session.data("a", code=imports + by_ownership)
        assert bystander.wait() == -29  # SIGIO


async def test_without_the_broker_an_old_kernel_reports_its_gap_in_signals(home):
    cap_landlock(home, 4, first=TAKE_LISTENER)
    home.skill("a")
    home.config(sandbox="require")
    assert "signals are not confined before Linux 6.12" in home.cli_json("call", "a", status=1)["error"]["message"]


async def test_a_worker_that_cannot_be_confined_runs_no_code_and_names_the_doctor(home):
    cap_landlock(home, 6, first=REFUSE_RESTRICTION)
    home.skill("a", "print('imported', flush=True)\ndef run(): pass")
    async with home.connect() as session:
        error = await session.error("a")
    assert error["code"] == "unavailable"
    assert "cannot start in the sandbox" in error["message"]
    assert error["message"].endswith("skillrack doctor")
    assert "imported" not in home.stderr
    assert "cannot start in the sandbox" in home.cli("doctor", status=1).stdout
