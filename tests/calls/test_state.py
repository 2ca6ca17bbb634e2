"""A call's state is plain data: it survives being written out as JSON in mid-call."""

import json

from mcp_types import ElicitResult

from asking import NOTE
from harness import Session, params
from in_process import connect_in_process
from skillrack.calls.state import CallState
from skillrack.policy.chain import Effect


async def test_the_state_of_calls_that_wait_for_the_user_comes_back_whole(home):
    home.skill("note", NOTE, parameters=params(text="string"))
    outer = "def run(ctx, first): return [ctx.call('note', {'text': first}), ctx.call('note')]"
    home.skill("outer", outer, version="1.2", parameters=params(first="string"), permissions={"calls": ["note"]})
    restored = []

    async def store_states_and_answer(context, question):
        for state in rack.dispatcher.calls_in_flight.values():
            restored.append(CallState.from_json(json.loads(json.dumps(state.to_json(), allow_nan=False))))
            assert restored[-1] == state
        return ElicitResult(action="accept", content={"text": "b"})

    async with connect_in_process(home, elicitation_callback=store_states_and_answer) as (rack, client):
        assert await Session(client).data("outer", first="甲") == ["甲", "b"]
        assert rack.dispatcher.calls_in_flight == {}

    caller, callee = restored
    assert (caller.record.skill, caller.record.version, caller.arguments) == ("outer", "1.2", {"first": "甲"})
    assert caller.nested_effects == [Effect("note", is_idempotent=False, depth=1, ending="completed")]
    assert (caller.passed_guards, caller.budget.spent, caller.questions.count) == (True, 2, 1)
    assert (callee.record.parent_id, callee.passed_guards) == (caller.record.call_id, False)
