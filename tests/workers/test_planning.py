"""Planning a call only decides. Folders are claimed and created when an authorized call needs a worker."""

import os

import pytest

from harness import needs_sandbox, params

WRITES = {"write": ["${workspace}/reports/new", "${workspace}/notes.txt"]}
DATA_DIR = "import os\ndef run(ctx, **arguments): return [ctx.data_dir.name, os.getpid()]"


def files_of(home):
    """What is in the workspace and the state folder, but for the call log."""
    paths = [*home.work.rglob("*"), *home.state.rglob("*")]
    names = [path.relative_to(home.path).as_posix() for path in paths]
    return {name for name in names if not name.startswith("state/calls.sqlite")}


@pytest.mark.parametrize("code", ["permission_denied", "invalid_arguments"])
async def test_a_refused_call_leaves_the_disk_as_it_was(home, code):
    needs_sandbox()
    asks = {**WRITES, "secrets": ["TOKEN"]}
    home.skill("a", DATA_DIR, parameters=params(count="integer"), permissions=asks)
    home.skill("caller", "def run(ctx): return ctx.call('a', {'count': 1})", permissions={"calls": ["a"]})
    home.config(grants={"a": WRITES})
    async with home.connect() as session:
        await session.names()
        before = files_of(home)
        count = 1 if code == "permission_denied" else "many"
        assert (await session.error("a", count=count))["code"] == code
        assert files_of(home) == before

        assert (await session.error("caller"))["code"] == "permission_denied"
        assert list(home.work.iterdir()) == []
        assert sorted(os.listdir(home.state / "data")) == ["caller", "caller.owner", "caller.users"]


async def test_an_authorized_call_creates_its_paths_and_keeps_its_worker(home):
    needs_sandbox()
    home.skill("a", DATA_DIR, permissions=WRITES)
    home.config(grants={"a": WRITES})
    async with home.connect() as session:
        first = await session.data("a")
        assert await session.data("a") == first
    assert (home.work / "reports/new").is_dir()
    assert (home.work / "notes.txt").is_file()
    assert sorted(os.listdir(home.state / "data")) == ["a", "a.owner", "a.users"]


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_a_data_folder_that_was_claimed_after_the_plan_is_not_taken(home, sandbox):
    home.skill("a", DATA_DIR)
    home.skill("caller", "def run(ctx): return ctx.call('a', {'unknown': 1})", permissions={"calls": ["a"]})
    home.config(sandbox=sandbox)
    other_project = home.path / "other_project"
    other_project.mkdir()
    async with home.connect() as session:
        assert (await session.error("caller"))["code"] == "invalid_arguments"  # That planned a, and did not run it.
        record = home.write(home.state / "data/a.owner", os.fsencode(other_project).hex())
        first = await session.data("a")
        assert first[0].startswith("a@")
        assert await session.data("a") == first
    assert record.read_text() == os.fsencode(other_project).hex()


async def test_a_link_put_in_the_way_of_a_planned_path_is_not_followed(home):
    needs_sandbox()
    home.skill("a", DATA_DIR, permissions=WRITES)
    home.skill("caller", "def run(ctx): return ctx.call('a')", permissions={"calls": ["a"]})
    home.config(grants={"a": WRITES})
    elsewhere = home.path / "elsewhere"
    elsewhere.mkdir()
    async with home.connect() as session:
        assert (await session.error("caller"))["code"] == "permission_denied"  # That planned a, and did not run it.
        (home.work / "reports").symlink_to(elsewhere)
        assert "through a symlink" in (await session.error("a"))["message"]
    assert list(elsewhere.iterdir()) == []
