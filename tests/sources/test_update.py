"""`skillrack update` and `remove`, and `add` restoring what the lock names."""

import asyncio
import shutil

import pytest
from repositories import TWO_SKILLS, commit, locked, written

from agent_skills import run_printed_command, skill_md, write_files
from harness import posix_only


@pytest.fixture
def repository(home):
    folder = home.user / "repository"
    commit(folder, TWO_SKILLS)
    home.cli("add", folder.as_uri(), "--all", "--yes")
    return folder


def test_update_shows_the_difference_and_keeps_edits_unless_forced(home, repository):
    assert home.cli("update").stdout == "one is up to date.\ntwo is up to date.\n"
    head = commit(repository, {"skills/one/run.py": "print('second')\n", "skills/one/new.bin": b"\xff"})
    before = written(home)
    shown = home.cli("update", "one", stdin="n\n", status=1).stdout
    assert all(line in shown for line in ("added    new.bin", "changed  run.py", "-print('first')", "+print('second')"))
    assert written(home) == before

    home.write("skills/one/__pycache__/run.pyc", "no edit")
    edit = home.write("skills/one/.git/HEAD", "mine")
    assert "--force" in home.cli("update", "--yes", status=1).stderr
    assert edit.exists()
    assert "removed  .git" in home.cli("update", "--yes", "--force").stdout
    assert (edit.exists(), locked(home)["one"]["commit"]) == (False, head)
    assert home.cli_json("call", "one", "--args", '{"script": "run.py"}')["data"]["stdout"] == "second\n"


@pytest.mark.parametrize(
    "files",
    [{"handler.py": "def run(:"}, {"handler.py": "raise OSError"}, {"skill.yaml": "timeout: soon"}],
    ids=["syntax", "import", "manifest"],
)
def test_a_new_version_that_does_not_load_leaves_the_old_one(home, files):
    source = write_files(
        home.user / "tool", {"skill.yaml": "description: A tool.", "handler.py": "def run(): return 1"}
    )
    home.cli("add", source, "--yes")
    before = written(home)
    write_files(source, files)
    assert "does not load" in home.cli("update", "--yes", status=1).stderr
    assert written(home) == before
    assert home.cli_json("call", "tool")["data"] == 1


@posix_only
def test_update_grants_nothing_and_says_what_is_wanted(home, repository):
    config = home.config_file.read_text()
    commit(repository, {"skills/one/skill.yaml": "permissions: {network: ['a.example:443']}"})
    printed = home.cli("update", "one", "--yes").stdout
    assert home.config_file.read_text() == config
    run_printed_command(home, printed)
    assert home.cli_json("list", "one")["skills"][0]["status"] == "ready"


def test_add_with_no_source_restores_the_locked_commit_and_checks_its_hash(home, repository):
    before = written(home)
    commit(repository, {"skills/one/run.py": "print('second')"})
    shutil.rmtree(home.skills)
    home.cli("add")
    assert written(home) == before

    lock = home.path / "skillrack.lock"
    tampered = lock.read_text().replace(locked(home)["one"]["hash"], "sha256:0")
    lock.write_bytes(("\ufeff" + tampered).replace("\n", "\r\n").encode())
    shutil.rmtree(home.skills)
    assert "do not have the hash" in home.cli("add", status=1).stderr
    assert [path.name for path in home.skills.iterdir()] == ["two"]


def test_remove_takes_the_folder_the_grant_and_the_entry_and_nothing_else(home, repository):
    home.skill("mine")
    kept = home.write("state/data/one/work/letter.txt", "kept")
    assert "not among the skills" in home.cli("remove", "mine", "--yes", status=1).stderr
    home.cli("remove", "one", stdin="n\n", status=1)
    assert "grants.one" in home.config_file.read_text()
    home.cli("remove", "one", "--yes")
    assert sorted(path.name for path in home.skills.iterdir()) == ["mine", "two"]
    assert (list(locked(home)), "grants.one" in home.config_file.read_text(), kept.exists()) == (["two"], False, True)

    assert str(kept.parents[1]) in home.cli("add", repository, "--skill", "one", stdin="n\n", status=1).stdout

    home.config(skills=["skills", "own"], grants={"two": {"scripts": True}})
    (home.path / "own").mkdir()
    (home.skills / "two").rename(home.path / "own/two")
    home.cli("remove", "two", "--yes")
    assert ((home.path / "own/two").exists(), "grants.two" in home.config_file.read_text()) == (True, True)

    home.write("skillrack.lock", '[skills."../work"]\nsource = "a/b"\npath = "."\nhash = ""')
    assert "skillrack.lock:1" in home.cli("remove", "../work", "--yes", status=1).stderr
    assert home.work.exists()


async def test_a_running_server_never_sees_half_a_folder(home):
    def version(number):
        pages = {f"v{number}/{page}.md": "x" for page in range(400)}
        shutil.rmtree(home.user / "big", ignore_errors=True)
        return write_files(home.user / "big", {"SKILL.md": skill_md("big", f"v{number}"), **pages})

    def change_it():
        home.cli("add", version(0), "--yes")
        for number in (1, 2, 3):
            version(number)
            home.cli("update", "--yes")

    seen = set()
    async with home.connect() as session:
        changing = asyncio.create_task(asyncio.to_thread(change_it))
        while "v3" not in seen and not (changing.done() and changing.exception()):
            envelope = await session.call("run_skill", name="big")
            if envelope["status"] == "ok":
                number = envelope["data"]["instructions"]
                assert [name.split("/")[0] for name in envelope["data"]["files"]] == [number] * 400
                seen.add(number)
            else:
                assert (envelope["error"]["code"], seen) == ("unknown_skill", set())
        await changing
        assert (await session.names(), await session.problems()) == (["big"], [])
