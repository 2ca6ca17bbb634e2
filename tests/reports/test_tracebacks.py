"""Errors and tracebacks, from the handler's line to `log --tree`."""

from agent_skills import guide, skill_md
from harness import params
from skillrack.reports.tracebacks import own_frames
from skillrack.skills.names import tool_name
from workflows import flow

# By skill: its code, and the line that must be shown as its own last one.
FAULTS = {
    "plain": ("def run():\n    return 1 / 0", "return 1 / 0"),
    "library": ("import json\nasync def run():\n    json.loads('{')", "json.loads('{')"),
    "wordy": ("def run():\n    raise ValueError('长' * 200_000)", "raise ValueError('长' * 200_000)"),
    "many_lines": ("def run():\n    raise ValueError('a\\n' * 99_000)", "raise ValueError('a\\n' * 99_000)"),
    "deep": (
        "import copy\ndef run():\n    x = []\n    for _ in range(5000): x = [x]\n    copy.deepcopy(x)",
        "copy.deepcopy(x)",
    ),
    "grouped": (
        "import asyncio\nasync def part():\n    {}['key']\n"
        "async def run():\n    async with asyncio.TaskGroup() as group:\n        group.create_task(part())",
        "{}['key']",
    ),
}


async def test_a_traceback_keeps_the_handlers_own_line(home):
    for name, (code, _) in FAULTS.items():
        home.skill(name, code)
    async with home.connect() as session:
        for name in FAULTS:
            await session.error(name)
    calls = {call["skill"]: call for call in home.cli_json("log")}
    for name, (_, line) in FAULTS.items():
        traceback = calls[name]["traceback"]
        assert own_frames(traceback, [str(home.skills / name)])[-1]["code"] == line
        assert "runtime" not in traceback


def test_the_tree_shows_each_error_and_the_traceback_that_was_asked_for_first(home):
    home.skill("fails", "def run(n):\n    raise ValueError(f'number {n}\\x1b[2J')", parameters=params(n="integer"))
    numbers = [0, 0, 1, 2, 3, 4]
    steps = [{"id": f"s{index}", "skill": "fails", "with": {"n": n}} for index, n in enumerate(numbers)]
    flow(home, "all", *({**step, "on_error": "continue"} for step in steps))
    home.cli("call", "all")
    [asked] = [call for call in home.cli_json("log") if call["step"] == "s3"]

    tree, first, *others, rest = home.cli("log", "--tree", asked["call_id"][:8]).stdout.split("\n\n")
    errors = [line.strip("│ ") for line in tree.splitlines()[2::2]]
    assert sorted(errors) == [f"The skill failed with ValueError: number {n}\\x1b[2J" for n in numbers]
    assert first.startswith(f"s3: fails 0.0.0 failed in call {asked['call_id'][:8]}:\nTraceback")
    assert "line 2, in run\n    raise ValueError(" in first
    assert len(others) == 2
    assert rest.startswith("Tracebacks not shown: 2.")


def test_the_tree_shows_a_failed_script_and_the_title_of_a_chinese_skill(home):
    guide(home, "crashes", skill_md("crashes"), {"go.py": "1 / 0"})
    name = tool_name("每日任务")
    home.config(grants={"crashes": {"scripts": True}, name: {"calls": ["crashes"]}})
    home.skill("每日任务", "def run(ctx): ctx.call('crashes', {'script': 'go.py'})", permissions={"calls": ["crashes"]})
    home.cli("call", name)
    call = home.cli_json("log")[0]
    tree, traceback = home.cli("log", "--tree", call["call_id"]).stdout.split("\n\n")
    assert tree.startswith(f"{name} (每日任务) 0.0.0  ok")
    assert "crashes 0.0.0  failed" in tree
    assert tree.endswith("The script exited with status 1.")
    assert 'go.py", line 1, in <module>\n    1 / 0' in traceback
    assert f"{name} (每日任务)" in home.cli("stats").stdout


def test_the_tree_says_why_it_has_no_message(home):
    home.config(log={"record": "hash"})
    home.skill("fails", "def run(): 1 / 0")
    home.cli("call", "fails", status=1)
    [call] = home.cli_json("log")
    assert "record no messages" in home.cli("log", "--tree", call["call_id"]).stdout
