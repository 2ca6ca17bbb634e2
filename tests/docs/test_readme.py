"""The examples in the README and the manual, run as a reader would run them."""

import re
import shlex
import subprocess
import sys
import tomllib

from harness import PROJECT
from skillrack.config.settings import Settings

README = (PROJECT / "README.md").read_text(encoding="utf-8")


def page(name):
    return (PROJECT / "docs" / name).read_text(encoding="utf-8")


def section(name, heading):
    after_heading = page(name).split(f"\n## {heading}\n")[1]
    return after_heading.split("\n## ")[0]


def test_the_readme_skill_and_its_calls_work(home):
    home.config_file.unlink()
    home.cli("init")
    for file, text in re.findall(r"```\w+\n# (skills/\S+)\n(.*?)```", README, re.DOTALL):
        home.write(file, text)
    greeting, table = (home.cli(*shlex.split(call)).stdout for call in re.findall(r"(?m)^skillrack (call .*)", README))
    assert greeting == "[skill:greet@0.0.0]\nHello, Ada!\n"
    assert '["华东", 111]' in table


def test_ci_runs_the_readme_test_command():
    assert re.search(r"(?m)^.*/pytest$", README)[0] in (PROJECT / ".ci/run").read_text()


def test_the_documented_config_shows_the_defaults():
    shown = Settings.checked(tomllib.loads(re.search(r"```toml\n(.*?)```", page("reference.md"), re.DOTALL)[1]))
    examples = {"state", "secrets", "grants", "rollout"}
    assert shown.model_dump(exclude=examples) == Settings().model_dump(exclude=examples)


def test_every_config_example_is_valid():
    for file in (PROJECT / "docs").glob("*.md"):
        for example in re.findall(r"```toml\n(.*?)```", page(file.name), re.DOTALL):
            Settings.checked(tomllib.loads(example))


def test_the_tutorial_works_step_by_step(home):
    home.config_file.unlink()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page("tutorial.md"), re.DOTALL)
    for language, text in blocks:
        if language != "console":
            first, _, content = text.partition("\n")
            home.write(first.removeprefix("# "), content)
            continue
        for step in text.split("$ skillrack ")[1:]:
            command, *shown = step.splitlines()
            fails = re.search(r"\] |permission_denied|not a known", "".join(shown))
            printed = home.cli(*shlex.split(command), status=1 if fails else 0).stdout
            assert [line for line in shown if line not in printed] == []
    assert (home.work / "shopping.txt").read_text() == "1 x tea\n1 x rice\n1 x ginger\n"


def test_the_examples_of_other_forms_and_of_pytest_work(home):
    home.config_file.unlink()
    home.cli("init")
    one_file_forms = section("writing.md", "Skills in one file")
    [(_, decorated), (_, described)] = re.findall(r"```(python|json)\n(.*?)```", one_file_forms, re.DOTALL)
    home.write("skills/post.skill.py", decorated)
    home.write("skills/stock/level.json", described)
    home.write("skills/stock/level.py", "def query_stock(sku_id): return 3")
    assert home.cli_json("call", "delivery_date", "--args", '{"sent": "2026-01-30"}')["data"] == "2026-02-03"
    assert home.cli_json("call", "level", "--args", '{"sku_id": "S-1"}')["data"] == 3
    home.write("test_mine.py", re.search(r"```python\n(.*?)```", section("writing.md", "Test it"), re.DOTALL)[1])
    subprocess.run([sys.executable, "-m", "pytest", "-q", "test_mine.py"], cwd=home.path, env=home.env, check=True)


def test_the_workflow_example_works(home):
    home.config_file.unlink()
    home.cli("init")
    home.write(*re.search(r"```yaml\n# (\S+)\n(.*?)```", page("composing.md"), re.DOTALL).groups())
    arguments = '{"time": "2026-03-02T09:00Z", "cities": ["Shanghai", "Atlantis"]}'
    data = home.cli_json("call", "meeting_times", "--args", arguments)["data"]
    assert data == {"day": "A Monday in UTC", "times": ["2026-03-02T17:00:00+08:00"]}
