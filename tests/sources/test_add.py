"""`skillrack add`, from each form of source."""

import shutil
import struct

import pytest
from repositories import TWO_SKILLS, commit, git, locked, written, zipped

from agent_skills import guide, skill_md, write_files
from harness import needs, needs_sandbox, posix_only
from servers import web

ONE = {"one/SKILL.md": skill_md("one")}


async def test_one_command_leads_to_a_file_in_the_workspace(home):
    needs_sandbox()
    repository = home.user / "repository"
    head = commit(repository, TWO_SKILLS)
    async with home.connect() as session:
        done = home.cli("add", repository.as_uri(), "--skill", "ONE", "--shell", stdin="y\n")
        assert done.stdout.index("write    ${workspace}") < done.stdout.index("Add and grant this?")
        assert "Fetching" in done.stderr
        await session.data("run_skill", name="one", arguments={"command": "python $SKILL_DIR/run.py > letter.txt"})
        assert await session.names() == ["one"]
    assert (home.work / "letter.txt").read_text() == "first\n"
    entry = locked(home)["one"]
    assert (entry["source"], entry["commit"], entry["path"]) == (repository.as_uri(), head, "skills/one")


def test_several_skills_are_listed_and_nothing_is_written_until_the_user_chooses_and_agrees(home):
    source = write_files(home.user / "source", {**TWO_SKILLS, "broken/skill.yaml": "timeout: soon"})
    before = written(home)
    listed = home.cli("add", source, "--yes", status=1)
    assert [line.split()[0] for line in listed.stdout.splitlines()] == ["name", "broken", "one", "two"]
    assert 'Did you mean "one"' in home.cli("add", source, "--skill", "onee", status=1).stderr
    assert "does not load" in home.cli("add", source, "--skill", "one", "--skill", "broken", "-y", status=1).stderr
    assert "Nothing was added" in home.cli("add", source, "--skill", "one", stdin="n\n", status=1).stderr
    assert "narrower" in home.cli("add", source, "--skill", "one", "--read", ".", "-y", status=1).stderr
    assert written(home) == before

    assert "warning: broken cannot be used" in home.cli("add", source, "--all", "--yes").stdout
    assert sorted(path.name for path in home.skills.iterdir()) == list(locked(home)) == ["one", "two"]


def test_a_ref_is_a_branch_a_tag_or_a_commit(home):
    repository = home.user / "repository"
    first = commit(repository, TWO_SKILLS)
    git(repository, "tag", "-am", "v1", "v1")
    commit(repository, {"skills/one/run.py": "print('second')"})
    for ref in ("v1", first, first[:8]):
        home.cli("add", repository, "--skill", "one", "--ref", ref, "--yes")
        assert (locked(home)["one"]["commit"], (home.skills / "one/run.py").read_text()) == (first, "print('first')\n")
        home.cli("remove", "one", "--yes")
    assert "nope" in home.cli("add", repository, "--ref", "nope", status=1).stderr
    assert "cannot be the name" in home.cli("add", repository, "--ref=--upload-pack=x", status=1).stderr


@pytest.mark.parametrize("has_git", [False, True])
def test_owner_and_repo_are_fetched_from_github_even_with_no_git(home, has_git):
    head = "0123456789" * 4
    files = {f"skills-{head}/{name}": text for name, text in TWO_SKILLS.items()}
    with web() as github:
        github.pages["/acme/skills/archive/HEAD.zip"] = zipped(files, comment=head)
        home.env["SKILLRACK_GITHUB_URL"] = f"http://{github.address}"
        if not has_git:
            home.env["PATH"] = ""
        home.cli("add", "acme/skills", "--skill", "two", "--yes")
        assert "no public repository acme/none" in home.cli("add", "acme/none", status=1).stderr
    entry = locked(home)["two"]
    assert (entry["source"], entry["commit"], entry["path"]) == ("acme/skills", head, "skills/two")


@pytest.mark.parametrize(
    ("name", "files"),
    [("one.skill", ONE), ("ONE.ZIP", {"SKILL.md": skill_md("one"), "__MACOSX/._SKILL.md": "x"})],
)
def test_an_archive_with_or_without_a_top_folder(home, name, files):
    (home.user / name).write_bytes(zipped(files))
    home.cli("add", home.user / name, "--yes")
    assert [path.relative_to(home.skills).as_posix() for path in home.skills.rglob("*")] == ["one", "one/SKILL.md"]
    assert locked(home)["one"]["source"] == f"./user/{name}"


def claiming_size(size):
    content = zipped({**ONE, "one/big": "x"})
    at = content.rindex(b"PK\x01\x02") + 24  # The unpacked size, in the last entry of the archive's directory.
    return content[:at] + struct.pack("<I", size) + content[at + 4 :]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (zipped({**ONE, "../../../../../../escaped": "x"}), "would land outside"),
        (zipped({**ONE, "one\\..\\..\\escaped": "x"}), "would land outside"),
        (zipped({**ONE, "/escaped": "x"}), "would land outside"),
        (zipped({**ONE, "C:/escaped": "x"}), "would land outside"),
        (zipped(ONE, {"one/link": "/etc/hostname"}), "leads outside"),
        (zipped(ONE, {"one/a": "b/../../..", "one/b": "."}), "leads outside"),
        (zipped({**ONE, "one/link/escaped": "x"}, {"one/link": "../../../../../.."}), "below the link"),
        (zipped(ONE, {"one/link": "../../../../../..", "one/link/escaped": "x"}), "below the link"),
        (claiming_size(600 * 2**20), "more than 512 MiB"),
        (zipped(ONE)[:-30], "cannot be unpacked"),
        (zipped({"README.md": "x"}), "has no folder with a SKILL.md"),
    ],
    ids=range(11),
)
@posix_only
def test_a_bad_archive_is_refused_with_nothing_written(home, content, words):
    (home.user / "a.zip").write_bytes(content)
    before = written(home)
    assert words in home.cli("add", home.user / "a.zip", "--yes", status=1).stderr
    assert (written(home), list(home.path.parent.glob("**/escaped"))) == (before, [])


@posix_only
@pytest.mark.parametrize("is_git", [False, True])
def test_a_link_within_the_source_is_copied_and_one_that_leads_out_is_refused(home, is_git):
    folder = write_files(home.user / "source", {**TWO_SKILLS, "shared/lib.py": "shared"})
    (folder / "skills/one/lib").symlink_to("../../shared")
    (folder / "skills/one/run.py").chmod(0o755)
    (folder / "skills/two/key").symlink_to(home.write("user/key", "dummy"))
    source = folder
    if is_git:
        commit(folder, {})
        source = folder.as_uri()
    before = written(home)
    assert "key leads outside" in home.cli("add", source, "--skill", "two", "--yes", status=1).stderr
    assert written(home) == before
    home.cli("add", source, "--skill", "one", "--yes")
    assert ((home.skills / "one/lib").is_symlink(), (home.skills / "one/lib/lib.py").read_text()) == (False, "shared")
    assert (home.skills / "one/run.py").stat().st_mode & 0o100


def test_a_skill_past_the_limit_is_refused(home):
    source = write_files(home.user / "source", ONE)
    with (source / "one/big").open("wb") as file:
        file.truncate(101 * 2**20)
    assert "100 MiB" in home.cli("add", source, "--yes", status=1).stderr
    assert list(home.skills.iterdir()) == []


def test_it_never_overwrites_a_folder_or_takes_over_a_name_or_a_left_over_grant(home):
    source = write_files(home.user / "source", TWO_SKILLS)
    mine = home.skill("mine/one")
    assert str(mine) in home.cli("add", source, "--skill", "one", "--yes", status=1).stderr
    shutil.rmtree(mine)
    notes = home.write("skills/one/notes.txt", "mine")
    assert "exists already" in home.cli("add", source, "--skill", "one", "--yes", status=1).stderr
    shutil.rmtree(notes.parent)

    home.config(grants={"one": {"direct": True, "secrets": ["OLD"]}})
    home.cli("add", source, "--skill", "one", "--yes")
    home.cli("add", source, "--skill", "one", "--network", "a.example:443", "--yes")
    assert home.cli_json("list", "one")["skills"][0]["permissions"] == {"network": ["a.example:443"]}


def test_a_skill_inside_the_chosen_one_is_shown_and_takes_no_name_or_grant(home):
    inner = {"one/x/crm/skill.yaml": "description: Inner.", "one/x/crm/handler.py": "def run(): pass"}
    add = ("add", write_files(home.user / "source", ONE | inner), "--skill", "one", "--yes")
    mine = guide(home, "crm", skill_md("crm"))
    assert "compete with the one that you have" in home.cli(*add, status=1).stderr
    shutil.rmtree(mine)
    home.config(grants={"crm": {"secrets": ["TOKEN"]}})
    assert "claim the grant" in home.cli(*add, status=1).stderr
    home.config()
    assert "more skills inside it, which get no grant: crm" in home.cli(*add).stdout


def test_a_broken_lock_or_a_folder_that_is_served_already_stops_it(home):
    assert "in a skills folder already" in home.cli("add", guide(home, "mine"), "--yes", status=1).stderr
    home.write("skillrack.lock", "garbage[")
    before = written(home)
    assert "not valid TOML" in home.cli("add", write_files(home.user / "source", ONE), "--shell", "-y", status=1).stderr
    assert written(home) == before


def test_a_password_in_a_url_is_not_printed(home):
    needs(shutil.which("git"), "git")
    with web() as site:
        done = home.cli("add", f"http://user:hunter2@{site.address}/a.git", status=1)
    assert ("git failed" in done.stderr, "hunter2" in done.stdout + done.stderr) == (True, False)
