import random

import pytest

from catalogs import load
from harness import eventually, is_gone, params
from skillrack.testing import open_rack
from workflows import echo, flow, write_echo_and_fail


@pytest.fixture
def parts(home):
    return write_echo_and_fail(home)


async def test_when_for_each_on_error_and_a_chosen_skill(parts):
    gauge = """
        import threading, time
        lock, running, most = threading.Lock(), 0, 0
        def run(value):
            global running, most
            with lock: running += 1; most = max(most, running)
            time.sleep(0.05 * (6 - value))
            with lock: running -= 1
            return [value, most]
    """
    parts.skill("gauge", gauge, parameters=params(value="integer"))
    steps = [
        echo("skipped", 1, when="${input.which == 'none'}"),
        echo("zero", 1, when="`0`", after="skipped"),
        {"id": "each", "skill": "gauge", "for_each": "${input.items}", "with": {"value": "${item}"}, "concurrency": 2},
        echo("odd", "${item}", for_each="${input.items}", when="${item > `3`}"),
        {"id": "ignored", "skill": "fail", "on_error": "continue"},
        {"id": "rescued", "skill": "fail", "with": {"value": "same"}, "on_error": "echo"},
        {"id": "other", "skill": "fail", "on_error": {"skill": "echo", "with": {"value": "own"}}},
        {"id": "chosen", "skill": "${input.which}", "choices": ["echo", "gauge"], "with": {"value": 5}},
    ]
    flow(parts, "a", *steps, output="${steps}", parameters=params(which="string", items="array"))
    async with parts.connect() as session:
        data = await session.data("a", which="echo", items=[1, 2, 3, 4, 5])
        each = data.pop("each")
        assert ([value for value, _ in each], max(most for _, most in each)) == ([1, 2, 3, 4, 5], 2)
        assert data == {
            "skipped": None,
            "zero": 1,
            "odd": [4, 5],
            "ignored": None,
            "rescued": "same",
            "other": "own",
            "chosen": 5,
        }
        assert (await session.error("a", which="fail", items=[]))["code"] == "permission_denied"
        assert "for_each has 200 items" in (await session.error("a", which="echo", items=[5] * 200))["message"]


async def test_a_failure_names_its_step_stops_its_siblings_and_says_what_stands(parts):
    parts.skill(
        "slow", "import os, time\ndef run(ctx):\n    print('pid', os.getpid())\n    time.sleep(600)", timeout=600
    )
    parts.skill("wait", "import time\ndef run(): time.sleep(2)")
    failing = {"id": "broken", "skill": "fail", "after": "wait", "with": {"value": "${input.reason}"}}
    steps = echo("refund"), {"skill": "slow"}, {"skill": "wait"}, failing, echo("never", after="broken")
    flow(parts, "a", *steps, parameters=params(reason="string"))
    flow(parts, "hurried", echo("refund"), {"skill": "slow"}, timeout=2)
    async with parts.connect() as session:
        error = await session.error("a", reason="x")
        headline, state, detail = error["message"].splitlines()[:3]
        assert (error["code"], error["fields"], headline, detail) == (
            "needs_input",
            ["reason"],
            'Step "broken" failed.',
            "fail: No.",
        )
        assert (
            "repeated: refund (echo), wait (wait). Stopped midway, perhaps with part of their work done: slow (slow)."
            in state
        )
        await eventually(lambda: is_gone(int(parts.stderr.partition("[slow] pid ")[2].split()[0])))
        error = await session.error("hurried")
        assert (error["code"], "repeated: refund (echo)." in error["message"]) == ("timeout", True)
    rows = [(each["skill"], each["error_code"] or each["status"]) for each in parts.cli_json("log")]
    assert [outcome for skill, outcome in rows if skill == "slow"] == ["cancelled", "timeout"]
    assert rows.count(("echo", "ok")) == 2


async def test_every_guard_holds_for_steps(parts):
    parts.env["TOKEN"] = "dummy-token-0123456789"
    parts.config(grants={"holder": {"secrets": ["TOKEN"]}}, limits={"max_calls": 3, "max_workers": 1})
    parts.skill("holder", "def run(ctx): return ctx.secret('TOKEN')", permissions={"secrets": ["TOKEN"]})
    flow(parts, "granted", echo("first"), {"skill": "holder", "after": "first"}, echo("passed", "${steps.holder}"))
    flow(parts, "reads", {"skill": "fail"}, tags=["read_only"])
    flow(parts, "loop", {"skill": "back"})
    flow(parts, "back", {"skill": "loop"})
    flow(parts, "wide", *(echo(f"s{number}") for number in range(4)))
    flow(parts, "bomb", echo("a", "${input" + " | [@, @]" * 60 + " | to_string(@)}"))
    async with parts.connect() as session:
        codes = [(await session.error(name))["code"] for name in ("granted", "reads", "loop", "wide", "bomb")]
        assert codes == ["permission_denied", "permission_denied", "call_loop", "budget_exceeded", "too_large"]
        assert "Step" not in (await session.error("granted"))["message"]
        parts.cli("grant", "granted", "--yes")
        assert await session.data("granted") == "[redacted]"


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("{id: b, skill: typed, with: {n: 1}, after: b}", "cycle: b -> b"),
        ("{skill: typed, with: {n: '${steps.frist}'}}", 'no such step. Did you mean "first"?'),
        ("{skill: typed, with: {n: '${input.cont}'}}", 'no such parameter. Did you mean "count"?'),
        ("{skill: typed, with: {n: '${item}'}}", "Only a step with for_each"),
        ("{skill: typed, with: {n: 1}, after: nothing}", 'no step "nothing"'),
        ("{skill: typed, with: {n: '${input.}'}}", "not JMESPath"),
        ("{skill: typed, with: {n: '${lenght(input)}'}}", 'Did you mean "length"?'),
        ("{skill: typed, with: {n: 1}, when: '${input.count} == 1'}", "must be one expression"),
        ("{skill: '${input.text}'}", "an id of its own"),
        ("{id: b, skill: '${input.text}'}", "choices"),
        ("{skill: typed, width: {n: 1}}", 'Did you mean "with"?'),
        ("{skill: typed, with: {n: '${input.text[?a != input.count]}'}}", "inside [?...]"),
        ("{skill: typed, with: {n: '${length(input, input)}'}}", "it takes 1"),
        ("{skill: typed, with: {n: '${&input}'}}", "outside a function"),
        ("{skill: typed, with: {n: 1}, when: '${steps.first.word}'}", 'Did you mean "words"?'),
        ("{skill: nowhere}", "nowhere, which is missing"),
        ("{skill: typed}", "n: is required"),
        ("{skill: typed, with: {n: 99}}", "at most 9, got 99"),
        ("{skill: typed, with: {n: '${input.count}', m: 1}}", "m is not a known key"),
        ("{skill: typed, with: {n: '${input.text}'}}", "is string"),
        ("{skill: typed, with: {n: '${steps.first.words}'}}", "is array"),
        ("{skill: typed, with: {n: ['${input.count}']}}", "is an array"),
    ],
)
def test_what_cannot_work_is_refused_at_load_with_its_line(home, step, reason):
    home.skill("typed", parameters=params(n={"type": "integer", "maximum": 9}), returns=params(words="array"))
    inputs = "parameters: {properties: {count: {type: integer}, text: {type: string}}}"
    first = "{id: first, skill: typed, with: {n: '${input.count}'}}"
    home.write("skills/a/skill.yaml", f"description: x\n{inputs}\nsteps:\n  - {first}\n  - {step}\n")
    catalog = load(home)
    [problem] = catalog.problems
    assert (problem.line, list(catalog.skills)) == (5, ["typed"])
    assert reason in problem.reason


async def test_it_is_checked_again_when_a_callee_or_itself_changes(home):
    flow(home, "inner", {"skill": "callee", "with": {"n": 1}})
    flow(home, "outer", {"skill": "inner"})
    async with home.connect() as session:
        assert await session.names() == []
        home.skill("callee", "def run(n): return n", parameters=params(n="integer"))
        assert await session.data("outer") == 1
        flow(home, "inner", {"skill": "callee", "with": {"wrong": 2}})
        assert (await session.data("outer"), len(await session.problems())) == (1, 1)
        home.skill("callee", "def run(m): return m", parameters=params(m="integer"))
        assert await session.names() == ["callee"]
        assert "does not fit callee" in (await session.error("run_skill", name="inner"))["message"]
        home.skill("callee", "def run(wrong): return wrong", parameters=params(wrong="integer"))
        assert await session.data("outer") == 2


def test_list_draws_the_graph(parts):
    flow(parts, "a", echo("end"), echo("b", "${steps.end}", when='${steps.end."x"}'), echo("c", after="end"))
    drawn = '1. end: echo\n2. b: echo  (after end; when steps.end."x")\n2. c: echo  (after end)\n'
    assert parts.cli("list", "a").stdout.endswith(drawn)
    mermaid = parts.cli("list", "a", "--mermaid").stdout.splitlines()
    assert mermaid[2:] == [
        '    s1["b: echo<br>when steps.end.#34;x#34;"]',
        '    s2["c: echo"]',
        "    s0 --> s1",
        "    s0 --> s2",
    ]


def test_on_random_graphs_each_step_runs_at_most_once_and_after_its_inputs(home):
    trace = """
        import asyncio
        events = []
        async def run(id, pause, fails, given):
            if id == "report":
                return [events.pop(0) for _ in events[:]]
            events.append(["start", id, given])
            await asyncio.sleep(pause)
            events.append(["end", id, None])
            assert not fails
            return id
    """
    optional = {"pause": {"default": 0}, "fails": {"default": False}, "given": {"default": []}}
    home.skill("trace", trace, parameters=params(id="string", **optional))
    graphs, chance = {}, random.Random(5)
    for number in range(40):
        steps = []
        for index in range(chance.randint(1, 12)):
            reads, after = (chance.sample(steps, min(len(steps), chance.randint(0, 2))) for _ in range(2))
            arguments = {
                "id": f"s{index}",
                "given": [f"${{steps.{each['id']}}}" for each in reads],
                "pause": chance.random() / 200,
            }
            kind = chance.choices(["plain", "skipped", "forgiven"], [8, 1, 1])[0]
            keys = {"when": kind != "skipped", "on_error": "continue", "after": [each["id"] for each in after]}
            steps.append(
                {"id": f"s{index}", "skill": "trace", "with": {**arguments, "fails": kind == "forgiven"}, **keys}
            )
        if number % 4 == 0:  # A last step that fails for good, once all the others have ended.
            fatal = {"id": "fatal", "fails": True, "given": []}
            steps.append({"id": "fatal", "skill": "trace", "with": fatal, "after": [each["id"] for each in steps]})
        graphs[f"g{number}"] = {step["id"]: step for step in steps}
        flow(home, f"g{number}", *chance.sample(steps, len(steps)))
    with open_rack(home.config_file) as rack:
        for name, steps in graphs.items():
            assert rack.result(name)["status"] == ("error" if "fatal" in steps else "ok")
            events = rack.call("trace", {"id": "report"})
            order = [event[:2] for event in events]
            ran = {id for id, step in steps.items() if step.get("when", True)}
            assert sorted(order) == sorted([kind, id] for id in ran for kind in ("start", "end"))
            for _, id, given in (event for event in events if event[0] == "start"):
                reads = [text[len("${steps.") : -1] for text in steps[id]["with"]["given"]]
                assert given == [each if each in ran and not steps[each]["with"]["fails"] else None for each in reads]
                for need in {*reads, *steps[id]["after"]} & ran:
                    assert order.index(["end", need]) < order.index(["start", id])


async def test_effects_inside_a_failed_step_are_told_and_rule_its_fallback_out(parts):
    parts.skill("refund")
    parts.skill("odd", returns={"type": "integer"})
    parts.skill("handler", "def run(ctx): return ctx.call('refund'), 1 / 0", permissions={"calls": ["refund"]})
    parts.skill("ungranted", permissions={"secrets": ["TOKEN"]})
    flow(parts, "inner", {"skill": "refund"}, {"skill": "fail", "after": "refund"})
    stands = {"inner": "refund (inside step)", "handler": "refund (inside step)", "odd": "step (odd)"}
    for callee in stands:
        flow(parts, f"via_{callee}", {"id": "step", "skill": callee, "on_error": "refund"})
    flow(parts, "doomed", {"skill": "refund"}, {"skill": "ungranted", "after": "refund"})
    flow(parts, "long", echo("a", for_each="${input.items}", when="${item.ok}"), parameters=params(items="array"))
    async with parts.connect() as session:
        for callee, told in stands.items():
            message = (await session.error(f"via_{callee}"))["message"]
            assert (message.splitlines()[1].endswith(f"repeated: {told}."), "fallback was not run" in message) == (
                True,
                True,
            )
        assert (await session.error("doomed"))["message"].startswith("ungranted asks for")
        assert (await session.error("long", items=[0] * 10_001))["code"] == "too_large"
    assert len(parts.cli_json("log", "--skill", "refund")) == 2


async def test_a_handler_can_become_a_workflow_while_it_serves(parts):
    folder = parts.skill("a")
    async with parts.connect() as session:
        assert await session.data("a") == "ok"
        parts.write(folder / "skill.yaml", "description: x\nsteps: [{skill: echo, with: {value: flow}}]")
        assert (await session.data("a"), await session.problems()) == ("flow", [])


PAY = """
    from skillrack import SkillError
    def check(how):
        if how == "in check":
            raise KeyError(how)
    def run(how):
        if how == "declined":
            raise SkillError("The card was declined.")
        if how == "refused":
            raise PermissionError(13, "Permission denied", "/etc/shadow")
        if how == "exited":
            raise SystemExit(1)
        raise TimeoutError("No answer to the POST.")
"""


async def test_an_unexpected_exception_in_a_destructive_step_rules_its_fallback_out(home):
    home.skill("pay", PAY, parameters=params(how="string"), tags=["destructive"])
    home.skill("plain", PAY, parameters=params(how="string"))
    home.skill("pay_again", "def run(): return 'paid again'")
    for callee in ("pay", "plain"):
        step = {"skill": callee, "with": {"how": "${input.how}"}, "on_error": {"skill": "pay_again", "with": {}}}
        flow(home, f"via_{callee}", step, parameters=params(how="string"))
    async with home.connect() as session:
        for how in ("timed out", "refused", "exited"):
            assert "pay may have had its effect" in (await session.error("pay", how=how))["message"]
            message = (await session.error("via_pay", how=how))["message"]
            assert "Stopped midway, perhaps with part of their work done: pay (pay)." in message
            assert "fallback was not run" in message
        for how in ("declined", "in check"):
            assert await session.data("via_pay", how=how) == "paid again"
        assert await session.data("via_plain", how="timed out") == "paid again"
    assert len(home.cli_json("log", "--skill", "pay_again")) == 3
