"""Files that are saved in place, and so are empty or cut short for a moment."""

import asyncio

import pytest

from harness import PID

ASKS = {"read": ["${workspace}"]}


async def save_slowly(session, file, first, rest, pause):
    """Write a file in two steps, with a call in between. Returns what that call got."""
    with file.open("w") as open_file:
        open_file.write(first)
        open_file.flush()
        call = asyncio.create_task(session.call("a"))
        await asyncio.sleep(pause)
        open_file.write(rest)
    return await call


@pytest.mark.parametrize("first", ["", 'state = "state"\n'])
async def test_the_start_of_a_broken_config_does_not_become_the_last_good_one(home, first):
    home.skill("a", PID, permissions=ASKS)
    home.config(grants={"a": ASKS})
    good = home.config_file.read_text()
    async with home.connect() as session:
        pid = await session.data("a")
        for pause in (0.005, 0.015, 0.06):
            during = await save_slowly(session, home.config_file, first, "grants = [broken", pause)
            assert (during.get("data"), await session.data("a")) == (pid, pid)
            home.write(home.config_file, good)
            assert await session.problems() == []
    assert len(home.cli_json("log", "--skill", "a")) == 7


@pytest.mark.parametrize(
    ("name", "first"),
    [("skill.yaml", "description: Half.\n"), ("handler.py", "def run(): return 'half'\n"), ("helper.py", "")],
)
async def test_the_start_of_a_broken_skill_file_does_not_become_the_last_good_version(home, name, first):
    folder = home.skill("a", "import helper\ndef run(): return helper.VALUE", version="7")
    home.write(folder / "helper.py", "VALUE = 'whole'")
    async with home.connect() as session:
        assert await session.data("a") == "whole"
        during = await save_slowly(session, folder / name, first, "broken: [(", pause=0.2)
        for envelope in (during, await session.call("a")):
            assert (envelope["version"], envelope.get("data")) == ("7", "whole")


async def test_a_config_that_stays_empty_ends_its_grants_and_keeps_the_state_folder(home):
    home.skill("a", permissions=ASKS)
    home.config(grants={"a": ASKS})
    async with home.connect() as session:
        assert await session.data("a") == "ok"
        home.config_file.write_text("")
        assert (await session.error("a"))["code"] == "permission_denied"
    home.config()
    assert len(home.cli_json("log")) == 2
