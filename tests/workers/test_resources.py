"""Workers that leak or overuse memory, threads, descriptors, processes or the disk, and a server short of them."""

import asyncio
import contextlib
import itertools
import os
import re
import sys

import psutil
import pytest

from harness import PID, SKILLRACK, Wire, eventually, is_gone, linux_only, params, posix_only

LEAKER = """
    import os, resource, sqlite3, threading, time
    from skillrack import SkillError
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    kept = []
    def leak(what, ctx):
        if what == "memory":
            kept.append(bytes(4 << 20))
        elif what == "threads":
            threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
        elif what == "descriptors":
            kept.extend(open(os.devnull) for _ in range(4))
        else:
            try:
                kept.extend(sqlite3.connect(ctx.call_id) for _ in range(4))
                return
            except sqlite3.Error:
                pass
            raise SkillError("The database is away.")
    {prefix}def run(what, ctx):
        leak(what, ctx)
        return os.getpid()
"""


@linux_only
@pytest.mark.parametrize("prefix", ["", "async "])
async def test_a_worker_that_has_leaked_is_replaced_and_no_two_calls_in_a_row_are_lost(home, prefix):
    home.config(limits={"max_memory_mb": 96})
    leaks = ("memory", "threads", "descriptors", "hidden")
    for what in leaks:
        home.skill(what, LEAKER.format(prefix=prefix), parameters=params(what="string"))
    async with home.connect() as session:
        for what in leaks:
            first = await session.data(what, what=what)
            answers = [await session.call(what, what=what) for _ in range(40)]
            assert not any(a["status"] == b["status"] == "error" for a, b in itertools.pairwise(answers)), what
            assert {answer.get("data") for answer in answers} - {first, None}, what
            await eventually(lambda first=first: is_gone(first))


@posix_only
async def test_a_worker_that_has_leaked_is_replaced_though_its_handler_catches_the_error(home):
    code = """
        import os, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        def run():
            try:
                while True:
                    os.dup(0)
            except OSError:
                return os.getpid()
    """
    home.skill("a", code)
    async with home.connect() as session:
        first = await session.data("a")
        await eventually(lambda: is_gone(first))


async def test_an_ordinary_failure_keeps_the_worker(home):
    home.skill("a", "import os\ndef run(n): return [1 / n, os.getpid()]", parameters=params(n="integer"))
    async with home.connect() as session:
        before = await session.data("a", n=1)
        assert (await session.error("a", n=0))["code"] == "skill_error"
        assert await session.data("a", n=1) == before


FILLER = """
    import os, tempfile, time
    def run(how):
        if how == "little":
            with open("little", "wb") as file:
                return file.write(bytes(1 << 20))
        if how == "many":
            for number in range(1000):
                open(str(number), "w").close()
        else:
            os.makedirs("a/b")
            file = tempfile.TemporaryFile() if how == "unnamed" else open("a/b/big", "wb")
            file.write(os.urandom(4 << 20))
            file.flush()
        time.sleep(999)
"""


async def test_a_worker_is_stopped_when_its_temporary_files_pass_the_limit(home):
    home.config(limits={"max_temp_mb": 2})
    home.skill("a", FILLER, parameters=params(how="string"))
    async with home.connect() as session:
        for how in ("big", "many", "unnamed") if sys.platform == "linux" else ("big", "many"):
            error = await session.error("a", how=how)
            assert (error["code"], "limits.max_temp_mb" in error["message"]) == ("too_large", True)
            await eventually(lambda: not list(home.state.glob("tmp/*")))
        assert await session.data("a", how="little") == 1 << 20


async def test_folders_left_by_a_power_cut_are_cleared_and_a_living_servers_are_kept(home):
    home.skill("a", "import os\ndef run():\n    open('kept', 'a').close()\n    os.chdir(os.sep)")
    async with home.connect() as living:
        await living.data("a")
        [kept] = home.state.glob("tmp/*/kept")
        async with home.process(command=home.command) as server:
            await (await Wire(server).start()).call("a")
            doomed = psutil.Process(server.pid).children(recursive=True)
            for process in reversed(doomed):  # All at once, as far as can be: the reaper must get no chance.
                process.suspend()
            server.kill()
            for process in doomed:
                with contextlib.suppress(psutil.NoSuchProcess):  # On Windows, it goes with the server's job.
                    process.kill()
            await eventually(lambda: all(is_gone(process.pid) for process in doomed))
        home.write("state/tmp/skillrack-from_0_1/file", "")
        assert len(list(home.state.glob("tmp/*"))) == 3

        async with home.connect():
            await eventually(lambda: list(home.state.glob("tmp/*")) == [kept.parent])
        assert kept.exists()
    assert list(home.state.glob("servers/*")) == []


@posix_only
async def test_with_few_descriptors_idle_workers_make_room(home):
    names = [f"s{number}" for number in range(16)]
    for name in names:
        home.skill(name, PID, timeout=120)
    command = ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh", *SKILLRACK]
    async with home.connect(command=command) as session:
        for name in names:
            await session.data(name)
        await asyncio.gather(*(session.data(name) for name in names))
        home.skill("added")
        assert await session.data("added") == "ok"
    assert len(home.cli_json("log", "--limit", "100")) == 33


SPAWNER = """
    import subprocess, sys, time
    def run(count, wait):
        nap = [sys.executable, "-S", "-c", "import time; time.sleep(999)"]
        for _ in range(count):
            print("child", subprocess.Popen(nap, start_new_session=True).pid, flush=True)
        time.sleep(wait)
"""


async def test_a_worker_is_stopped_when_it_runs_too_many_processes(home):
    home.config(limits={"max_processes": 5})
    home.skill("a", SPAWNER, parameters=params(count="integer", wait="number"), timeout=120)
    async with home.connect() as session:
        assert await session.data("a", count=1, wait=1.5) is None
        error = await session.error("a", count=6, wait=999)
        assert (error["code"], "limits.max_processes" in error["message"]) == ("too_large", True)
        children = [int(pid) for pid in re.findall(r"child (\d+)", home.stderr)]
        assert children
        await eventually(lambda: all(map(is_gone, children)))


@linux_only
async def test_the_kernel_has_a_ceiling_for_the_time_between_two_counts(home):
    home.skill("a", "import resource\ndef run(): return resource.getrlimit(resource.RLIMIT_NPROC)")
    async with home.connect() as session:
        inherited = await session.data("a")
        assert inherited == list(psutil.Process(os.getpid()).rlimit(psutil.RLIMIT_NPROC))
        home.config(limits={"max_processes": 5})
        soft, hard = await session.data("a")
        assert 5 < soft == hard != inherited[1]
