"""More calls than there are workers for. Handlers wait for a file, so that no outcome hangs on timing."""

import asyncio
import itertools
import json
from collections import Counter

from harness import eventually
from soak.clients import LEGACY, Stdio

HELD = """
import asyncio, pathlib

async def run(ctx):
    ctx.progress(0)
    while not pathlib.Path(__file__).parents[2].joinpath("work", "open").exists():
        await asyncio.sleep(0.2)
"""


class Crowd:
    def __init__(self, server):
        self.outcomes, self.begun = Counter(), 0
        self._tickets, self._calls = itertools.count(), []
        self.client = Stdio(server, LEGACY, self._hear)

    def send(self, name, count=1):
        self._calls += [asyncio.create_task(self.client.call(next(self._tickets), name, {})) for _ in range(count)]

    async def ended(self, count):
        await eventually(lambda: self.outcomes.total() >= count)
        outcomes, self.outcomes = self.outcomes, Counter()
        return outcomes

    def _hear(self, line):
        message = json.loads(line)
        self.begun += message.get("method") == "notifications/progress"
        if envelope := message.get("result", {}).get("structuredContent"):
            self.outcomes[envelope["skill"], envelope.get("error", {}).get("code", "ok")] += 1
        return message.get("id")


async def test_a_flooded_skill_is_busy_while_others_serve_and_it_can_still_be_edited(home):
    home.skill("flooded", HELD, timeout=170)
    home.skill("other")
    async with home.process() as server:
        await (crowd := Crowd(server)).client.open()
        crowd.send("flooded", 1000)
        crowd.send("other", 10)
        assert await crowd.ended(754) == {("flooded", "busy"): 744, ("other", "ok"): 10}

        await eventually(lambda: crowd.begun == 256)
        home.write("skills/flooded/handler.py", "from skillrack import SkillError\ndef run(): raise SkillError('New.')")
        crowd.send("flooded")  # It waits until the edit has been tried.
        assert await crowd.ended(1) == {("flooded", "busy"): 1}
        (home.work / "open").touch()
        assert await crowd.ended(256) == {("flooded", "ok"): 256}

        async def is_new():
            crowd.send("flooded")
            return await crowd.ended(1) == {("flooded", "skill_error"): 1}

        await eventually(is_new)


async def test_the_queue_has_an_end_over_all_skills_and_keeps_places_for_the_quiet_ones(home):
    home.config(limits={"max_workers": 1})
    home.skill("holder", HELD, timeout=170)
    loud, quiet = [f"loud_{number}" for number in range(8)], [f"quiet_{number}" for number in range(260)]
    for name in loud + quiet:
        home.skill(name, "async def run(): pass", timeout=170)
    async with home.process() as server:
        await (crowd := Crowd(server)).client.open()
        crowd.send("holder")
        await eventually(lambda: crowd.begun)
        for name in loud * 200:  # Each stays below the limit for one skill.
            crowd.send(name)
        refused = await crowd.ended(1600 - 1024)
        assert refused.total() == 1600 - 1024 and {code for _, code in refused} == {"busy"}
        for name in quiet:
            crowd.send(name)
        assert [code for _, code in await crowd.ended(4)] == ["busy"] * 4

        for ticket in range(1602, 1601 + 260):  # Each would cost a worker. The first stays.
            await crowd.client.cancel(ticket)
        await crowd.client.call("after the cancellations", "nothing", {})
        (home.work / "open").touch()
        served = {(name, "ok"): 200 - refused[name, "busy"] for name in loud}
        assert await crowd.ended(1026) == {("holder", "ok"): 1, ("quiet_0", "ok"): 1, **served}
