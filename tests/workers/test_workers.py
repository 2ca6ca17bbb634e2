import asyncio
import itertools
import os
import re
import signal
import sys

import psutil
import pytest

from harness import PID, Wire, eventually, interpreter_of, is_gone, params, posix_only, workers_of


async def test_workers_are_lazy_warm_separate_and_scrubbed(home):
    home.env["PRIVATE_TO_THE_SERVER"] = "1"
    code = "import os, utils\ndef run(): return [utils.OWNER, os.getpid(), dict(os.environ), os.getcwd()]"
    for name in ("a", "b"):
        home.write(home.skill(name, code) / "utils.py", f"OWNER = {name!r}")
    async with home.process() as server:
        wire = await Wire(server).start()
        assert workers_of(interpreter_of(server)) == []
        a, b, again = [(await wire.call(name))["result"]["structuredContent"]["data"] for name in "aba"]
        assert (a[0], b[0]) == ("a", "b")
        assert a[1] == again[1] != b[1]
        assert "PRIVATE_TO_THE_SERVER" not in a[2]
        assert a[2]["HOME"] not in (b[2]["HOME"], home.env["HOME"])
        server.stdin.close()
        await server.wait()
    assert not os.path.exists(a[3])


async def test_a_hang_on_import_times_out_and_is_killed(home):
    home.skill("hang", "import os\nprint('pid', os.getpid(), flush=True)\nwhile True: pass", timeout=3)
    async with home.connect() as session:
        error = await session.error("hang")
        assert (error["code"], "imported" in error["message"]) == ("timeout", True)
        await eventually(lambda: is_gone(int(re.search(r"pid (\d+)", home.stderr)[1])))


SPAWN = """
    import os, subprocess, sys
    def run(spin, ctx):
        nap = [sys.executable, "-c", "import time; time.sleep(600)"]
        children = [subprocess.Popen(nap, start_new_session=leaves).pid for leaves in (False, True)]
        print("pids", os.getpid(), *children, flush=True)
        if spin:
            import re; re.match("(a+)+$", "a" * 99 + "b")
"""


async def spawned(home):
    found = await eventually(lambda: re.search(r"pids (\d+) (\d+) (\d+)", home.stderr))
    return [int(pid) for pid in found.groups()]


async def test_a_timeout_ends_the_worker_and_its_children(home):
    home.skill("spawn", SPAWN, parameters=params(spin="boolean"), timeout=3)
    async with home.connect() as session:
        assert (await session.error("spawn", spin=True))["code"] == "timeout"
        pids = await spawned(home)
        await eventually(lambda: all(map(is_gone, pids)))


@posix_only
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGTERM", "SIGINT", "EOF"])
async def test_nothing_outlives_the_server(home, ending):
    home.skill("spawn", SPAWN, parameters=params(spin="boolean"), timeout=600)
    home.config(limits={"drain_timeout": 0.5})
    async with home.process() as server:
        call = asyncio.create_task((await Wire(server).start()).call("spawn", '{"spin":true}'))
        pids = await spawned(home) + [child.pid for child in psutil.Process(server.pid).children(recursive=True)]
        assert not any(map(is_gone, pids))
        call.cancel()
        server.stdin.close() if ending == "EOF" else server.send_signal(getattr(signal, ending))
        assert await server.wait() == (-9 if ending == "SIGKILL" else 0)
        await eventually(lambda: all(map(is_gone, pids)))


async def test_sync_calls_run_side_by_side_and_a_cancelled_one_spares_the_others(home):
    code = """
        import threading, time
        meeting = threading.Barrier(4)
        def run(job, ctx):
            ctx.progress(0)
            if job == "meet":
                return meeting.wait()
            try:
                while job == "spin":
                    time.sleep(0.01)
            finally:
                print("stopped", flush=True)
                meeting.wait()
    """
    home.skill("a", code, parameters=params(job="string"))
    async with home.connect() as session:
        meeting = [await session.begin("a", job="meet") for _ in range(3)]
        (await session.begin("a", job="spin")).cancel()
        assert [envelope["status"] for envelope in await asyncio.gather(*meeting)] == ["ok"] * 3


async def test_retries_back_off_and_skip_deliberate_errors(home):
    code = """
        import os, time
        from skillrack import SkillError
        def run(how, ctx):
            with open(ctx.data_dir / how, "a+") as file:
                print(time.time(), file=file)
                file.seek(0)
                times = [float(line) for line in file]
            if how == "refuse":
                raise SkillError(f"attempt {len(times)}", code="needs_input", fields=["how"])
            if len(times) < 4:
                os._exit(1) if how == "crash" else 1 / 0
            return times
    """
    home.skill("flaky", code, parameters=params(how="string"), retries=3, tags=["idempotent"])
    home.skill("once", code, parameters=params(how="string"))
    async with home.connect() as session:
        times = await session.data("flaky", how="raise")
        for attempt, (earlier, later) in enumerate(itertools.pairwise(times)):
            assert later - earlier >= 0.09 * 2**attempt
        assert len(await session.data("flaky", how="crash")) == 4
        refusal = {"code": "needs_input", "message": "attempt 1", "fields": ["how"]}
        assert await session.error("flaky", how="refuse") == refusal
        assert (await session.error("once", how="raise"))["code"] == "skill_error"


async def test_workers_are_bounded_and_evicted_when_idle(home):
    home.config(limits={"max_workers": 2})
    for name in "abcde":
        home.skill(name, PID)
    async with home.connect() as session:
        pids = await asyncio.gather(*(session.data(name) for name in "abcde"))
        # Fewer remain if they start so slowly that one is drained for the calls that wait.
        await eventually(lambda: sum(not is_gone(pid) for pid in pids) <= 2)
        pids += [await session.data(name) for name in "ab"]
        assert [await session.data(name) for name in "ab"] == pids[-2:]
        await eventually(lambda: sum(not is_gone(pid) for pid in set(pids)) == 2)
        home.config(limits={"idle_timeout": 0.1})
        await eventually(lambda: all(map(is_gone, pids)))
        assert await session.data("a") not in pids


async def test_a_skill_that_is_never_idle_does_not_starve_another(home):
    home.config(limits={"max_workers": 1})
    home.skill("hog", "import time\ndef run(): time.sleep(0.2)")
    home.skill("other")
    async with home.connect() as session:
        done = False

        async def hog(offset):
            await asyncio.sleep(offset)
            while not done:
                await session.data("hog")

        await session.data("hog")
        hogs = asyncio.gather(hog(0), hog(0.07), hog(0.13))
        await asyncio.sleep(0.3)
        assert await session.data("other") == "ok"
        done = True
        await hogs


async def test_a_call_that_gets_no_worker_is_busy(home):
    home.config(limits={"max_workers": 1})
    home.skill(
        "slow", "import asyncio\nasync def run(ctx):\n    ctx.progress(0)\n    await asyncio.sleep(99)", timeout=99
    )
    home.skill("hurried", timeout=0.3)
    async with home.connect() as session:
        calls = [await session.begin("slow") for _ in range(256)]
        assert (await session.error("slow"))["code"] == "busy"
        assert (await session.error("hurried"))["code"] == "busy"
        for call in calls:
            call.cancel()


PARENT = """
    import subprocess
    def run(ctx):
        child = subprocess.Popen(["sleep", "600"])
        print("child", child.pid, flush=True)
        ctx.progress(0)
        child.wait()
"""


async def settle(session):
    """Lets the server act on what was sent, and outlasts the grace that it gives a stopped handler."""
    await session.names()
    await asyncio.sleep(0.5)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a thread's children")
@pytest.mark.parametrize("is_stalled", [False, True])
async def test_a_cancelled_call_loses_its_children_while_another_call_keeps_its_own(home, is_stalled):
    home.skill("a", PARENT, timeout=600)
    async with home.connect() as session:
        kept, cancelled = await session.begin("a"), await session.begin("a")
        await eventually(lambda: home.stderr.count("child") == 2)
        spared, doomed = map(int, re.findall(r"child (\d+)", home.stderr))
        worker = psutil.Process(doomed).parent()
        if is_stalled:
            worker.suspend()
        cancelled.cancel()
        await settle(session)
        worker.resume()
        await eventually(lambda: is_gone(doomed))
        assert not is_gone(spared)
        kept.cancel()


@posix_only
async def test_a_call_cancelled_before_its_handler_began_does_not_run(home):
    home.skill("a", PARENT, timeout=600)
    async with home.connect() as session:
        kept = await session.begin("a")
        spared = int((await eventually(lambda: re.search(r"child (\d+)\n", home.stderr)))[1])
        worker = psutil.Process(spared).parent()
        worker.suspend()
        cancelled = asyncio.create_task(session.call("a"))
        await settle(session)
        cancelled.cancel()
        await settle(session)
        worker.resume()
        await settle(session)
        assert [child.pid for child in worker.children() if not is_gone(child.pid)] == [spared]
        kept.cancel()
