"""The last good version of a skill: across restarts and large checkouts, and what a caller is told of it."""

import asyncio
import json
import shutil

import pytest

from harness import eventually, params
from workflows import flow

BREAKS = {
    "syntax": ("handler.py", "def run(:", "SyntaxError"),
    "import": ("handler.py", "import no_such_module", "no_such_module"),
    "manifest": ("skill.yaml", "description: [", "not valid YAML"),
}
DECORATED = "from skillrack import skill\n@skill\ndef {}() -> str:\n    'Answers.'\n    return {!r}\n"


def returning(value):
    return f"print('imported {value}', flush=True)\ndef run(): return {value!r}"


@pytest.mark.parametrize("when", ["running", "stopped"])
@pytest.mark.parametrize("how", BREAKS)
async def test_the_last_good_version_serves_after_a_restart(home, how, when):
    file, text, reason = BREAKS[how]
    folder = home.skill("a", returning("good"))
    home.write(folder / "tests.yaml", "- data: good")
    async with home.connect() as session:
        if when == "running":  # It has never been called.
            home.write(folder / file, text)
            await eventually(session.problems)
        else:
            assert await session.data("a") == "good"
    home.write(folder / file, text)

    async with home.connect() as session:
        assert await session.names() == ["a"]
        is_found_by_a_call = (how, when) == ("import", "stopped")
        assert bool(await session.problems()) != is_found_by_a_call
        envelope = await session.call("a")
        assert envelope["data"] == "good"
        assert "is broken" in envelope["notice"]
        assert reason in envelope["notice"]
        [problem] = await session.problems()
        assert (problem["file"], reason in problem["reason"]) == (str(folder / file), True)

        assert reason in home.cli("check", status=1).stdout
        assert reason in home.cli("test", status=1).stdout
        home.skill("a", returning("mended"))
        assert await session.call("a") == {"status": "ok", "skill": "a", "version": "0.0.0", "data": "mended"}


async def test_a_good_edit_made_while_stopped_serves_and_becomes_the_last_good_version(home):
    folder = home.skill("a", returning("first"))
    assert home.cli_json("call", "a")["data"] == "first"
    home.skill("a", returning("second"), description="New words.")
    async with home.connect() as session:
        assert (await session.tools())["a"].description == "New words."
        assert "imported" not in home.stderr
        assert await session.data("a") == "second"
        home.write(folder / "skill.yaml", "description: Only the manifest.\nversion: 3")
        await session.names()
    home.write(folder / "handler.py", "def run(:")
    done = home.cli("call", "a")
    assert done.stdout == "[skill:a@3]\nsecond\n"
    assert "A newer version of a is broken" in done.stderr


def test_an_edit_made_while_stopped_is_waited_for_however_slowly_it_fails(home):
    home.skill("a", returning("good"))
    home.cli("call", "a")
    home.skill("a", "import time\ntime.sleep(5.5)\nimport no_such_module")
    envelope = home.cli_json("call", "a")
    assert (envelope["data"], "no_such_module" in envelope["notice"]) == ("good", True)


@pytest.mark.parametrize("how", ["disabled", "deleted", "damaged"])
def test_a_stored_version_does_not_come_back_once_its_skill_has_gone(home, how):
    folder = home.skill("a")
    home.skill("other")
    home.cli("call", "a")
    [stored] = home.state.glob("good/*")
    if how == "disabled":
        home.skill("a", enabled=False)
    elif how == "deleted":
        shutil.rmtree(folder)
    else:
        stored.write_bytes(stored.read_bytes()[:-200])
    home.cli("call", "other")
    home.skill("a", "def run(:")
    assert home.cli_json("call", "a", status=1)["error"]["code"] == "unavailable"


def test_a_stored_version_runs_under_todays_grants(home):
    asks = {"read": ["${workspace}"]}
    home.config(grants={"a": asks})
    folder = home.skill("a", permissions=asks)
    home.cli("call", "a")
    home.write(folder / "skill.yaml", "description: [")
    home.config()
    assert home.cli_json("call", "a", status=1)["error"]["code"] == "permission_denied"


async def test_one_file_skills_and_workflows_are_kept_too(home):
    decorated = home.write("skills/pair.skill.py", DECORATED.format("one", "good") + DECORATED.format("two", "good"))
    manifest = {"description": "Answers.", "handler": "answer", "parameters": {"type": "object", "properties": {}}}
    home.write("skills/files/plain.json", json.dumps(manifest))
    beside = home.write("skills/files/plain.py", "def answer(): return 'good'")
    flow(home, "steps", {"skill": "plain"})
    names = ["one", "plain", "steps", "two"]
    async with home.connect() as session:
        assert [await session.data(name) for name in names] == ["good"] * 4

    home.write(beside, "import no_such_module")
    flow(home, "steps", {"skill": "no_such_skill"})
    for text in ("def (", "import no_such_module"):
        home.write(decorated, text)
        async with home.connect() as session:
            assert await session.names() == names
            for name in names:
                envelope = await session.call(name)
                assert (envelope["data"], f"version of {name} is broken" in envelope["notice"]) == ("good", True)


async def test_the_result_says_that_a_newer_version_is_loading(home):
    asks = {"read": ["${workspace}"]}
    home.config(grants={"a": asks, "outer": {"calls": ["a"]}})
    home.skill("a", returning("old"), permissions=asks, returns={"type": "string"}, timeout=120)
    flow(home, "outer", {"skill": "a"})
    held = f"import os, time\nwhile not os.path.exists({str(home.work / 'go')!r}): time.sleep(0.02)\n"
    async with home.connect() as session:
        await session.tools()  # The client then holds each result to the output schema.
        new = held + "def run(added): return 'new'"
        home.skill("a", new, permissions=asks, parameters=params(added={"default": 1}), timeout=120)
        result = await session.client.call_tool("a", {})
        notice = "A newer version of a is still loading, so the one before it was used."
        assert [block.text for block in result.content] == ["[skill:a@0.0.0]\nold", notice]
        assert result.structured_content["notice"] == notice
        assert (await session.call("outer"))["notice"] == notice
        refused = await session.call("a", added=2)
        assert (refused["error"]["code"], refused["notice"]) == ("invalid_arguments", notice)

        (home.work / "go").touch()

        async def is_new():
            return await session.call("a") == {"status": "ok", "skill": "a", "version": "0.0.0", "data": "new"}

        await eventually(is_new)


async def test_after_a_large_checkout_only_the_skill_that_is_called_is_tried(home):
    names = [f"s{number}" for number in range(40)]
    for name in names:
        home.skill(name, returning("old"), description="old")
        home.skill(f"../branch/{name}", returning(f"new {name}"), description="new")
    home.write("branch/s1/handler.py", "import no_such_module")
    async with home.connect() as session:
        assert await session.data("s39") == "old"
        home.skills.rename(home.path / "before")
        (home.path / "branch").rename(home.skills)
        assert await session.call("s39") == {"status": "ok", "skill": "s39", "version": "0.0.0", "data": "new s39"}
        assert {(await session.tools())[name].description for name in names} == {"new"}

        broken = await session.call("s1")
        assert (broken["data"], "no_such_module" in broken["notice"]) == ("old", True)
        assert (await session.tools())["s1"].description == "old"
    assert home.stderr.count("imported new") == 1


async def test_a_called_file_is_described_ahead_of_the_many_that_changed_with_it(home):
    names = [f"s{number:02}" for number in range(12)]
    for name in names:
        home.write(f"skills/{name}.skill.py", DECORATED.format(name, "old"))
        # Only the last file can be imported, and the others would keep every turn.
        hang = "" if name == names[-1] else "import time; time.sleep(999)\n"
        home.write(f"branch/{name}.skill.py", hang + DECORATED.format(name, "new"))
    async with home.connect() as session:
        assert await session.names() == names
        home.skills.rename(home.path / "before")
        (home.path / "branch").rename(home.skills)
        last, first = await asyncio.gather(session.call(names[-1]), session.call(names[0]))
        assert (last["data"], "notice" in last) == ("new", False)
        assert (first["data"], "still loading" in first["notice"]) == ("old", True)
