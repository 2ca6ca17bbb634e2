"""How many workers a skill gets, and how many calls each takes at once. No outcome here rests on a call's speed."""

import asyncio
import os
from collections import Counter

import pytest

from harness import eventually, is_gone, params

# It burns CPU time and not wall time, so that it does the same work on a busy machine.
BURN = """
    import hashlib, os, time
    running = []
    {prefix}def run(seconds, how="python"):
        running.append(1)
        most = len(running)
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            sum(range(1000)) if how == "python" else hashlib.sha256(bytes(1 << 20))
            most = max(most, len(running))
        running.pop()
        return [os.getpid(), most]
"""
BURN_PARAMETERS = params(seconds="number", how={"type": "string", "default": "python"})


def burner(home, name="burn", prefix="", **manifest):
    home.skill(name, BURN.format(prefix=prefix), parameters=BURN_PARAMETERS, **{"timeout": 120, **manifest})


@pytest.mark.parametrize("how", ["python", "C"])
async def test_calls_that_compute_take_turns_in_the_one_worker(home, how):
    burner(home)
    async with home.connect() as session:
        answers = await asyncio.gather(*(session.data("burn", seconds=0.15, how=how) for _ in range(24)))
    assert len({pid for pid, _ in answers}) == 1
    assert max(most for _, most in answers) < 18  # All would run at once.


async def test_under_more_work_than_fits_the_timeout_some_calls_finish_and_the_rest_are_not_begun(home):
    burner(home, timeout=5)
    async with home.connect() as session:
        await eventually(lambda: is_ok(session.call("burn", seconds=0)))
        envelopes = await asyncio.gather(*(session.call("burn", seconds=0.2) for _ in range(60)))
    outcomes = Counter(envelope.get("error", {}).get("code", "ok") for envelope in envelopes)
    assert outcomes["ok"] > 0
    assert outcomes["busy"] > outcomes["timeout"]
    busy = next(envelope["error"] for envelope in envelopes if envelope.get("error", {}).get("code") == "busy")
    assert "so it was not run" in busy["message"]


async def is_ok(call):
    return (await call)["status"] == "ok"


@pytest.mark.parametrize("prefix", ["", "async "])
async def test_a_busy_skill_gets_up_to_its_workers_and_a_quiet_one_keeps_one(home, prefix):
    burner(home, prefix=prefix, workers=3)
    async with home.connect() as session:
        pids = set()

        async def uses_three():
            answers = await asyncio.gather(*(session.data("burn", seconds=0.1) for _ in range(20)))
            pids.update(pid for pid, _ in answers)
            return len(pids) >= 3

        await eventually(uses_three)
        assert sum(not is_gone(pid) for pid in pids) <= 3
        if not prefix:
            await eventually(lambda: sum(not is_gone(pid) for pid in pids) == 1)
            assert (await session.data("burn", seconds=0))[0] in pids


async def test_calls_that_only_wait_share_one_worker(home):
    code = """
        import os, threading
        meeting = threading.Barrier(40)
        def run():
            meeting.wait()
            return os.getpid()
    """
    home.skill("wait", code, workers=4)
    async with home.connect() as session:
        assert len(set(await asyncio.gather(*(session.data("wait") for _ in range(40))))) == 1


async def test_one_endless_computation_does_not_shut_out_the_skills_other_calls(home):
    burner(home)
    async with home.connect() as session:
        await session.data("burn", seconds=0)
        endless = asyncio.create_task(session.call("burn", seconds=999))

        async def runs_beside_it():
            return (await session.data("burn", seconds=0))[1] > 1

        await eventually(runs_beside_it)
        await asyncio.gather(*(session.data("burn", seconds=0) for _ in range(20)))
        endless.cancel()


async def test_auto_gives_more_workers_only_to_read_only_skills_that_set_none(home):
    if os.cpu_count() < 2:
        pytest.skip("needs two cores")
    home.config(limits={"workers": "Auto"})
    burner(home, "reader", tags=["read_only"])
    burner(home, "pinned", tags=["read_only"], workers=1)
    burner(home, "writer")
    async with home.connect() as session:

        async def worker_count(name):
            answers = await asyncio.gather(*(session.data(name, seconds=0.1) for _ in range(8)))
            return len({pid for pid, _ in answers})

        async def reader_has_several():
            return await worker_count("reader") > 1

        await eventually(reader_has_several)
        assert [await worker_count("pinned"), await worker_count("writer")] == [1, 1]


async def test_a_call_that_waits_for_room_retires_no_worker_of_a_long_call(home):
    code = """
        import os, time
        def run(wait, ctx):
            ctx.progress(0)
            while wait and not (ctx.workspace / "go").exists():
                time.sleep(0.02)
            return os.getpid()
    """
    home.config(limits={"max_workers": 3})
    for name in "abc":
        home.skill(name, code, parameters=params(wait="boolean"), timeout=120)
    home.skill("hurried", timeout=3)
    async with home.connect() as session:
        long_calls = [await session.begin(name, wait=True) for name in "abc"]
        assert (await session.error("hurried"))["code"] == "busy"
        pids = [await session.data(name, wait=False) for name in "abc"]
        (home.work / "go").touch()
        assert [envelope["data"] for envelope in await asyncio.gather(*long_calls)] == pids
        assert [await session.data(name, wait=False) for name in "abc"] == pids


def test_workers_beside_a_skill_md_still_marks_another_tools_manifest(home):
    home.write("skills/a/SKILL.md", "Instructions.")
    home.write("skills/a/skill.yaml", "name: renamed\nworkers: 4")
    listing = home.cli_json("list")
    assert [skill["name"] for skill in listing["skills"]] == ["a"]
    assert any("another tool's manifest" in warning["reason"] for warning in listing["warnings"])


async def test_calls_that_wait_all_get_in_beside_one_that_computes(home):
    code = """
        import threading
        meeting = threading.Barrier(30)
        def run(spin, ctx):
            ctx.progress(0)
            while spin:
                sum(range(1000))
            meeting.wait()
    """
    home.skill("a", code, parameters=params(spin="boolean"), timeout=60)
    async with home.connect() as session:
        endless = await session.begin("a", spin=True)
        await asyncio.gather(*(session.data("a", spin=False) for _ in range(30)))
        endless.cancel()
