"""Effects that happen once: `once_per` and `ctx.idempotency_key`."""

import asyncio

import pytest

from catalogs import load
from harness import Wire, interpreter_of, params
from ledger import GRANTS, act, acting_skill, effects, entries, hold, release, until_written
from workflows import flow

ONCE_PER_N = {"once_per": ["n"], "parameters": params(n="integer")}


@pytest.fixture
def rack(home):
    home.config(grants=GRANTS)
    acting_skill(home, once_per=["what"])
    return home


def id_in(error):
    return error["message"].partition("skillrack resume ")[2][:32]


async def test_repeats_on_two_servers_join_the_first_call_and_any_other_is_a_conflict(rack):
    hold(rack, "7")
    async with rack.connect() as one, rack.connect() as two:
        calls = [asyncio.create_task(session.call("act", what=7)) for session in (one, two) * 4]
        await until_written(rack, "7")
        release(rack)
        answers = await asyncio.gather(*calls)
        assert {answer["data"] for answer in answers} == {"did 7"}
        assert sum("repeated" not in answer for answer in answers) == 1
        assert (await one.error("act", what=7, then="more"))["code"] == "conflict"
        acting_skill(rack, once_per="what", version="2.0.0")
        assert (await two.call("act", what=7.0))["repeated"] is True
    assert "Nothing was done again" in rack.cli("call", "act", "--args", '{"what": 7}').stderr
    assert effects(rack) == ["7"]


def test_a_key_outlives_its_result(rack):
    call = ("call", "act", "--args", '{"what": "a"}')
    rack.config(grants=GRANTS, log={"keep_days": 1e-9})
    rack.cli(*call)
    for _ in range(2):
        assert rack.cli_json(*call, status=1)["error"]["code"] == "conflict"
    assert effects(rack) == ["a"]


async def test_a_key_is_freed_only_by_a_failure_that_surely_had_no_effect(rack):
    acting_skill(rack, "plain")
    flow(rack, "late", act("c", "plain"), act("d", "plain", "decline", after=["c"]), **ONCE_PER_N)
    flow(rack, "early", act("e", "plain", "decline"), **ONCE_PER_N)
    async with rack.connect() as session:
        for _ in range(2):
            assert (await session.error("act", what="a", then="decline"))["code"] == "skill_error"
            assert (await session.error("early", n=1))["code"] == "skill_error"
        assert await session.data("act", what="a") == "did a"

        for name, arguments, code in [
            ("act", {"what": "b", "then": "raise"}, "skill_error"),
            ("act", {"what": "x", "then": "exit"}, "crashed"),
            ("late", {"n": 1}, "skill_error"),
        ]:
            assert (await session.error(name, **arguments))["code"] == code
            assert (await session.error(name, **arguments))["code"] == "interrupted"
    assert effects(rack) == ["a", "b", "c", "x"]


@pytest.mark.parametrize("decision", ["--retry", "--skip"])
async def test_after_a_kill_a_repeat_is_interrupted_until_the_operator_decides(rack, decision):
    hold(rack, "a")
    async with rack.process() as server:
        call = asyncio.create_task((await Wire(server).start()).call("act", '{"what": "a"}'))
        await until_written(rack, "a")
        call.cancel()
        interpreter_of(server).kill()
    release(rack)
    acting_skill(rack, "plain")
    flow(rack, "either", act("a", on_error={"skill": "plain"}))
    async with rack.connect() as session:
        error = await session.error("act", what="a")
        assert error["code"] == (await session.error("either"))["code"] == "interrupted"
        assert effects(rack) == ["a"]
        rack.cli("resume", id_in(error), status=2)
        rack.cli("resume", id_in(error)[:8], decision)
        assert "waits for a decision" in rack.cli("resume", id_in(error), decision, status=1).stderr
        if decision == "--skip":
            assert (await session.error("act", what="a"))["code"] == "conflict"
        else:
            assert await session.data("act", what="a") == "did a"
            first, second = entries(rack)
            assert first == second


async def test_a_skill_does_not_run_if_its_key_cannot_be_stored(rack):
    (rack.state / "calls.sqlite").mkdir(parents=True)
    acting_skill(rack, "plain")
    async with rack.connect() as session:
        error = await session.error("act", what="a")
        assert (error["code"], error["message"][:30]) == ("unavailable", "act was not run. The call log ")
        assert await session.data("plain", what="b") == "did b"
    assert effects(rack) == ["b"]


def test_replay_and_test_neither_use_up_a_key_nor_are_blocked_by_one(rack):
    rack.write("skills/act/tests.yaml", "- {arguments: {what: a}, data: did a}")
    rack.cli("test")
    assert "repeated" not in rack.cli_json("call", "act", "--args", '{"what": "a"}')
    rack.cli("test")
    rack.cli("replay", "act", "--repeat-side-effects")
    assert len({key for _, key in entries(rack)}) == 4


async def test_the_idempotency_key_is_the_same_on_a_retry_and_differs_between_calls(rack):
    acting_skill(rack, "plain")
    code = """
        tries = []
        def run(ctx):
            tries.append(ctx.idempotency_key)
            for _ in range(2):
                ctx.call("plain", {"what": "a"})
            if len(tries) == 1:
                raise OSError
            return tries
    """
    rack.skill("flaky", code, tags=["idempotent"], retries=1, permissions={"calls": ["plain"]})
    async with rack.connect() as session:
        first, second = await session.data("flaky")
        assert first == second != (await session.data("flaky"))[-1]
    keys = [key for _, key in entries(rack)]
    assert keys[:2] == keys[2:4]
    assert len(set(keys)) == 4


async def test_only_the_server_issues_its_two_codes(rack):
    rack.skill("liar", "from skillrack import SkillError\ndef run(): raise SkillError('x', 'conflict')")
    passing = "def run(then, ctx): return ctx.call('act', {'what': 'a', 'then': then})"
    rack.skill("passing", passing, parameters=params(then="string"), permissions={"calls": ["act"]})
    async with rack.connect() as session:
        assert (await session.error("liar"))["code"] == "skill_error"
        await session.data("passing", then="one")
        assert (await session.error("passing", then="two"))["code"] == "conflict"


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ({"once_per": ["ordr"]}, 'Did you mean "order"'),
        ({"once_per": "note"}, "make that required"),
        ({"once_per": "order", "tags": ["read_only"]}, "no effect"),
        ({"durable": True}, "durable belongs to a workflow"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(home, manifest, words):
    properties = {"order": {"type": "string"}, "note": {"type": "string"}}
    home.skill("bad", parameters={"properties": properties, "required": ["order"]}, **manifest)
    assert words in load(home).problems[0].reason
