"""What holds along a chain of nested calls: tags, depth, budget, deadlines and rate limits."""

import asyncio

from harness import eventually, is_gone, params


def caller(home, name, callee, **manifest):
    """Write a skill that only calls another."""
    home.skill(name, f"def run(ctx): return ctx.call({callee!r})", permissions={"calls": [callee]}, **manifest)


async def test_read_only_and_data_domain_hold_all_the_way_down(home):
    home.skill("writes")
    home.skill("reads", tags=["Read-Only"])
    home.skill("hr", tags=["data_domain:hr"])
    home.skill("both", tags=["data_domain:hr", "data_domain:Shop"])
    caller(home, "untagged", "hr")
    cases = {
        ("read_only", "reads"): None,
        ("read_only", "writes"): "permission_denied",
        ("data_domain:shop", "writes"): None,
        ("data_domain:shop", "both"): None,
        ("data_domain:shop", "hr"): "permission_denied",
        ("data_domain:shop", "untagged"): "permission_denied",
    }
    for number, (tag, callee) in enumerate(cases):
        caller(home, f"top{number}", callee, tags=[tag])
    async with home.connect() as session:
        codes = [(await session.call(f"top{number}")).get("error", {}).get("code") for number in range(len(cases))]
    assert codes == list(cases.values())


async def test_loops_depth_and_budget_are_refused_with_one_worker_allowed(home):
    home.config(limits={"max_workers": 1, "max_depth": 4, "max_calls": 5})
    caller(home, "a", "b")
    caller(home, "b", "a")
    for level in range(4):
        caller(home, f"d{level}", f"d{level + 1}")
    home.skill("d4")
    fan = """
        import asyncio
        async def run(n, ctx):
            return await asyncio.gather(*(ctx.acall("d4") for _ in range(n)))
    """
    home.skill("fan", fan, parameters=params(n="integer"), permissions={"calls": ["d4"]})
    catch = """
        from skillrack import SkillError
        def run(ctx):
            try: ctx.call("a")
            except SkillError as error: return [error.code, error.chain]
    """
    home.skill("catch", catch, permissions={"calls": ["a"]})
    async with home.connect() as session:
        a, b = await asyncio.gather(session.error("a"), session.error("b"))
        assert (a["code"], a["chain"], b["chain"]) == ("call_loop", ["a", "b", "a"], ["b", "a", "b"])
        assert await session.data("catch") == ["call_loop", ["catch", "a", "b", "a"]]
        assert await asyncio.gather(*(session.data(f"d{1 + n % 4}") for n in range(12))) == ["ok"] * 12
        assert (await session.error("d0"))["code"] == "depth_exceeded"
        assert (await session.error("fan", n=6))["code"] == "budget_exceeded"
        assert await session.data("fan", n=5) == ["ok"] * 5


async def test_a_callee_inherits_the_deadline_and_cancellation(home):
    home.skill("slow", "import os, time\ndef run():\n    print('pid', os.getpid())\n    time.sleep(600)", timeout=600)
    caller(home, "hurried", "slow", timeout=3)
    caller(home, "patient", "slow", timeout=600)

    def pids():
        return [int(line.split()[-1]) for line in home.stderr.splitlines() if line.startswith("[slow] pid")]

    async with home.connect() as session:
        assert (await session.error("hurried"))["code"] == "timeout"
        call = asyncio.create_task(session.call("patient"))
        await eventually(lambda: len(pids()) == 2)
        call.cancel()
        await eventually(lambda: all(map(is_gone, pids())))
    outcomes = [(record["skill"], record["error_code"] or record["status"]) for record in home.cli_json("log")]
    assert outcomes == [("hurried", "timeout"), ("slow", "timeout"), ("patient", "cancelled"), ("slow", "cancelled")]


async def test_a_rate_limit_counts_every_route_and_outlasts_an_edit(home):
    home.skill("a", rate_limit="3/hour")
    caller(home, "via", "a")
    async with home.connect() as session:
        assert (await session.error("a", unknown=1))["code"] == "invalid_arguments"
        assert await session.data("a") == "ok"
        assert await session.data("via") == "ok"
        assert await session.data("run_skill", name="a") == "ok"
        home.skill("a", rate_limit="3 per hour", description="Edited.")
        assert [(await session.error(name))["code"] for name in ("a", "via")] == ["rate_limited"] * 2
