import re
import shlex
import tomllib

from harness import PROJECT
from skillrack.config.settings import Settings

README = (PROJECT / "README.md").read_text(encoding="utf-8")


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
    page = (PROJECT / "docs/configuration.md").read_text(encoding="utf-8")
    shown = Settings.checked(tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]))
    examples = {"state", "secrets", "grants", "rollout"}
    assert shown.model_dump(exclude=examples) == Settings().model_dump(exclude=examples)
