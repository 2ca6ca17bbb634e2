import base64
import os
import shutil

import anyio
import pytest
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.shared.exceptions import MCPError
from mcp_types import PromptListChangedNotification

from agent_skills import CLEAN, guide
from catalogs import load
from harness import eventually, is_gone, needs, needs_sandbox, posix_only


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("---\n", "--- \n"),
        CLEAN.replace("name:", "Name:").replace("description: ", "Description：\u00a0"),
        '---\n{name: pdf, description: "读取 PDF 📄"}\n---\n# Steps\n\nRead it.',
        CLEAN.replace("---\n\n", "allowed-tools: [Read]\nmetadata: {updated: 2026-01-02, n: 1}\nodd: 1\n---\n"),
    ],
)
def test_it_loads_like_the_clean_file(home, text):
    guide(home, "pdf", text)
    catalog = load(home)
    skill = catalog.skills["pdf"]
    assert (skill.manifest.description, skill.instructions.body) == ("读取 PDF 📄", "# Steps\n\nRead it.")
    assert catalog.problems + catalog.warnings == []


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        ("---\ndescription: Only this\n---", {"description": "Only this"}, None),
        ("---\ndescription: Use when: the user asks\n---", {"description": "Use when: the user asks"}, "in quotes"),
        (
            "---\ndescription: Use when:\n  the user: asks\n---",
            {"description": "Use when: the user: asks"},
            "in quotes",
        ),
        ("---\ndescription: [Beta] Does it\n---", {"description": "[Beta] Does it"}, "in quotes"),
        ("---\ndescription: *Bold* start\n---", {"description": "*Bold* start"}, "in quotes"),
        ('---\ndescription: "Say "hi" now"\n---', {"description": 'Say "hi" now'}, "in quotes"),
        ("---\ndescription: Posts to #general daily\n---", {"description": "Posts to #general daily"}, "in quotes"),
        (
            "---\ndescription: |\n  One.\n  Two: 2.\nversion: 1.10\n---",
            {"description": "One.\nTwo: 2.", "version": "1.10"},
            None,
        ),
        ("---\ndescription: x\nmetadata:\n  version: 1.10\n  updated: 2026-01-02\n---", {"version": "1.10"}, None),
        ("---\ndescription: x\nargument-hint: [a] [b]\n---", {"description": "x"}, None),
        ("---\ndescription: Posts\n  in #general now\n---", {"description": "Posts in #general now"}, "in quotes"),
        ("---\ndescription: Does it.\nUse when: asked\n---", {"description": "Does it. Use when: asked"}, "in quotes"),
        ("---\ndescription: &more text\n---", {"description": "&more text"}, "in quotes"),
        ('---\ndescription: "One\nTriggers: a, b"\n---', {"description": "One Triggers: a, b"}, None),
        ("<!-- Licence -->\n---\ndescription: x\n---", {"description": "x"}, None),
        ("---\n# Title\nFirst words\n---\nMore.", {"description": "First words --- More."}, "no front"),
        ("---\nname: My Skill/Pro\ndescription: x\n---", {"name": "a", "title": "My Skill/Pro"}, "title"),
        ("---\nname: other-name\ndescription: x\n---", {"name": "other-name"}, None),
        ("---\nname: run_skill\ndescription: x\n---", {"name": "run_skill-skill"}, "title"),
        ("---\ndescription: x\npermissions: {secrets: [TOKEN]}\n---", {"permissions": ""}, "ignored"),
        ("# Title\nFirst words.\n\nMore.", {"description": "First words."}, "no front matter"),
    ],
)
def test_odd_front_matter_is_read_as_it_was_meant(home, text, expected, warning):
    guide(home, "a", text)
    catalog = load(home)
    [skill] = catalog.skills.values()
    assert {key: str(getattr(skill.manifest, key)) for key in expected} == expected
    assert [warning in each.reason for each in catalog.warnings] == [True] * bool(warning)


@posix_only
def test_a_collection_loads_around_its_odd_members(home):
    plain = "---\ndescription: x\n---\n"
    for folder in (".curated/hidden", "outer", "outer/skills/inner", "a/b/c/d/deep", ".git/not", "技能"):
        guide(home, folder, plain)
    guide(home, "foreign", plain, {"skill.json": '{"entry": "index.js"}', "requirements.txt": "-e .", "x.py": "("})
    for encoding in ("gbk", "utf-16", "utf-16-le"):
        guide(home, encoding, "---\ndescription: 中文\n---".encode(encoding))
    for name, target in {"dangling": "nowhere", "looping": "SKILL.md", "peeking": home.config_file}.items():
        (home.skills / name).mkdir()
        (home.skills / name / "SKILL.md").symlink_to(target)
    (home.skills / "gone").symlink_to("nowhere")
    catalog = load(home)
    assert sorted(name.partition("-")[0] for name in catalog.skills) == [
        "deep",
        "foreign",
        "hidden",
        "inner",
        "outer",
        "skill",
    ]
    reasons = {problem.skill: problem.reason for problem in catalog.problems}
    assert all("encoding" in reasons.pop(name) for name in ("gbk", "utf-16", "utf-16-le"))
    assert {name: reason[:17] for name, reason in reasons.items()} == dict.fromkeys(
        ("dangling", "looping", "peeking"), "skipped: the link"
    )
    assert any(each.file.endswith("gone") and "skipped" in each.reason for each in catalog.warnings)


async def test_a_tool_gives_instructions_and_bundled_files_and_nothing_else(home):
    home.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    files = {
        "docs/表.md": "\ufeff内容 📄",
        "logo.png": b"\x89PNG\0",
        ".env": "dummy",
        "docs/.key": "dummy",
        "token": "dummy",
    }
    guide(home, "pdf", files=files)
    home.config(secrets={"TOKEN": "file:skills/pdf/token"})
    async with home.connect() as session:
        tool = (await session.tools())["pdf"]
        assert (tool.description, list(tool.input_schema["properties"])) == ("读取 PDF 📄", ["file"])
        assert tool.annotations.read_only_hint
        data = await session.data("pdf")
        assert (data["instructions"], data["files"]) == ("# Steps\n\nRead it.", ["docs/表.md", "logo.png"])
        for name in ("docs/表.md", "./docs/表.md", "${SKILL_DIR}/docs/表.md", "{baseDir}\\docs\\表.md"):
            assert await session.data("pdf", file=name) == "内容 📄"
        image = (await session.client.call_tool("pdf", {"file": "logo.png"})).content[1]
        assert base64.b64decode(image.data) == b"\x89PNG\0"
        hidden = (".env", "docs/.key", "token", "../../skillrack.toml", str(home.config_file))
        windows_spellings = ("TOKEN", "token.", "token::$DATA", "docs\\.key", "NUL")
        for name in (*hidden, *windows_spellings):
            assert (await session.error("pdf", file=name))["fields"] == ["file"]


@posix_only
async def test_a_link_gives_only_what_is_a_bundled_file_itself(home):
    folder = guide(home, "pdf", files={"docs/表.md": "内容", ".env": "dummy"})
    for name, target in {"env": ".env", "out": home.config_file, "up": home.path, "same.md": "docs/表.md"}.items():
        (folder / name).symlink_to(target)
    async with home.connect() as session:
        assert (await session.data("pdf"))["files"] == ["docs/表.md", "same.md"]
        assert await session.data("pdf", file="./same.md") == "内容"
        for name in ("env", "out", "up/skillrack.toml"):
            assert (await session.error("pdf", file=name))["fields"] == ["file"]


@posix_only
async def test_linked_folders_and_files_reload(home):
    real = guide(home, "../elsewhere", "---\ndescription: x\n---\nold")
    (home.skills / "by_folder").symlink_to(real)
    (home.skills / "by_file").mkdir()
    (home.skills / "by_file/SKILL.md").symlink_to(real / "SKILL.md")
    async with home.connect() as session:
        for body in ("old", "new"):
            home.write(real / "SKILL.md", f"---\ndescription: x\n---\n{body}")
            assert [(await session.data(name))["instructions"] for name in ("by_folder", "by_file")] == [body] * 2


async def test_skills_that_share_a_name_all_stay_reachable_under_stable_names(home):
    def add(folder):
        return guide(home, folder, f"---\nname: pdf\ndescription: {folder}\n---\n{folder}")

    async def names(session):
        return {tool.description: name for name, tool in (await session.tools()).items() if name.startswith("pdf")}

    home.config(skills=["skills", "more"])
    first = add("z/pdf")
    async with home.connect() as session:
        add("../more/pdf")
        two = await names(session)
        add("a/pdf")
        three = await names(session)
        assert (two["z/pdf"], two.items() <= three.items(), len({*three.values()})) == ("pdf", True, 3)
        assert {folder: (await session.data(name))["instructions"] for folder, name in three.items()} == {
            each: each for each in three
        }
    async with home.connect() as session:
        assert await names(session) == three
        shutil.rmtree(first)
        assert (await session.data(three["a/pdf"]))["instructions"] == "a/pdf"
        home.skill("pdf")
        assert await session.data("pdf") == "ok"
        assert (await session.data(three["a/pdf"]))["instructions"] == "a/pdf"


WORDS = ['$(touch x); `id` * %PATH% "&\\', "two words", "界"]
SCRIPTS = {
    "scripts/report.py": (
        "import os, sys\nfrom scripts.helper import WORD\n"
        "open('out.txt', 'w').write(WORD); open('.hidden', 'w'); os.symlink(sys.executable, 'link')\n"
        "print(sys.argv[1:], repr(sys.stdin.read())); print('warned', file=sys.stderr); sys.exit(3)"
    ),
    "scripts/helper.py": "WORD = '结果'",
    "scripts/echo.sh": 'printf "%s|" "$@"',
    "scripts/echo.js": "console.log(process.argv.slice(2).join('|'))",
    "scripts/tidy.sh": "trap 'kill 0' EXIT; sleep 600 & echo $!",
    "scripts/bare": "#!/usr/bin/env python3\nprint('bare')",
    "scripts/do.py": "import os, sys, time\nexec(sys.argv[1])",
}


async def test_scripts_run_only_once_granted_and_get_their_arguments_as_text(home):
    folder = guide(home, "pdf", files=SCRIPTS)
    async with home.connect() as session:
        error = await session.error("pdf", script="scripts/echo.sh")
        assert (error["code"], "skillrack grant pdf" in error["message"]) == ("permission_denied", True)
        assert "scripts/bare" in home.cli("grant", "pdf", "--yes").stdout
        tool = (await session.tools())["pdf"]
        assert list(tool.input_schema["properties"]) == ["file", "script", "args", "stdin"]
        assert tool.annotations is None

        result = await session.data("pdf", script="${SKILL_DIR}/scripts/report.py", args=[*WORDS, "{baseDir}/a"])
        [made] = result.pop("files")
        printed = f"{[*WORDS, f'{folder}/a']} ''\n"
        assert result == {"exit_code": 3, "stdout": printed, "stderr": "warned\n", "truncated": False}
        assert (made["name"], made["text"], os.path.getsize(made["path"])) == ("out.txt", "结果", 6)
        start = "import subprocess; print(subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(99)']).pid)"
        left = int((await session.data("pdf", script="scripts/do.py", args=[f"import sys; {start}"]))["stdout"])
        await eventually(lambda: is_gone(left))
        assert "EOFError" in (await session.data("pdf", script="scripts/do.py", args=["input()"]))["stderr"]
        flood = await session.data("pdf", script="scripts/do.py", args=["print('line\\n' * 10**6)"])
        assert (flood["truncated"], len(flood["stdout"]) <= 2**16) == (True, True)
        for script in ("SKILL.md", "/bin/sh", "../pdf/../../x.py"):
            assert (await session.error("pdf", script=script))["fields"] == ["script"]
        home.cli("grant", "pdf", "--revoke")
        assert (await session.error("pdf", script="scripts/bare"))["code"] == "permission_denied"


@posix_only
async def test_shell_and_node_scripts_run_too(home):
    needs(shutil.which("node") and shutil.which("bash"), "node and bash")
    guide(home, "pdf", files=SCRIPTS)
    home.cli("grant", "pdf", "--yes")
    async with home.connect() as session:
        for script in ("scripts/echo.sh", "scripts/echo.js"):
            assert (await session.data("pdf", script=script, args=WORDS))["stdout"].strip("|\n") == "|".join(WORDS)
        assert (await session.data("pdf", script="scripts/bare"))["stdout"] == "bare\n"
        left = int((await session.data("pdf", script="scripts/tidy.sh"))["stdout"])
        await eventually(lambda: is_gone(left))


async def test_a_script_is_confined_and_a_manifest_adds_permissions(home):
    needs_sandbox()
    home.env["TOKEN"] = "dummy-token-0123456789"
    manifest = "timeout: 3\npermissions: {read: ['${workspace}'], secrets: [TOKEN]}"
    guide(home, "pdf", files={**SCRIPTS, "skill.yaml": manifest})
    home.write("work/given", "given")
    home.cli("grant", "pdf", "--yes")
    async with home.connect() as session:

        async def do(code):
            return await session.call("pdf", script="scripts/do.py", args=[code])

        given = await do("print(open(os.environ['WORKSPACE'] + '/given').read(), os.environ['TOKEN'])")
        assert given["data"]["stdout"] == "given [redacted]\n"
        for code in (f"open({str(home.config_file)!r})", "open(os.environ['SKILL_DIR'] + '/new', 'w')"):
            assert "PermissionError" in (await do(code))["data"]["stderr"]
        assert (await do("print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(99)"))["error"][
            "code"
        ] == "timeout"
        [pid] = home.state.glob("data/pdf/runs/*/pid")
        await eventually(lambda: is_gone(int(pid.read_text())))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_skills_extension_and_prompts_follow_the_folders(home, mode):
    guide(home, "pdf", files={"docs/a.md": "A", "logo.png": b"\0\xff", ".env": "dummy"})
    guide(
        home, "Odd_One", "\ufeff---\nname: My Skill/Pro\ndescription: Use when: asked\nmetadata: {tags: [a]}\n---\nOdd."
    )
    guide(
        home,
        "typed",
        "---\ndescription: From the guide.\n---\nGuide.",
        {"handler.py": "run = lambda: 1", "skill.yaml": "owner: me"},
    )
    extension, notified = SkillsClientExtension(), anyio.Event()

    async def on_message(message):
        if isinstance(message, PromptListChangedNotification):
            notified.set()

    async with home.connect(mode=mode, extensions=[extension], message_handler=on_message) as session:
        client, skills = session.client, extension.bind(session.client)
        listed = {skill.name: skill for skill in (await skills.list_skills()).skills}
        assert {
            name: [each.uri for each in skill.resources if "SKILL" not in each.uri] for name, skill in listed.items()
        } == {
            "odd-one": [],
            "pdf": ["skill://pdf/docs/a.md", "skill://pdf/logo.png"],
            "typed": [],
        }
        assert listed["odd-one"].description == "Use when: asked"
        assert (await skills.read_file(listed["pdf"], "skill://pdf/SKILL.md")).text == CLEAN
        assert (await skills.read_file(listed["pdf"], "skill://pdf/docs/a.md")).text == "A"
        assert [each.name for each in (await skills.read_directory("skill://pdf/docs")).resources] == ["a.md"]
        for uri in ("skill://pdf/.env", "skill://typed/handler.py", "skill://pdf/../typed/skill.yaml"):
            with pytest.raises(MCPError):
                await client.read_resource(uri)
        assert (await session.data("typed"), (await session.tools())["typed"].description) == (1, "From the guide.")

        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["Odd_One", "pdf", "typed"]
        assert (await client.get_prompt("Odd_One", {"request": "Do it."})).messages[0].content.text == "Odd.\n\nDo it."
        guide(home, "added", "---\ndescription: New.\n---\n")
        assert (await skills.get_skill("skill://added/SKILL.md")).skill.description == "New."
        if mode == "legacy":
            await notified.wait()


@posix_only
async def test_an_index_hides_no_skill_and_templates_and_foreign_manifests_are_not_ours(home):
    plain = "---\ndescription: x\n---\n"
    single = {"c/j.json": '{"description": "x", "handler": "run"}', "c/j.py": "run = lambda: 1", "c/notes.md": ""}
    guide(home, ".", plain, single)
    files = {"assets/skill.yaml": "a template", "docs/skill.md": "A page.", "child/SKILL.md": plain, "child/n": ""}
    parent = guide(home, "parent", plain, {**files, "skill.json": '{"permissions": {"network": ["a.example:1"]}}'})
    (parent / "link").symlink_to("child/n")
    guide(home, "foreign", plain, {"skill.yaml": "triggers: [x]"})
    guide(home, "off", plain, {"skill.yaml.disabled": "", "handler.py": ""})
    guide(home, "off_too", "---\ndescription: x\nenabled: false\n---", {"skill.yaml": "", "handler.py": ""})
    async with home.connect() as session:
        assert (await session.names(), await session.problems()) == (["child", "foreign", "j", "parent", "skills"], [])
        assert (await session.data("skills"))["files"] == ["c/notes.md"]
        assert (await session.data("parent"))["files"] == ["assets/skill.yaml", "docs/skill.md"]


def test_a_qualified_name_and_its_grant_outlast_a_move_and_the_rival(home):
    for folder in ("a/pdf", "b/pdf"):
        guide(home, folder, files={"x.py": "print(1)"})
    [name] = (each["name"] for each in home.cli_json("list")["skills"] if each["name"] != "pdf")
    home.cli("grant", name, "--yes")
    for part in (home.skills, home.config_file):
        shutil.move(part, home.user)
    shutil.rmtree(home.user / "skills/a")
    flags = ("--config", home.user / "skillrack.toml", "--args", '{"script": "x.py"}')
    assert home.cli_json("call", name, *flags)["data"]["stdout"] == "1\n"
