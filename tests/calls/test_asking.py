import asyncio
import os
import subprocess

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult

from asking import NOTE, Person, effects
from harness import params, posix_only
from workflows import flow

both_eras = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture
def shop(home):
    home.skill("note", NOTE, parameters=params(text="string"))
    home.skill("refund", NOTE, version="1.0", parameters=params(text="string"), tags=["destructive"])
    return home


@pytest.mark.parametrize("transport", ["stdio", "sse", "http"])
@both_eras
async def test_the_person_is_asked_for_just_what_is_missing(home, transport, mode):
    schema = params(
        city="string", nights={"type": "integer", "minimum": 1}, guests={"type": "array"}, room={"enum": [1, 2]}
    )
    home.skill("book", "def run(**given): return given", parameters=schema)
    person = Person()
    async with home.connect(transport, mode, elicitation_callback=person) as session:
        person.will({"nights": 0, "guests": '["Ada"]', "room": "2", "city": "Elsewhere"}, {"nights": 2})
        assert await session.data("book", city="西安") == {"city": "西安", "nights": 2, "guests": ["Ada"], "room": 2}
        assert person.fields == [["nights", "guests", "room"], ["nights"]]
        assert "at least 1, got 0" in person.asked[1].message
        rest = {"city": "x", "guests": [], "room": 1}
        for answers in ([{"nights": 0}] * 3, ["decline"], ["cancel"]):
            person.will(*answers)
            assert (await session.error("book", **rest))["fields"] == ["nights"]
        person.will()
        assert sorted((await session.error("book", **rest, nigths=2))["fields"]) == ["nights", "nigths"]
    assert home.cli_json("log")[0]["arguments"]["nights"] == 2


@both_eras
async def test_check_can_ask_and_nothing_with_effects_starts_again(shop, mode):
    code = """
        from skillrack import SkillError
        def lack(address):
            if not address: raise SkillError("Where to?", "needs_input", ["address"])
        def check(where, address, ctx):
            if where == "after a call": ctx.call("note", {"text": "checked"})
            if where != "run": lack(address)
        def run(where, address):
            lack(address)
            return address
    """
    shop.skill(
        "ship",
        code,
        parameters=params(where="string", address={"type": "string", "default": ""}),
        permissions={"calls": ["note"]},
    )
    person = Person()
    async with shop.connect(mode=mode, elicitation_callback=person) as session:
        person.will({"address": "Leeds"})
        assert await session.data("ship", where="check") == "Leeds"
        assert (person.fields, "Where to?" in person.asked[0].message) == ([["address"]], True)
        for where in ("run", "after a call"):
            assert (await session.error("ship", where=where))["code"] == "needs_input"
        assert effects(shop, "note") == ["checked"]
    async with shop.connect(mode=mode) as session:
        for arguments, code, field in (
            ({"where": "check"}, "needs_input", "address"),
            ({}, "invalid_arguments", "where"),
        ):
            error = await session.error("ship", **arguments)
            assert (error["code"], error["fields"], "Ask the user" in error["message"]) == (code, [field], True)


@both_eras
async def test_a_destructive_skill_is_confirmed_by_every_route_and_nothing_runs_twice(shop, mode):
    code = "def run(text, ctx): return [ctx.call(name, {'text': text}) for name in ('note', 'refund')][-1]"
    shop.skill("caller", code, parameters=params(text="string"), permissions={"calls": ["note", "refund"]})
    given = {"with": {"text": "${input.text}"}}
    refund = {"skill": "refund", "after": "note", "on_error": "note", **given}
    flow(shop, "flow", {"skill": "note", **given}, refund, parameters=params(text="string"))
    person = Person()
    async with shop.connect(mode=mode, elicitation_callback=person) as session:
        for route in ("refund", "caller", "flow"):
            person.will("decline", {"confirm": False}, {})
            for text in ("declined", "unticked"):
                assert (await session.error(route, text=text))["code"] == "permission_denied"
            assert await session.data("run_skill", name=route, arguments={"text": route}) == route
            assert all(word in person.asked[-1].message for word in ("refund 1.0", f'{{"text": "{route}"}}'))
    assert effects(shop, "refund") == ["refund", "caller", "flow"]
    assert effects(shop, "note") == ["declined", "unticked", "caller", "declined", "unticked", "flow"]


@both_eras
async def test_a_slow_answer_costs_no_time_and_holds_only_for_what_it_saw(shop, mode):
    async def slowly():
        await asyncio.sleep(4)
        return {}

    async def after_an_edit():
        shop.skill(
            "refund", NOTE + "    # Edited.", version="1.0", parameters=params(text="string"), tags=["destructive"]
        )
        return {}

    shop.config(limits={"max_questions": 2})
    flow(shop, "hurried", {"skill": "refund", "with": {"text": "slow"}}, timeout=3)
    flow(shop, "many", {"skill": "refund", "for_each": ["a", "b", "c"], "with": {"text": "${item}"}, "concurrency": 1})
    person = Person()
    async with shop.connect(mode=mode, elicitation_callback=person) as session:
        person.will(slowly, after_an_edit, {}, {})
        assert await session.data("hurried") == "slow"
        assert "was changed" in (await session.error("refund", text="edited"))["message"]
        message = (await session.error("many"))["message"]
        assert ("max_questions" in message, "refund[0] (refund), refund[1] (refund)." in message) == (True, True)
    assert effects(shop, "refund") == ["slow", "a", "b"]


async def test_an_answer_works_once_and_for_its_own_call(shop):
    async with shop.connect(elicitation_callback=Person()) as session:

        async def send(text, asked=None):
            state = {"request_state": asked.request_state} if asked else {}
            yes = {"question": ElicitResult(action="accept", content={})}
            raw = session.client.session
            return await raw.call_tool(
                "refund", {"text": text}, input_responses=yes, allow_input_required=True, **state
            )

        asked = await send("small")
        assert asked.result_type == "input_required"
        with pytest.raises(MCPError):
            await send("large", asked)
        assert (await send("small", asked)).structured_content["data"] == "small"
        with pytest.raises(MCPError, match="answered already"):
            await send("small", asked)
        await send("abandoned")
    assert effects(shop, "refund") == ["small"]
    assert [record["status"] for record in shop.cli_json("log")] == ["ok", "cancelled"]


async def test_confirmation_can_be_mandatory(shop):
    flow(shop, "flow", {"skill": "refund", "with": {"text": "nested"}, "on_error": "continue"})
    async with shop.connect() as session:
        assert await session.data("refund", text="unasked") == "unasked"
        shop.config(confirm="require")
        assert [(await session.error("refund", text="x"))["code"], (await session.error("flow"))["code"]] == [
            "permission_denied"
        ] * 2
    shop.cli("call", "flow", status=1)
    shop.cli("call", "flow", "--yes")
    assert effects(shop, "refund") == ["unasked", "nested"]


@posix_only
def test_a_terminal_is_asked_too(shop):
    for typed, status in ((b"first\nn\n", 1), (b"second\ny\n", 0)):
        keyboard, terminal = os.openpty()
        os.write(keyboard, typed)
        assert (
            subprocess.run([*shop.command, "call", "refund"], stdin=terminal, cwd=shop.path, env=shop.env).returncode
            == status
        )
        os.close(keyboard)
        os.close(terminal)
    assert effects(shop, "refund") == ["second"]


@both_eras
async def test_a_no_to_one_step_lets_a_confirmed_one_finish_and_long_arguments_are_marked(shop, mode):
    shop.skill(
        "pay", "import time\ndef run(text): time.sleep(1)", parameters=params(text="string"), tags=["destructive"]
    )
    flow(shop, "both", {"skill": "pay", "for_each": ["a", "b" * 5000], "with": {"text": "${item}"}})
    person = Person()
    async with shop.connect(mode=mode, elicitation_callback=person) as session:
        person.will({}, "decline")
        assert "repeated: pay[0] (pay).\n" in (await session.error("both"))["message"]
        assert "(5000 characters in all)" in person.asked[1].message
