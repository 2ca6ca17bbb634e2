"""`skillrack test`, `skillrack.testing` and what `new` writes."""

from xml.etree import ElementTree

import pytest

from harness import params
from skillrack import SkillError
from skillrack.testing import open_rack

CASES = """
    - {name: exact, arguments: {value: {a: [1, 2.0]}}, data: {a: [1.0, 2]}}
    - {name: part, arguments: {value: {a: [1, hello], b: 2}}, contains: {a: [ell]}}
    - {name: nothing, arguments: {value: null}, data: null}
    - {name: refused, error: invalid_arguments, fields: value}
    - {name: "wrong <value> \\x07", arguments: {value: {a: [true]}}, data: {a: [1]}}
    - {name: extra key, arguments: {value: {a: 1, b: 2}}, data: {a: 1}}
    - {name: no error, arguments: {value: 1}, error: timeout}
    - {name: other fields, error: invalid_arguments, fields: [other]}
"""


def test_cases_pass_and_fail_with_reasons_and_junit(home):
    home.write(home.skill("echo", "def run(value): return value", parameters=params(value={})) / "tests.yaml", CASES)
    home.write(home.skill("vague") / "tests.yaml", "- {data: ok}\n- arguments: {}")
    home.write(
        home.skill("ungranted", permissions={"secrets": ["X"]}) / "Tests.yml", "\ufefftests:\r\n  - data: ok\r\n"
    )
    home.skill("broken", timeout="soon")
    home.skill("untested")
    report = home.cli_json("test", "--junit", "report.xml", status=1)
    failures = [
        (case["line"], case["failure"]) for case in report["cases"] if case["skill"] == "echo" and case["failure"]
    ]
    assert failures == [
        (5, "data.a[0]: expected 1, got true"),
        (6, "data.b is not expected"),
        (7, "expected timeout, got the result 1"),
        (8, "expected fields ['other'], got ['value']"),
    ]
    assert (report["passed"], report["failed"], report["untested"]) == (4, 7, ["untested"])
    junit = ElementTree.parse(home.path / "report.xml").getroot()
    assert [junit.get(key) for key in ("tests", "failures", "errors")] == ["11", "5", "2"]
    assert "permission_denied" in junit.find("*[@name='ungranted']/testcase/failure").text
    assert "tests.yaml:2: a case expects" in home.cli("test", "vague", status=1).stdout
    assert "no test cases" in home.cli("test", "untested", status=1).stderr


@pytest.mark.parametrize("name", ["word_count", "null"])
def test_what_new_writes_passes_check_and_test(home, name):
    for form in ("handler", "decorator", "json", "markdown", "command", "server"):
        home.cli("new", name if form == "handler" else f"{name}_as_{form}", "--form", form, "--category", "text")
    assert home.cli_json("check", "--strict")["skills"] == 6
    assert home.cli_json("test")["passed"] == 11


def test_the_bundled_skills_pass_check_and_test(home):
    home.config_file.unlink()
    home.cli("init")
    assert home.cli_json("check", "--strict")["skills"] == 3
    report = home.cli_json("test")
    assert (report["passed"] > 0, report["untested"]) == (True, [])


def test_pytest_users_call_through_the_real_path_with_scratch_data(home):
    code = "def run(n, ctx):\n    (ctx.data_dir / str(n)).touch()\n    return len(list(ctx.data_dir.iterdir()))"
    home.skill("count", code, parameters=params(n="integer"))
    home.cli("call", "count", "--args", '{"n": 0}')
    with pytest.raises(SkillError) as refusal, open_rack(home.config_file) as rack:
        assert [rack.call("count", {"n": n}) for n in (1, 2)] == [1, 2]
        assert rack.result("missing")["error"]["code"] == "unknown_skill"
        rack.call("count", {"n": "many"})
    assert refusal.value.fields == ["n"]
    assert [file.name for file in (home.state / "data/count").iterdir()] == ["0"]


def test_list_shows_the_owner_and_changelog_of_one_skill(home):
    home.write(home.skill("a", owner="支付团队") / "Changelog.md", "## 1.1\r\nFaster.")
    shown = home.cli("list", "a").stdout
    assert ("支付团队" in shown, shown.endswith("## 1.1\nFaster.\n")) == (True, True)
    assert home.cli_json("list", "a")["skills"][0]["changelog"] == "## 1.1\nFaster."


def test_yes_confirms_a_destructive_skill(home):
    home.write(home.skill("wipe", tags=["destructive"]) / "tests.yaml", "- data: ok")
    home.config(confirm="require")
    assert "permission_denied" in home.cli("test", status=1).stdout
    assert home.cli_json("test", "--yes")["passed"] == 1
    with open_rack(home.config_file, yes=True) as rack:
        assert rack.call("wipe") == "ok"
