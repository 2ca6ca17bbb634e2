import json
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from catalogs import load
from harness import PROJECT, needs, params
from skillrack.authoring.lint.run import lint
from skillrack.skills.editor_schema import editor_schema

TEXT = {"type": "string", "maxLength": 9, "description": "A value."}
ANY = "def run(**arguments): pass"
GOOD = {
    "description": "Order state.",
    "use_when": "It is asked for.",
    "avoid_when": "It is not.",
    "examples": ["Paid?"],
}


def rules(home):
    return [finding.rule for finding in lint(load(home))]


def nested(levels):
    return {**params(inner=nested(levels - 1)), "description": "A part."} if levels else TEXT


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"use_when": None, "avoid_when": None, "examples": None}, ["no-use-when", "no-avoid-when", "no-examples"]),
        ({"use_when": "word " * 61}, ["long-trigger"]),
        ({"use_when": "订单" * 61}, ["long-trigger"]),
        ({"use_when": "订单" * 59}, []),
        ({"name": "getV2"}, []),
        ({"name": "search"}, ["generic-name"]),
        ({"title": "查询"}, ["generic-name"]),
        ({"title": "订单查询"}, []),
        ({"parameters": params(one=TEXT, two=TEXT, three=TEXT)}, []),
        ({"parameters": params(one=TEXT, two=TEXT, three=TEXT, four=TEXT)}, ["many-required"]),
        ({"parameters": nested(2)}, []),
        ({"parameters": nested(4)}, ["deep-nesting"]),
        ({"parameters": params(value={"description": "A value."})}, ["untyped-parameter"]),
        ({"parameters": params(value={"enum": ["a"]})}, ["undescribed-parameter"]),
        ({"parameters": params(value={"type": "integer", "description": "数量"})}, ["unbounded-parameter"]),
        ({"parameters": params(value={"anyOf": [TEXT, {"type": "null"}], "description": "A value."})}, []),
        ({"parameters": params(custQty=TEXT, ddh=TEXT)}, ["abbreviated-parameter"] * 2),
        ({"parameters": params(pdf_url=TEXT, no_cache=TEXT, order_id=TEXT)}, []),
        ({"parameters": params(orderSn=TEXT)}, ["glossary"]),
        ({"parameters": params(value={**TEXT, "maxLenght": 1})}, ["load-warning"]),
        ({"permissions": {"calls": ["nowhere"]}}, ["missing-callee"]),
        ({"permissions": {"calls": ["order_state"]}}, ["call-cycle"]),
        ({"timeout": "soon"}, ["load-error"]),
        ({"name": "search", "lint_ignore": ["Generic-Name"]}, []),
        ({"permissions": {"calls": ["x"]}, "lint_ignore": ["missing-callee"]}, ["missing-callee", "unknown-ignore"]),
    ],
)
def test_each_rule_fires_on_its_cause_and_not_near_it(home, changes, expected):
    home.config(glossary={"order_id": ["order_sn", "order_no"]})
    home.skill("order_state", ANY, **GOOD | changes)
    assert rules(home) == expected


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def run(order_id: str, note=None, extra=1, *, ctx): pass\ndef check(order_id): pass", None),
        ("from elsewhere import run", None),
        ("@wrapped\ndef run(): pass", None),
        ("def ran(order_id, note=None): pass", "no function run"),
        ("def run(order_id): pass", "does not take the parameter note"),
        ("def run(order_id, note): pass", "callers may leave out"),
        ("async def run(order_id, orderid, note=None): pass", "not in the schema"),
        ("def run(order_id: int | None, note=None): pass", "string in the schema"),
        ("def run(order_id: Optional[bool], note=None): pass", "string in the schema"),
        ("def run(**rest): pass\ndef check(order): pass", "check needs order"),
        ("def run(:", "SyntaxError"),
    ],
)
def test_a_signature_must_fit_its_schema(home, code, message):
    folder = home.skill(
        "order_state", code, **GOOD, parameters={**params(order_id=TEXT, note=TEXT), "required": ["order_id"]}
    )
    found = [(each.severity, each.file, message in each.message) for each in lint(load(home))]
    assert found == [("error", str(folder / "handler.py"), True)] * bool(message)


@pytest.mark.parametrize(
    ("first", "second", "unlike"),
    [
        (
            "Look up the delivery status of a customer order.",
            "Look up delivery status for customer orders.",
            "Refund a customer order.",
        ),
        ("查询客户订单的配送状态", "查询客户订单配送状态信息", "为客户的订单申请退款"),
    ],
)
def test_skills_that_are_alike_must_each_name_the_other(home, first, second, unlike):
    def write(name, description, avoid_when="Otherwise."):
        home.skill(name, **GOOD | {"description": description, "use_when": description, "avoid_when": avoid_when})

    write("order_a", first)
    write("order_b", second)
    write("order_c", unlike)
    assert [(each.rule, each.skill) for each in lint(load(home))] == [
        ("similar-skills", name) for name in ("order_a", "order_b")
    ]
    write("order_a", first, "包裹请用order_b。")
    assert rules(home) == ["similar-skills"] * 2
    write("order_b", second, "Parcels; use order_a.")
    assert rules(home) == []


def test_the_command_gives_file_line_fix_and_status(home):
    folder = home.skill("order_state", ANY, **GOOD, parameters=params(qty=TEXT))
    home.skill("a", **GOOD | {"description": "One."}, permissions={"calls": ["b"]}, lint_ignore=["similar-skills"])
    home.skill("b", **GOOD | {"description": "Two."}, permissions={"calls": ["a"]})
    assert "a -> b -> a" in home.cli("check", status=1).stdout
    assert home.cli("check", folder).stdout == (
        "skills/order_state/skill.yaml:9: warning [abbreviated-parameter] qty is abbreviated (qty).\n"
        "    fix: Write it out: quantity.\n1 skill, 0 errors, 1 warning\n"
    )
    [finding] = home.cli_json("check", "--strict", folder / "handler.py", status=1)["findings"]
    assert (finding["rule"], finding["severity"], finding["line"]) == ("abbreviated-parameter", "warning", 9)
    outside = home.skill("../elsewhere/x", timeout=0)
    assert [each["rule"] for each in home.cli_json("check", outside, status=1)["findings"]] == ["load-error"]
    assert "no skill" in home.cli("check", home.work, status=1).stderr


def test_against_finds_changes_that_break_callers(home):
    needs(shutil.which("git"), "git")
    optional = {**TEXT, "default": ""}
    choice = {"enum": ["a", "b"], "description": "A choice."}
    count = {"type": "integer", "maximum": 5, "description": "A count."}
    changes = {
        "removed": (params(old=TEXT), params(), True),
        "added": (params(), params(new=TEXT), True),
        "added_optional": (params(), params(new=optional), False),
        "required": (params(value=optional), params(value=TEXT), True),
        "retyped": (params(value=TEXT), params(value=count), True),
        "widened": (params(value=count), params(value={**count, "type": "number", "maximum": 9}), False),
        "inclusive": (params(value={**count, "exclusiveMinimum": 0}), params(value={**count, "minimum": 0}), False),
        "tightened": (params(value=count), params(value={**count, "maximum": 4}), True),
        "fewer": (params(value=choice), params(value={**choice, "enum": ["a"]}), True),
        "more": (params(value=choice), params(value={**choice, "enum": ["a", "b", "c"]}), False),
        "nullable": (params(value=TEXT), params(value={"anyOf": [{"type": "null"}, TEXT]}), False),
        "inner": (nested(2), params(inner={**params(other=TEXT)}), True),
        "major": (params(old=TEXT), params(), False),
    }
    for name, (before, _, _) in changes.items():
        home.skill(name, ANY, version="1.0", parameters=before)
    home.write("skills/.gitattributes", "* export-ignore")
    for command in (["init", "-q"], ["add", "skills"], ["commit", "-qm", "first"]):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *command], cwd=home.path, check=True
        )
    for name, (_, after, _) in changes.items():
        home.skill(name, ANY, version="2.0" if name == "major" else "1.1", parameters=after)
    findings = home.cli_json("check", "--against", "HEAD")["findings"]
    broken = {each["skill"] for each in findings if each["rule"] == "breaking-change"}
    assert broken == {name for name, (_, _, breaks) in changes.items() if breaks}
    assert "cannot be read at --output=x" in home.cli("check", "--against=--output=x", status=2).stderr


def test_the_published_editor_schema_is_current_and_fits_real_manifests():
    schema = json.loads((PROJECT / "docs/skill.schema.json").read_text(encoding="utf-8"))
    assert schema == editor_schema()
    validator = jsonschema.Draft7Validator(schema)
    manifests = [*(PROJECT / "skills").rglob("skill.yaml"), *(PROJECT / "examples").rglob("skill.yaml")]
    assert {validator.is_valid(yaml.safe_load(file.read_text(encoding="utf-8"))) for file in manifests} == {True}
    assert not validator.is_valid({"descripton": "x"})
