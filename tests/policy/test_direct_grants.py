"""Grants that apply to a SKILL.md folder as they stand, and warnings for those that do nothing."""

import pytest

from agent_skills import guide, run_printed_command, skill_md
from harness import needs_sandbox, params

CAT = {"cat.py": "import sys\nprint(open(sys.argv[1]).read())"}


def warnings(home):
    return [warning["reason"] for warning in home.cli_json("list")["warnings"]]


async def test_a_grant_that_nothing_asks_for_is_a_warning_until_its_remedy_is_run(home):
    needs_sandbox()
    guide(home, "deep/reader", skill_md("reader"), CAT)
    note = str(home.write("notes/a.txt", "hello"))
    home.config(grants={"reader": {"scripts": True, "read": ["notes"]}})
    async with home.connect() as session:
        assert (await session.data("reader", script="cat.py", args=[note]))["exit_code"] == 1
        [warning] = warnings(home)
        assert "read notes has no effect" in warning
        assert warning in home.cli("doctor").stdout

        assert f"notes  ({home.path / 'notes'})" in run_printed_command(home, warning)
        assert (await session.data("reader", script="cat.py", args=[note]))["stdout"] == "hello\n"
        assert warnings(home) == []
    assert sorted(path.name for path in (home.skills / "deep/reader").iterdir()) == ["SKILL.md", "cat.py"]


@pytest.mark.parametrize(
    ("name", "grant", "words"),
    [
        ("readr", {"scripts": True}, "no skill has this name. Did you mean reader?"),
        ("reader", {"scripts": True, "path": "elsewhere"}, "its grant is for"),
        ("reader", {"direct": True, "network": ["a.example:443"]}, "network has no effect: the skill can run nothing"),
        ("reader", {"packages": ["pypdf"]}, "packages has no effect"),
        ("reader", {"scripts": True, "programs": ["no-such-program"]}, "there is no program no-such-program"),
        ("prose", {"scripts": True}, "grant prose --shell"),
        ("handler", {"shell": True}, "only for a SKILL.md folder"),
        ("handler", {"secrets": ["TOKEN"]}, "secrets TOKEN has no effect: the skill does not ask for that"),
    ],
)
def test_each_idle_part_of_a_grant_is_named(home, name, grant, words):
    guide(home, "reader", skill_md("reader"), CAT)
    guide(home, "prose", skill_md("prose"))
    home.skill("handler")
    home.config(grants={name: grant, "*": {"read": ["${workspace}"]}})
    [warning] = warnings(home)
    assert words in warning


@pytest.mark.parametrize("keys", [{"shell": True}, {"direct": True}, {"packages": ["a"]}, {"programs": ["git"]}])
def test_the_strong_keys_cannot_be_given_to_every_skill(home, keys):
    home.config(grants={"*": keys})
    assert f"cannot give `{next(iter(keys))}` to every skill" in home.cli("list", status=1).stderr


@pytest.mark.parametrize(
    "spec", ["https://a.example/a.whl", "npm:a@github:b/c", "npm:../a", "npm:a@file:b", "npm:a@b.tgz", "npm:-g", "-e ."]
)
def test_a_package_in_a_grant_is_a_name_and_versions(home, spec):
    home.config(grants={"a": {"packages": [spec]}})
    assert "must be a name with optional versions" in home.cli("list", status=1).stderr


@pytest.mark.parametrize(
    ("kind", "path"), [("read", "."), ("read", "state"), ("write", "skills/reader"), ("write", "skillrack.lock")]
)
def test_a_direct_grant_cannot_open_what_no_grant_can(home, kind, path):
    guide(home, "reader", skill_md("reader"), CAT)
    assert "Choose a narrower path" in home.cli("grant", "reader", f"--{kind}", path, "--yes", status=1).stderr
    assert "grants" not in home.config_file.read_text()
    home.config(grants={"reader": {"direct": True, "scripts": True, kind: [path]}})
    answer = home.cli_json("call", "reader", "--args", '{"script": "cat.py"}', status=1)
    assert answer["error"]["code"] == "permission_denied"


async def test_a_shell_or_a_writable_path_overrules_read_only_and_is_not_lent_to_other_skills(home):
    for name in ("shell", "writer", "reader"):
        guide(home, name, skill_md(name), {**CAT, "skill.yaml": "tags: [read_only]\nretries: 2"})
    borrow = "def run(ctx): return ctx.call('shell', {'command': 'echo hi'})"
    home.skill("borrower", borrow, parameters=params(), permissions={"calls": ["shell"]})
    direct = {"direct": True, "scripts": True}
    home.config(
        grants={
            "shell": {"shell": "unconfined"},
            "writer": {**direct, "write": ["${workspace}"]},
            "reader": {**direct, "read": ["${workspace}"]},
        }
    )
    async with home.connect() as session:
        tools = await session.tools()
        assert [name for name in ("shell", "writer", "reader") if tools[name].annotations] == ["reader"]
        assert (await session.error("borrower"))["code"] == "permission_denied"


def test_flags_add_to_the_present_grant_and_paths_start_where_the_user_is(home):
    guide(home, "reader", skill_md("reader"), CAT)
    home.cli("grant", "reader", "--read", "docs", "--network", "A.example:443", "--yes", cwd=home.path)
    config = ("--config", home.config_file)
    home.cli("grant", "reader", "--read", "mine", "--secret", "TOKEN", "--yes", *config, cwd=home.user)
    [entry] = home.cli_json("list", "reader")["skills"]
    read = [str(home.path / "docs"), str(home.user / "mine")]
    assert entry["permissions"] == {"secrets": ["TOKEN"], "network": ["a.example:443"], "read": read}
    before = home.config_file.read_text()
    assert "must be host:port" in home.cli("grant", "reader", "--network", "a.example", status=2).stderr
    assert "no program nope" in home.cli("grant", "reader", "--program", "nope", "--yes", status=1).stderr
    assert "Nothing was granted" in home.cli("grant", "reader", "--shell", stdin="n\n", status=1).stderr
    assert home.config_file.read_text() == before
