"""Reading a skill's manifest and files: what is accepted, and how a mistake is reported."""

import json
import os

import pytest

from catalogs import load
from harness import posix_only
from skillrack.catalog.versions import version_order

CLEAN = """\
description: 查询订单
version: 1.10
tags: [read_only]
parameters:
  type: object
  properties:
    answer: {enum: [yes, no, 12:30, 2026-01-02]}
"""


def load_text(home, text, name="skill.yaml"):
    """Load a catalog in which the skill "a" has this text as its manifest."""
    folder = home.skill("a")
    (folder / "skill.yaml").unlink()
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(home)


AS_JSON = """{"description": "查询订单", "version": 1.10, "tags": ["read_only"],
\t"parameters": {"type": "object", "properties": {"answer": {"enum": ["yes", "no", "12:30", "2026-01-02"]}}}}"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("skill.yaml", CLEAN),
        ("Skill.YML", "\ufeff" + CLEAN.replace("\n", "\r\n\r\n")),
        ("skill.yaml", f"---\n{CLEAN}title:\npermissions:\n  secrets:\n---\n".replace("[read_only]", "Read-Only")),
        ("skill.json", "\ufeff" + AS_JSON),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(home, name, text):
    assert load_text(home, text, name).skills["a"].summary() == {
        "name": "a",
        "version": "1.10",
        "title": None,
        "description": "查询订单",
        "category": None,
        "tags": ["read_only"],
        "parameters": {
            "type": "object",
            "properties": {"answer": {"enum": ["yes", "no", "12:30", "2026-01-02"]}},
            "additionalProperties": False,
        },
    }


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
FAULTS = [
    ("descripton: x", 1, 'unknown key "descripton". Did you mean "description"?'),
    ("version: '1'", 1, "description is required"),
    ("", 1, "a manifest is a mapping"),
    ("description: x\n\ntimeout: soon", 3, 'got "soon". Try "timeout: 30"'),
    ("description: x\ntimeout: true", 2, "number of seconds"),
    ("description: x\ndescription: y", 2, "given twice"),
    ("description：x\nversion: '1'", 2, "fullwidth colon"),
    ("description: Use when: asked", 1, "in quotes"),
    ("description: x\nparameters:\n\ttype: object", 3, "not tabs"),
    ("description: x\npermissions:\n  secret: [A]", 3, 'Did you mean "secrets"?'),
    ("description: x\npermissions:\n  network:\n    - a.example:1\n    - https://b.example", 5, "host:port"),
    ("description: x\nname: a.b", 2, "1 to 64"),
    ("description: x\nname: run_skill", 2, "built-in"),
    ("description: x\nretries: 1", 2, "read_only or idempotent"),
    ("description: x\ntags: [read_only]\npermissions: {write: [x]}", 3, "no write"),
    ("description: x\ntags: read_only, fast", 2, "as a list"),
    ("description: x\nrate_limit: often", 2, "60/minute"),
    ("description: x\nexecute: ../other.py", 2, "in the skill's folder"),
    ("description: x\nexecute: main.py", 2, "no main.py"),
    ("description: !!python/name:os.system", 1, "not supported"),
    ("description: x\n---\nversion: '2'", 3, "second document"),
    ("version: '1'\ndescription: 订单".encode("gbk"), 2, "encoding"),
    ("description: x".encode("utf-16-le"), 1, "encoding"),
    ("description: " + "[" * 100_000, 1, "nest"),
    ("description: " + "[" * 101 + "]" * 101, 1, "nested more than 100"),
    ("description: " + "x" * 2**20, None, "the limit is 1 MiB"),
    (BOMB, 15, "more than 100000 values"),
]


@pytest.mark.parametrize(("text", "line", "reason"), FAULTS, ids=[reason for _, _, reason in FAULTS])
def test_a_bad_manifest_is_reported_by_file_line_and_reason(home, text, line, reason):
    home.skill("good")
    catalog = load_text(home, text)
    [problem] = catalog.problems
    assert (problem.file, problem.line) == (str(home.skills / "a" / "skill.yaml"), line)
    assert reason in problem.reason
    assert list(catalog.skills) == ["good"]


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ('\n{"description": "x",}', 2, "trailing commas"),
        ('{"description": "x",\n"description": "y"}', 2, "given twice"),
        ('{"description": "x",\n\n"timeout": -1}', 3, "number of seconds"),
        (json.dumps({"description": "\ud800"}), None, "surrogates"),
    ],
)
def test_a_bad_json_manifest_is_reported_likewise(home, text, line, reason):
    [problem] = load_text(home, text, "skill.json").problems
    assert (problem.line, reason in problem.reason) == (line, True)


def test_anchors_and_merges_work(home):
    text = "description: x\nparameters:\n  properties:\n    a: &s {type: string}\n    b: {<<: *s, maxLength: 3}"
    assert load_text(home, text).skills["a"].parameters.json["properties"]["b"] == {"type": "string", "maxLength": 3}


def test_the_location_of_a_folder_gives_its_category_up_to_six_deep(home):
    for folder in ("top", "orders/status", "orders/status/inner", "1/2/3/4/5/six", "1/2/3/4/5/6/seven"):
        home.skill(folder)
    home.write(home.skills / "forgot" / "handler.py", "")
    catalog = load(home)
    assert {name: skill.category for name, skill in catalog.skills.items()} == {
        "top": None,
        "status": "orders",
        "inner": "status",
        "six": "5",
    }
    assert [problem.skill for problem in catalog.problems] == ["forgot", "seven"]


@posix_only
def test_odd_files_block_nothing_and_a_link_smuggles_nothing_in(home):
    folder = home.skill("a")
    os.mkfifo(folder / "pipe.py")
    (folder / "config.py").symlink_to(home.config_file)
    (folder / "again").symlink_to(folder)
    assert list(load(home).skills["a"].code.sources) == ["handler.py"]


def test_versions_are_ordered_as_people_read_them():
    ordered = ["0.0.0", "1.2", "1.9.0", "1.10", "2.0-rc2", "2.0-rc10", "v2.0", "10"]
    assert sorted(ordered[4:] + ordered[3::-1], key=version_order) == ordered
