"""`list`, `doctor`, `rollout status` and the dashboard say the same of a skill, and a real call bears that out."""

import pytest

from agent_skills import guide, run_printed_command, skill_md
from browsing import dashboard
from harness import needs_sandbox
from logs import add_calls
from workflows import flow

# By skill: its status, and whether a call succeeds.
EXPECTED = {
    "plain": ("ready", True),
    "keyed": ("needs secret", False),
    "blank_key": ("needs secret", False),
    "has_key": ("ready", True),
    "reader": ("needs grant", False),
    "greedy": ("refused", False),
    "unparsed": ("broken", False),
    "edited": ("broken", True),
    "misedited": ("broken", True),
    "scripted": ("needs grant", True),
    "ungranted_step": ("needs grant", False),
    "two_up": ("needs grant", False),
    "ungranted_call": ("needs grant", False),
    "keyless_step": ("needs secret", False),
    "broken_step": ("blocked", False),
    "optional_step": ("needs grant", True),
    "calls_nothing": ("blocked", True),
}


def write_every_case(home):
    for name in ("plain", "edited", "misedited"):
        home.skill(name)
    secrets = {"keyed": "ABSENT", "blank_key": "BLANK", "has_key": "PRESENT"}
    for name, secret in secrets.items():
        home.skill(name, permissions={"secrets": [secret]})
    home.env["PRESENT"] = "dummy-value"
    home.write("blank", "\r\n")
    home.skill("reader", permissions={"read": "${workspace}"})
    home.skill("greedy", permissions={"read": str(home.state)})
    home.skill("unparsed", "def run(:")
    home.skill("calls_nothing", permissions={"calls": ["gone"]})
    guide(home, "scripted", skill_md("scripted"), {"go.py": "print(1)"})
    flow(home, "ungranted_step", {"skill": "reader"})
    flow(home, "two_up", {"skill": "ungranted_step"})
    flow(home, "ungranted_call", {"skill": "has_key"})
    flow(home, "keyless_step", {"skill": "keyed"})
    flow(home, "broken_step", {"skill": "unparsed"})
    flow(home, "optional_step", {"skill": "reader", "on_error": "continue"})
    grants = {name: {"secrets": [secret]} for name, secret in secrets.items()}
    home.config(secrets={"BLANK": "file:blank"}, grants={**grants, "keyless_step": {"calls": ["keyed"]}})


def standing(skills):
    return {skill["name"]: (skill["status"], skill["can_be_called"]) for skill in skills}


async def test_every_report_agrees_with_what_a_call_does(home):
    write_every_case(home)
    async with home.connect() as session:
        await session.data("plain")
        home.skill("edited", "def run(:")
        home.skill("misedited", timeout="soon")
        succeeded = {name: (await session.call(name))["status"] == "ok" for name in EXPECTED}
    assert succeeded == {name: succeeds for name, (_, succeeds) in EXPECTED.items()}

    assert standing(home.cli_json("list")["skills"]) == EXPECTED
    with dashboard(home, "--no-open") as (_, _, client):
        assert standing(client.get("api/skills").json()["skills"]["rows"]) == EXPECTED
    home.env["CURL_CA_BUNDLE"] = "absent.pem"
    findings = {each["check"]: each["status"] for each in home.cli_json("doctor", status=1)}
    expected_findings = {
        "secrets of keyed": "fail",
        "secrets of keyless_step": "fail",
        "grant of two_up": "fail",
        "grant of scripted": "warn",
        "broken_step is blocked": "fail",
        "secret PRESENT": "ok",
        "certificates": "warn",
    }
    assert {check: findings.get(check) for check in expected_findings} == expected_findings

    [line] = [line for line in home.cli("list", "two_up").stdout.splitlines() if "Run:" in line]
    run_printed_command(home, line)
    assert home.cli_json("list", "reader")["skills"][0]["status"] == "ready"


def test_a_canary_is_running_only_if_it_can_answer(home):
    canaries = {
        "sound": ({}, "running", 100),
        "unparsed": ({"code": "def run(:"}, "broken", 0),
        "unloadable": ({"timeout": "soon"}, "blocked", 0),
        "ungranted": ({"permissions": {"read": "${workspace}"}}, "blocked", 0),
        "keyless": ({"permissions": {"secrets": ["ABSENT"]}}, "blocked", 100),
        "hung": ({}, "hanging", 100),
        "timed_out": ({}, "hanging", 100),
        "left_once": ({}, "running", 100),
    }
    for name, (manifest, _, _) in canaries.items():
        home.skill(f"{name}_1", name=name, version="1")
        home.skill(f"{name}_2", manifest.pop("code", "def run(): pass"), name=name, version="2", **manifest)
    rollouts = {name: {"stable": "1", "canary": "2", "percent": 100} for name in [*canaries, "deleted"]}
    home.skill("deleted", version="1")
    home.config(rollout=rollouts, grants={"keyless": {"secrets": ["ABSENT"]}})
    add_calls(
        home,
        {"skill": "hung", "version": "2", "status": "cancelled", "duration_ms": 10_000},
        {"skill": "left_once", "version": "2", "status": "cancelled", "duration_ms": 9_999},
        {"skill": "timed_out", "version": "2", "status": "error", "error_code": "timeout", "failure": "execution"},
    )

    reports = {report["skill"]: report for report in home.cli_json("rollout", "status")}
    for name, (_, state, share) in canaries.items():
        assert (reports[name]["state"], reports[name]["percent_now"]) == (state, share), name
    assert 'got "soon"' in reports["unloadable"]["reason"]
    for name, expected in {"hung": [1, 1, 0.0], "left_once": [0, 1, None]}.items():
        assert [reports[name]["figures"]["canary"][key] for key in ("failed", "cancelled", "success_rate")] == expected
    assert "ready, canary 2 needs secret" in home.cli("list").stdout
    assert "unparsed 2 is not ready" in home.cli("rollout", "set", "unparsed", "--percent", "50").stdout
    with dashboard(home, "--no-open") as (_, _, client):
        [deleted] = client.get("api/overview?skill=deleted").json()["attention"]["skills"]["rows"]
        assert "no folder has deleted 2" in deleted["reason"]
        assert client.get("api/skills?state=blocked&find=deleted").json()["skills"]["rows"] == [deleted]


def test_a_canary_with_no_stable_version_is_said_to_take_every_call(home):
    home.skill("alone", version="2")
    home.config(rollout={"alone": {"stable": "1", "canary": "2", "percent": 10}})
    assert home.cli_json("call", "alone")["version"] == "2"
    [report] = home.cli_json("rollout", "status")
    assert (report["state"], report["percent_now"]) == ("blocked", 100)
    assert report["reason"].startswith("It takes every call, in place of the stable version: no folder has alone 1")


def test_a_file_that_fails_on_import_needs_attention_once(home):
    home.write("skills/bad.skill.py", "raise RuntimeError('boom')")
    home.cli("list")
    with dashboard(home, "--no-open") as (_, _, client):
        attention = client.get("api/overview").json()["attention"]
    assert (attention["states"], attention["problems"]["count"]) == ({"broken": 1}, 0)


@pytest.mark.parametrize("command", ["list", "stats", "log --skill", "rollout status"])
def test_a_command_takes_a_title_while_it_is_unique(home, command):
    home.skill("stock_1", name="stock", version="1", title="库存查询")
    home.config(rollout={"stock": {"stable": "1"}})
    add_calls(home, {"skill": "stock", "version": "1"})
    assert "stock" in home.cli(*command.split(), "库存查询").stdout
    home.skill("other", title="库存查询")
    assert "title of other and stock" in home.cli(*command.split(), "库存查询", status=1).stderr


def test_list_shows_titles_and_hidden_skills_and_a_rollout_takes_a_title(home):
    home.skill("stock_1", name="stock", version="1", title="库存查询")
    home.skill("stock_2", name="stock", version="2")
    home.skill("包裹配送轨迹")
    guide(home, "deploy", "---\nname: deploy\ndescription: Deploys.\ndisable-model-invocation: true\n---\nDo it.\n")
    listed = home.cli("list").stdout
    assert "包裹配送轨迹: A skill for a test." in listed
    assert "ready, hidden from the model" in listed
    assert "stock 1 is stable, and 2 takes 10%" in home.cli("rollout", "set", "库存查询").stdout
    assert "stock 1 takes every call" in home.cli("rollout", "rollback", "库存查询").stdout


async def test_an_import_fault_names_the_skill_to_grant(home):
    needs_sandbox()
    note = home.write("notes/a.txt", "hello")
    home.skill("eager", f"open({str(note)!r})\ndef run(): pass")
    whole_command = f"run: skillrack grant eager --config {home.config_file}"
    async with home.connect() as session:
        assert (await session.error("eager"))["message"].endswith(whole_command)
        [problem] = await session.problems()
        assert problem["reason"].endswith("run `skillrack grant eager`.")
    assert home.cli_json("list")["problems"][0]["reason"].endswith(whole_command)
