"""How a call ends when its client never comes back with the answer to its question."""

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult

from asking import Person
from harness import eventually, params
from in_process import connect_in_process
from skillrack.protocol import asking


@pytest.fixture(autouse=True)
def greet(home):
    home.skill("greet", "def run(name): return name", parameters=params(name="string"))


async def park(client):
    asked = await client.session.call_tool("greet", {}, allow_input_required=True)
    return asked.request_state


async def answer(client, state):
    responses = {"question": ElicitResult(action="accept", content={"name": "Ada"})}
    return await client.session.call_tool("greet", {}, request_state=state, input_responses=responses)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_parked_call_is_logged_when_the_server_stops(home, transport):
    async with home.connect(transport, elicitation_callback=Person()) as session:
        await park(session.client)
    assert [record["status"] for record in home.cli_json("log")] == ["cancelled"]


async def test_a_parked_call_expires(home, monkeypatch):
    monkeypatch.setattr(asking, "ANSWER_SECONDS", 0.05)
    async with connect_in_process(home, elicitation_callback=Person()) as (rack, client):
        state = await park(client)
        await eventually(lambda: len(rack.dispatcher.calls_in_flight) == 0)
        with pytest.raises(MCPError, match="has expired"):
            await answer(client, state)


async def test_the_oldest_parked_call_makes_room_for_a_new_one(home, monkeypatch):
    monkeypatch.setattr(asking, "_MAX_PARKED_CALLS", 1)
    async with connect_in_process(home, elicitation_callback=Person()) as (_, client):
        older = await park(client)
        newer = await park(client)
        with pytest.raises(MCPError, match="has expired"):
            await answer(client, older)
        assert (await answer(client, newer)).structured_content["data"] == "Ada"
    assert [record["status"] for record in home.cli_json("log")] == ["cancelled", "ok"]
