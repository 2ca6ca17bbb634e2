import asyncio
import shutil
import subprocess

import anyio
import pytest
from mcp.shared.exceptions import MCPError

from harness import PID, eventually, is_gone, needs, params, posix_only
from workflows import flow


def returning(value):
    return f"def run(): return {value!r}"


async def is_unknown(session, name):
    return (await session.error("run_skill", name=name))["code"] == "unknown_skill"


async def test_the_next_call_sees_each_kind_of_edit(home):
    async with home.connect() as session:
        folder = home.skill("a", "import helper\ndef run(): return helper.VALUE")
        home.write(folder / "helper.py", "VALUE = 0")
        assert await session.data("a") == 0
        for value in range(1, 8):  # In place, at once, and of the same size.
            (folder / "helper.py").write_text(f"VALUE = {value}")
            assert await session.data("a") == value
        home.write(folder / "skill.yaml", "description: Edited.\nversion: 1.10")
        assert (await session.call("a"))["version"] == "1.10"

        folder = folder.rename(home.skills / "b")
        assert await session.data("b") == 7
        assert await is_unknown(session, "a")
        shutil.copytree(folder, home.skills / "group" / "c")
        assert await session.data("c") == 7
        shutil.rmtree(home.skills / "group")
        assert await session.names() == ["b"]

        for path in (folder, folder / "skill.yaml", folder / "handler.py"):
            off = path.rename(f"{path}.disabled")
            assert await is_unknown(session, "b")
            assert await session.problems() == []
            off.rename(path)
            assert await session.data("b") == 7
        home.write(folder / "skill.yaml", "enabled: false\ntimeout: broken too")
        with pytest.raises(MCPError, match="disabled"):
            await session.call("b")


async def test_a_data_file_read_at_import_is_read_again(home):
    folder = home.skill(
        "a", "import pathlib\nTEXT = pathlib.Path(__file__).with_name('t').read_text()\nrun = lambda: TEXT"
    )
    home.write(folder / "t", "old")
    async with home.connect() as session:
        assert await session.data("a") == "old"
        home.write(folder / "t", "newer")
        assert await session.data("a") == "newer"


@posix_only
async def test_links_and_a_root_made_again_are_followed_without_a_request(home):
    elsewhere = {name: home.skill(f"../{name}", returning(name)) for name in ("one", "two")}
    link = home.skills / "linked"

    async def serving(count, action):
        seen = home.stderr.count(f"Serving {count} skills")
        action()
        await eventually(lambda: home.stderr.count(f"Serving {count} skills") > seen)

    async with home.connect() as session:
        (home.skills / "loop").symlink_to(home.skills)
        (home.skills / "dangling").symlink_to("nowhere")
        await serving(1, lambda: link.symlink_to(elsewhere["one"]))
        assert await session.data("linked") == "one"
        await serving(1, lambda: home.write(elsewhere["one"] / "handler.py", returning("edited")))
        link.unlink()
        link.symlink_to(elsewhere["two"])
        assert await session.data("linked") == "two"
        await serving(0, lambda: shutil.rmtree(home.skills))
        await serving(1, lambda: home.skill("again"))
        assert await session.data("again") == "ok"


async def test_a_git_checkout_is_listed_wholly_old_or_wholly_new(home):
    needs(shutil.which("git"), "git")

    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], cwd=home.skills, check=True
        )

    git("init", "-q")
    for branch in ("old", "new"):
        git("checkout", "-qb", branch)
        for number in range(12):
            home.skill(f"s{number}", returning(branch), description=branch)
        git("add", "-A")
        git("commit", "-qm", branch)
    async with home.connect() as session:
        for branch in ("old", "new"):
            checkout = asyncio.create_task(asyncio.to_thread(git, "checkout", "-q", branch))
            while True:
                finished = checkout.done()
                listed = [tool.description for name, tool in (await session.tools()).items() if name.startswith("s")]
                assert listed in (["old"] * 12, ["new"] * 12)
                if finished:
                    break
            assert await session.data("s11") == branch


async def test_only_what_changed_is_reloaded(home):
    edited, _ = home.skill("edited", PID), home.skill("other", PID)
    async with home.connect() as session:
        first, other = await session.data("edited"), await session.data("other")
        home.write(edited / "skill.yaml", "description: New words, same code.")
        for ignored in (".venv/x.py", "node_modules/y/skill.yaml", "__pycache__/z.pyc", ".git/HEAD", ".handler.py.swp"):
            home.write(edited / ignored, "(")
        home.write(edited / "env/pyvenv.cfg", "")
        home.write(edited / "env/lib/skill.yaml", "(")
        assert await session.data("edited") == first
        assert await session.problems() == []
        home.write(edited / "handler.py", PID + "\n")
        assert await session.data("edited") != first
        await eventually(lambda: is_gone(first))
        assert await session.data("other") == other


async def test_a_call_in_flight_finishes_on_its_own_version(home):
    code = """
        import time
        def run(wait, ctx):
            ctx.progress(0)
            while wait and not (ctx.workspace / "go").exists():
                time.sleep(0.01)
            import late
            return late.VALUE
    """
    asks = {"read": ["${workspace}"]}
    home.config(grants={"a": asks})
    folder = home.skill("a", code, parameters=params(wait="boolean"), version="1", permissions=asks)
    home.write(folder / "late.py", "VALUE = 'old'")
    async with home.connect() as session:
        slow = await session.begin("a", wait=True)
        home.write(folder / "late.py", "VALUE = 'new'")
        home.skill("a", code, parameters=params(wait="boolean"), version="2", permissions=asks)
        assert await session.data("a", wait=False) == "new"
        (home.work / "go").touch()
        assert await slow == {"status": "ok", "skill": "a", "version": "1", "data": "old"}


@pytest.mark.parametrize(
    ("file", "text", "line", "reason"),
    [
        ("skill.yaml", "description: Fine.\ntags: [open\n", 2, "not valid YAML"),
        ("skill.yaml", "description: Fine.\nparameters:\n  properties:\n    n: {type: int}\n", 4, "n.type"),
        ("handler.py", "x = 1\ndef run(:\n", 2, "SyntaxError"),
        ("handler.py", "x = 1\n\nimport no_such_module\n", 3, "no_such_module"),
        ("handler.py", "def ran(): pass\n", 1, "no function `run`"),
        ("handler.py", "import os\nos._exit(3)\n", 1, "status 3"),
        ("helper.py", "x = 1\nVALUE = 1 / 0\n", 2, "ZeroDivisionError"),
    ],
)
async def test_a_broken_edit_keeps_the_last_good_version_even_in_a_new_worker(home, file, text, line, reason):
    home.config(limits={"max_workers": 1})
    home.skill("other")
    folder = home.skill("a", "import helper, os\ndef run(): return [helper.VALUE, os.getpid()]")
    home.write(folder / "helper.py", "VALUE = 'good'")
    good = (folder / file).read_text()
    async with home.connect() as session:
        _, pid = await session.data("a")
        home.write(folder / file, text)
        await session.data("other")
        await eventually(lambda: is_gone(pid))
        assert (await session.data("a"))[0] == "good"

        [problem] = await session.problems()
        assert (problem["skill"], problem["file"], problem["line"]) == ("a", str(folder / file), line)
        assert reason in problem["reason"]
        told = f"{folder / file}:{line}: {problem['reason']}"
        assert told in home.cli("list").stdout
        await eventually(lambda: told in home.stderr)

        home.write(folder / file, good.replace("good", "mended"))
        assert await session.problems() == []


async def test_an_edit_that_hangs_on_import_holds_up_no_other_skill(home):
    folder, _ = home.skill("a", returning("good"), timeout=1), home.skill("other")
    async with home.connect() as session:
        home.write(folder / "handler.py", "while True: pass")
        assert await session.data("other") == "ok"
        assert await session.data("a") == "good"
        [problem] = await eventually(session.problems)
        assert "importing it takes over" in problem["reason"]


async def test_no_skill_code_runs_at_launch_and_a_fault_shows_at_the_first_call(home):
    folder = home.skill("a", "print('imported', flush=True)\nimport no_such_module")
    async with home.connect() as session:
        assert await session.names() == ["a"]
        assert await session.problems() == []
        assert "imported" not in home.stderr
        error = await session.error("a")
        assert error["code"] == "unavailable"
        assert f"{folder / 'handler.py'}:2: ModuleNotFoundError" in error["message"]
        assert [problem["line"] for problem in await session.problems()] == [2]
        await eventually(lambda: "imported" in home.stderr)
        home.write(folder / "handler.py", returning("mended"))
        assert await session.data("a") == "mended"
        assert await session.problems() == []


async def test_the_serving_duplicate_stays_and_the_lower_version_serves(home):
    first = home.skill("z", returning("first"), name="a", version="1.10")
    async with home.connect() as session:
        second = home.skill("b", returning("second"), name="a", version="1.10")
        assert await session.data("a") == "first"
        [problem] = await session.problems()
        assert (problem["file"], str(first) in problem["reason"]) == (str(second), True)
        home.skill("c", returning("lower"), name="a", version="1.9")
        assert await session.data("a") == "lower"
        home.skill("d", returning("stable"), name="a", version="2.0")
        home.config(rollout={"a": {"stable": "2.0"}})
        assert await session.data("a") == "stable"


async def test_a_duplicate_is_not_logged_as_a_broken_edit_when_its_folder_name_starts_alike(home):
    home.skill("notes")
    async with home.connect():
        home.skill("notes2", name="notes")
        await eventually(lambda: "notes2" in home.stderr)
    assert "still served" not in home.stderr


async def test_the_config_reloads_and_a_broken_one_keeps_the_last_good(home):
    home.skill("a")
    home.skill("../more/b")
    async with home.connect() as session:
        home.config(skills=["more"])
        assert await session.names() == ["b"]
        home.write(home.config_file, 'state = "state"\nskils = ["skills"]')
        assert await session.names() == ["b"]
        [problem] = await session.problems()
        assert (problem["line"], problem["reason"]) == (2, 'unknown key "skils". Did you mean "skills"?')
        home.config(catalog="search")
        assert await session.names() == []
        assert await session.data("run_skill", name="a") == "ok"


async def test_a_slow_edit_keeps_its_batch_together_and_a_new_skill_is_not_lost_behind_it(home):
    for name in ("quick", "slow"):
        home.skill(name, description="old")
    async with home.connect() as session:
        home.skill("slow", "import time\ntime.sleep(2.5)\nprint('imported')\ndef run(): pass", description="new")
        home.skill("quick", returning("new"), description="new")
        listing = asyncio.create_task(session.tools())
        await asyncio.sleep(0.5)
        home.skill("added")
        assert await session.data("added") == "ok"
        assert [(await listing)[name].description for name in ("quick", "slow")] == ["new", "new"]


async def test_a_file_saved_while_the_first_half_of_an_edit_is_tried_joins_it(home):
    code = "import helper, pathlib, time\n{}\ndef run(): return [{!r}, helper.WORD]"
    held = "print('trying')\nwhile not pathlib.Path({!r}).exists(): time.sleep(0.02)".format(str(home.work / "go"))
    access = {"read": ["${workspace}"]}
    home.config(grants={"a": access})
    folder = home.skill("a", code.format("", "old"), permissions=access)
    home.write(folder / "helper.py", "WORD = 'old'")
    async with home.connect() as session:
        assert await session.data("a") == ["old", "old"]
        home.write(folder / "handler.py", code.format(held, "new"))
        call = asyncio.create_task(session.data("a"))
        await eventually(lambda: "trying" in home.stderr)
        home.write(folder / "helper.py", "WORD = 'new'")
        home.write(home.work / "go", "")
        assert await call == ["new", "new"]


async def test_the_last_good_version_outlasts_a_slow_save_and_a_broken_data_file(home):
    code = (
        "import json, pathlib\nDATA = json.loads(pathlib.Path(__file__).with_name('d').read_text())\nrun = lambda: DATA"
    )
    folder = home.skill("a", code)
    home.write(folder / "d", "1")
    home.write(folder / "templates/never_imported.py", "class {{name}}:")
    async with home.connect() as session:
        assert await session.data("a") == 1
        home.write(folder / "d", "{")
        assert await session.data("a") == 1
        home.write(folder / "d", "2")
        assert await session.data("a") == 2
        (folder / "skill.yaml").unlink()
        assert await session.names() == []
        home.write(folder / "skill.yaml", "description: [")
        assert await session.data("a") == 2
        home.write(folder / "skill.yaml", "enabled: no\nunknown: key")
        home.skill(".stversions/a")
        assert await session.names() == []


async def test_removing_the_config_ends_its_grants_and_keeps_its_restrictions(home):
    asks = {"read": ["${workspace}"]}
    home.config(grants={"a": asks}, log={"record": "hash"})
    home.skill("a", permissions=asks)
    async with home.connect(flags=["--config", str(home.config_file)]) as session:
        assert await session.data("a") == "ok"
        home.config_file.unlink()
        assert (await session.error("a"))["code"] == "permission_denied"
        home.skill("a", "print('imported', flush=True)\ndef run(): pass", permissions=asks)
        assert (await session.error("a"))["code"] == "permission_denied"
    assert ("is gone" in home.stderr, "imported" in home.stderr) == (True, False)
    home.config()
    assert [record["payload"] for record in home.cli_json("log")] == ["none"] * 3


async def test_a_file_that_comes_or_goes_is_seen_in_a_folder_whose_files_are_not_read(home):
    home.write("skills/off/SKILL.md", "Instructions.")
    switch = home.write("skills/off/skill.yaml.disabled", "")
    home.skill("twice")
    second_manifest = home.write("skills/twice/skill.yml", "description: Again.")
    flow(home, "outer", {"skill": "plain"})
    home.skill("plain")
    await anyio.sleep(0.1)  # A stamp that has just been made counts as changed, which would hide a missing one.

    async with home.connect() as session:
        assert await session.names() == ["outer", "plain"]
        switch.rename(switch.with_suffix(""))
        assert await session.names() == ["off", "outer", "plain"]
        second_manifest.unlink()
        assert await session.names() == ["off", "outer", "plain", "twice"]
        home.skill("outer/inner")
        assert await session.names() == ["inner", "off", "outer", "plain", "twice"]


async def test_a_skill_is_found_in_a_subfolder_of_another_that_was_seen_empty(home):
    home.skill("handler")
    flow(home, "workflow", {"skill": "handler"})
    home.write("skills/markdown/SKILL.md", "Instructions.")
    home.write("skills/broken/skill.yaml", "description: [")
    outer_names = ["broken", "handler", "markdown", "workflow"]
    for outer in outer_names:
        (home.skills / outer / "more" / f"in_{outer}").mkdir(parents=True)
    await anyio.sleep(0.1)  # A stamp that has just been made counts as changed, which would hide a missing one.

    async with home.connect() as session:
        for outer in outer_names:
            await session.names()
            home.skill(f"{outer}/more/in_{outer}")
            assert f"in_{outer}" in await session.names()
