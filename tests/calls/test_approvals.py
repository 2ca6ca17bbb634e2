"""Calls that wait for a second person's yes."""

import asyncio
import json

import anyio
import pytest

from asking import Person
from harness import Wire, eventually, interpreter_of, params
from ledger import GRANTS, act, acting_skill, effects, ending_of, hold, release, until_written
from tokens import request_as, signed_in, team, token_of
from workflows import flow

RELAY = "def run(ctx): return ctx.call('pay', {'what': 500})"


def configure(home, rule=None, **settings):
    home.config(**{"grants": GRANTS, "limits": {"wait": 0}, "approvals": {"pay": rule or {}}, **settings})


@pytest.fixture
def rack(home):
    configure(home)
    acting_skill(home)
    acting_skill(home, "pay", returns={"type": "string"})
    return home


async def waiting(home, count=1):
    """What `skillrack approvals` shows, once that is so many."""

    async def shows_as_many():
        found = await anyio.to_thread.run_sync(home.cli_json, "approvals")
        return len(found) == count and [found]

    return (await eventually(shows_as_many))[0]


async def test_a_call_waits_runs_once_when_approved_and_is_logged_with_who_approved(rack):
    configure(rack, {"when": "input.what > `300`"})
    async with rack.connect() as session:
        assert await session.names() == ["act", "cancel_call", "get_result", "pay"]
        assert await session.data("pay", what=300) == "did 300"
        first, *others = await asyncio.gather(
            session.call("pay", what=301),
            session.call("pay", what=301, then=None),
            session.call("run_skill", name="pay", arguments={"what": 301}),
        )
        call_id = first["call_id"]
        assert {(each["call_id"], each["waiting_for"]) for each in (first, *others)} == {(call_id, "approval")}
        assert (await session.call("get_result", call_id=call_id))["waiting_for"] == "approval"
        [shown] = await waiting(rack)
        assert (shown["call_id"], shown["skill"], shown["arguments"]["what"]) == (call_id, "pay", 301)
        assert effects(rack) == ["300"]

        assert '"what": 301' in rack.cli("approve", call_id[:8].upper()).stdout
        assert (await ending_of(session, call_id))["data"] == "did 301"
        assert "the operator has approved it" in rack.cli("deny", call_id, status=1).stderr
        assert (await session.call("pay", what=301))["call_id"] != call_id
        assert (await session.call("pay", what="no number"))["waiting_for"] == "approval"
    assert effects(rack) == ["300", "301"]
    approved = [row for row in rack.cli_json("log") if row["approved_by"]]
    assert [(row["call_id"], row["approved_by"]) for row in approved] == [(call_id, "@operator")]


async def test_a_denial_an_expiry_and_a_cancellation_run_nothing_and_no_fallback(rack):
    flow(rack, "order", act("a", "pay", on_error={"skill": "act", "with": {"what": "fallback"}}))
    async with rack.connect() as session:
        denied = (await session.call("order"))["call_id"]
        rack.cli("deny", denied, "--reason", "金额\n太大")
        error = (await ending_of(session, denied))["error"]
        assert error["code"] == "permission_denied"
        assert 'the operator denied it, saying "金额 太大"' in error["message"]

        for name, arguments in (("order", {}), ("pay", {"what": "b"})):
            cancelled = (await session.call(name, **arguments))["call_id"]
            assert (await session.data("cancel_call", call_id=cancelled))["cancelled"]
            assert "no longer waits" in rack.cli("approve", cancelled, status=1).stderr

        configure(rack, {"expires": "1s"})
        late = (await session.call("pay", what="c"))["call_id"]
        assert "in time" in (await ending_of(session, late))["error"]["message"]
        rack.cli("approve", late, status=1)
    assert (effects(rack), rack.cli_json("approvals")) == ([], [])


async def test_timeouts_stand_still_and_a_yes_to_one_step_is_none_to_the_next(rack):
    rack.skill("relay", RELAY, timeout=3, permissions={"calls": ["pay"]})
    flow(rack, "order", act("a"), act("b", "pay", after=["a"]), {"skill": "relay", "after": ["b"]}, timeout=5)
    async with rack.connect() as session:
        for name in ("act", "pay"):  # Their workers start outside the short timeouts.
            rack.config(grants=GRANTS)
            await session.data(name, what="warm")
        configure(rack)
        call_id = (await session.call("order"))["call_id"]
        assert (await session.call("order"))["call_id"] == call_id
        rack.cli("approve", call_id)
        [second] = await waiting(rack)
        assert (second["top_call_id"], second["callers"]) == (call_id, ["order", "relay"])
        rack.cli("approve", call_id, status=1)
        await anyio.sleep(5)
        rack.cli("approve", second["call_id"])
        assert (await ending_of(session, call_id))["data"] == "did 500"
    assert effects(rack) == ["500", "a", "b", "warm", "warm"]


async def test_a_direct_call_and_a_durable_run_wait_across_a_restart_and_any_other_does_not(rack):
    flow(rack, "durable", act("a"), act("b", "pay", after=["a"]), durable=True)
    flow(rack, "plain", act("c", "pay"))
    async with rack.process(command=rack.command) as server:
        wire = await Wire(server).start()
        answers = [await wire.call(*call) for call in (("pay", '{"what": "d"}'), ("durable",), ("plain",))]
        direct, durable, plain = [answer["result"]["structuredContent"]["call_id"] for answer in answers]
        await waiting(rack, 3)
        interpreter_of(server).kill()
    assert {each["call_id"] for each in await waiting(rack, 2)} == {direct, durable}
    rack.cli("approve", plain, status=1)
    rack.cli("approve", direct)
    async with rack.connect() as one, rack.connect() as other:
        assert (await ending_of(one, direct))["data"] == "did d"
        assert (await ending_of(other, plain))["error"]["code"] == "interrupted"
        assert (await one.call("durable"))["call_id"] == durable
    rack.cli("approve", durable)  # It has outlasted an orderly stop too.
    async with rack.connect() as session:
        assert (await ending_of(session, durable))["data"] == "did b"
    assert effects(rack) == ["a", "b", "d"]


async def test_an_approved_call_that_is_cut_off_does_not_run_again(rack):
    hold(rack, "a")
    async with rack.process(command=rack.command) as server:
        answer = await (await Wire(server).start()).call("pay", '{"what": "a"}')
        call_id = answer["result"]["structuredContent"]["call_id"]
        rack.cli("approve", call_id)
        await until_written(rack, "a")
        interpreter_of(server).kill()
    release(rack)
    async with rack.connect() as session:
        assert (await ending_of(session, call_id))["error"]["code"] == "interrupted"
    assert effects(rack) == ["a"]


async def test_an_approval_is_not_for_a_skill_that_has_changed_since(rack):
    async with rack.connect() as session:
        live = (await session.call("pay", what="a"))["call_id"]
        stopped = (await session.call("pay", what="b"))["call_id"]
        acting_skill(rack, "pay", version="2")
        rack.cli("approve", live)
        assert "was changed" in (await ending_of(session, live))["error"]["message"]
    rack.cli("approve", stopped)
    async with rack.connect() as session:
        assert "was changed" in (await ending_of(session, stopped))["error"]["message"]
    assert effects(rack) == []


async def test_only_a_named_approver_decides_over_http_and_never_on_their_own_call(rack):
    auth = team(rack, "ada", "bo", "finance")
    configure(rack, {"by": ["finance", "ada"]}, auth=auth)
    async with rack.http() as (_, url), signed_in(url, token_of("ada")) as ada, signed_in(url, token_of("bo")) as bo:
        route = url.removesuffix("/mcp") + "/approvals"

        async def decide(name, call_id, **options):
            options = options or {"json": {"decision": "approve"}}
            return (await request_as(token_of(name), "POST", f"{route}/{call_id}", **options)).status_code

        call_id = (await ada.call("pay", what="a"))["call_id"]
        revoked = (await bo.call("pay", what="a"))["call_id"]
        seen = [(await request_as(token_of(name), "GET", route)).json() for name in ("ada", "bo", "finance")]
        assert [[each["principal"] for each in found] for found in seen] == [["bo"], [], ["ada", "bo"]]
        assert [await decide(name, call_id) for name in ("ada", "bo", "nobody")] == [403, 403, 401]
        assert await decide("finance", call_id[:8]) == 404
        for body in (b"", b"[" * 10_000, b'{"decision": ["approve"]}', b'{"decision": "approve"}' + b" " * 20_000):
            assert await decide("finance", call_id, content=body) == 400
        assert await decide("finance", call_id, json={"decision": "approve"}, headers={"Host": "evil.example"}) == 421
        assert effects(rack) == []

        assert [await decide("finance", call_id), await decide("finance", call_id)] == [200, 409]
        assert (await ending_of(ada, call_id))["data"] == "did a"
        auth["tokens"]["bo"]["skills"] = ["act"]
        configure(rack, {"by": ["finance"]}, auth=auth)
        assert await decide("finance", revoked) == 200
        assert "may no longer use" in (await ending_of(bo, revoked))["error"]["message"]
    assert effects(rack) == ["a"]
    assert rack.cli_json("log", "--principal", "ada", "--skill", "pay")[0]["approved_by"] == "finance"


async def test_with_no_auth_nobody_decides_over_http(rack):
    async with rack.http() as (_, url):
        response = await request_as("any", "GET", url.removesuffix("/mcp") + "/approvals")
    assert (response.status_code, "skillrack approve" in response.text) == (403, True)


async def test_an_approval_confirms_for_a_client_that_cannot_ask_and_follows_the_yes_of_one_that_can(rack):
    acting_skill(rack, "pay", tags=["destructive"])
    configure(rack, confirm="require")
    person = Person()
    person.will("decline")
    async with rack.connect(elicitation_callback=person) as session:
        assert (await session.error("pay", what="a"))["code"] == "permission_denied"
    assert rack.cli_json("approvals") == []
    async with rack.connect() as session:
        call_id = (await session.call("pay", what="b"))["call_id"]
        rack.cli("approve", call_id)
        assert (await ending_of(session, call_id))["data"] == "did b"


async def test_the_commands_wait_too_whatever_they_are_told_and_a_test_is_refused(rack):
    acting_skill(rack, "pay", examples=["Pay somebody now."])
    commands = [
        ("call", "pay", "--args", '{"what": "a"}', "--yes"),
        ("replay", "pay", "--repeat-side-effects"),
        ("ask", 'pay what="a"', "--yes"),
    ]
    for count, command in enumerate(commands):
        running = asyncio.create_task(asyncio.to_thread(rack.cli, *command))
        [shown] = await waiting(rack)
        assert effects(rack) == ["a"] * count
        rack.cli("approve", shown["call_id"])
        assert shown["call_id"] in (await running).stderr
    rack.write("skills/pay/tests.yaml", json.dumps([{"arguments": {"what": "b"}, "data": "did b"}]))
    assert "needs approval" in rack.cli("test", "pay", status=1).stdout
    assert effects(rack) == ["a"] * 3


@pytest.mark.parametrize(
    ("when", "reason"),
    [
        ("input.what > 300", "not JMESPath"),
        ("input.waht > `300`", 'Did you mean "what"'),
        ("what > `300`", "Start with input"),
        ("`false`", "names no parameter"),
        ("", "not JMESPath"),
        (300, "in quotes"),
    ],
)
def test_a_condition_that_is_at_fault_makes_the_skill_unavailable(rack, when, reason):
    configure(rack, {"when": when})
    error = rack.cli_json("call", "pay", "--args", '{"what": 1}', status=1)["error"]
    assert (error["code"], reason in error["message"]) == ("unavailable", True)
    assert "approvals.pay.when" in rack.cli("list").stdout
    assert effects(rack) == []


@pytest.mark.parametrize("table", [{"expires": "24 hours"}, {"aprovers": "finance"}, {"by": 3}, True])
async def test_a_faulty_table_that_is_added_while_serving_guards_its_skill(rack, table):
    rack.config(grants=GRANTS)
    async with rack.connect() as session:
        configure(rack, table)
        error = await session.error("pay", what="a")
    assert (error["code"], "[approvals.pay]: " in error["message"]) == ("unavailable", True)


async def test_deleting_the_config_lifts_no_approval(home):
    home.skill("pay")
    home.config(approvals={"pay": {"expires": "1s"}})
    async with home.connect() as session:
        await session.tools()
        home.config_file.unlink()
        await eventually(lambda: "is gone or empty" in home.stderr)
        assert "in time" in (await session.error("pay"))["message"]


async def test_equal_calls_that_reach_a_nested_approval_together_ask_once(rack):
    flow(rack, "order", act("a"), act("b", "pay", after=["a"]), durable=True)
    hold(rack, "a")
    async with rack.connect() as session:
        call_ids = {(await session.call("order"))["call_id"] for _ in range(2)}
        release(rack)
        [asked] = await waiting(rack)
        [other] = call_ids - {asked["call_id"]}
        error = (await ending_of(session, other))["error"]
        assert (error["code"], asked["call_id"] in error["message"]) == ("conflict", True)


async def test_arguments_that_could_not_be_stored_whole_never_run_after_a_restart(rack):
    rack.env["KEY"] = "a-secret-of-some-length"
    configure(rack, grants={**GRANTS, "holder": {"secrets": ["KEY"]}})
    rack.skill("holder", permissions={"secrets": ["KEY"]})
    flow(rack, "order", act("${input.text}", "pay") | {"id": "a"}, durable=True, parameters=params(text="string"))
    async with rack.connect() as session:
        await session.data("holder")
        answers = [await session.call("pay", what=rack.env["KEY"]), await session.call("order", text=rack.env["KEY"])]
        assert "a-secret" not in json.dumps(await waiting(rack, 2))
        configure(rack, limits={"wait": 0, "drain_timeout": 0})
        await session.tools()
    async with rack.connect() as session:
        for answer in answers:
            assert (await ending_of(session, answer["call_id"]))["status"] == "error"
    assert (effects(rack), rack.cli_json("approvals")) == ([], [])


def test_a_table_that_names_no_skill_is_a_problem(home):
    home.skill("refund", "def run(amount): return 'ok'", parameters=params(amount="number"))
    home.config(approvals={"Refund": {}, "refund": {"when": "${input.amount > `1`}", "by": "finanse"}})
    for command in ("list", "doctor"):
        assert "[approvals.Refund] names no skill" in home.cli(command, status=None).stdout
    assert "finanse" in home.cli("list").stdout
    assert home.cli_json("call", "refund", "--args", '{"amount": 1}')["data"] == "ok"


async def test_with_no_log_nothing_that_needs_approval_runs(rack):
    rack.write("state/calls.sqlite", "not a database " * 100)
    configure(rack, {"when": "input.what > `300`"})
    async with rack.connect() as session:
        assert (await session.error("pay", what=301))["code"] == "unavailable"
        assert await session.data("pay", what=1) == "did 1"
