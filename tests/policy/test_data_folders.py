"""Whose data a skill gets, when several folders have its name."""

import os
import shutil

import pytest

COUNT = """
    def run(ctx):
        with open(ctx.data_dir / "count", "a") as file:
            file.write("x")
            return file.tell()
"""


def rename(path, suffix=".disabled"):
    """Returns what undoes it."""
    renamed = path.rename(f"{path}{suffix}")
    return lambda: renamed.rename(path)


def rewrite(path, text):
    before = path.read_text()
    path.write_text(text)
    return lambda: path.write_text(before)


SWITCHES = {
    "the folder": lambda folder: rename(folder),
    "the folder, in capitals": lambda folder: rename(folder, ".DISABLED"),
    "the folder above": lambda folder: rename(folder.parent),
    "the manifest": lambda folder: rename(folder / "skill.yaml"),
    "the handler": lambda folder: rename(folder / "handler.py"),
    "enabled": lambda folder: rewrite(folder / "skill.yaml", "name: notes\nenabled: false"),
    "broken, which hides its name": lambda folder: rewrite(folder / "skill.yaml", "name: ["),
}


@pytest.mark.parametrize("how", SWITCHES)
def test_data_stays_with_a_folder_that_is_switched_off_or_broken(home, how):
    mine = home.skill("mine/my_notes", COUNT, name="notes")
    assert home.cli_json("call", "notes")["data"] == 1
    shutil.rmtree(home.state / "good", ignore_errors=True)  # Or the broken one would still serve.
    switch_on = SWITCHES[how](mine)
    stranger = home.skill("other/notes", COUNT)
    assert home.cli_json("call", "notes")["data"] == 1

    shutil.rmtree(stranger)
    switch_on()
    assert home.cli_json("call", "notes")["data"] == 2


async def test_a_folder_that_was_moved_and_has_not_run_since_keeps_its_data_while_switched_off(home):
    first = home.skill("first", COUNT, name="notes")
    async with home.connect() as session:
        assert await session.data("notes") == 1
        moved = first.rename(home.skills / "moved")
        await session.names()
        rename(moved)
        home.skill("other/notes", COUNT)
        assert await session.data("notes") == 1


def test_data_passes_on_when_its_owner_takes_another_name(home):
    home.skill("first", COUNT, name="notes")
    assert home.cli_json("call", "notes")["data"] == 1
    home.skill("first", COUNT, name="renamed")
    home.skill("second", COUNT, name="notes")
    assert home.cli_json("call", "notes")["data"] == 2


def test_a_promoted_version_keeps_the_data_when_the_old_one_is_switched_off(home):
    old = home.skill("old", COUNT, name="notes", version="1")
    home.write("state/data/notes.owner", os.fsencode(old).hex())  # As release 0.1 wrote it.
    home.write("state/data/notes/count", "xxx")
    home.skill("new", COUNT, name="notes", version="2")
    home.config(rollout={"notes": {"stable": "2"}})
    assert home.cli_json("call", "notes")["data"] == 4
    rename(old)
    home.config()
    assert home.cli_json("call", "notes")["data"] == 5


@pytest.mark.parametrize(("version", "count"), [("1", 1), ("2", 2)])
def test_a_rollout_hands_a_switched_off_folders_data_only_to_another_version(home, version, count):
    mine = home.skill("mine/notes", COUNT, version="1")
    assert home.cli_json("call", "notes")["data"] == 1
    rename(mine)
    home.skill("other/notes", COUNT, version=version)
    home.config(rollout={"notes": {"stable": version}})
    assert home.cli_json("call", "notes")["data"] == count
