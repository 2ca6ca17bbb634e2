"""A skill is plain data: it survives being written out as JSON."""

import json
import shutil
from dataclasses import fields, replace

import pytest

from harness import Session, params
from in_process import connect_in_process
from server_skills import fake_server, program_skill
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import ConfigSource
from skillrack.rack import read_catalog
from skillrack.schema.schema import Schema
from skillrack.skills.skill import Skill, Tool, ToolList
from skillrack.skills.storage import skill_from_json, skill_to_json
from workflows import flow


@pytest.fixture
def every_kind(home):
    code = "import helper\ndef run(n): return helper.twice(n)"
    home.skill("double", code, parameters=params(n="integer"), returns={"type": "integer"}, rate_limit="9/hour")
    home.write("skills/double/helper.py", "def twice(n): return 2 * n  # 加倍")
    home.write("skills/one.json", json.dumps({"description": "One.", "handler": "run"}))
    home.write("skills/one.py", "def run(): return 1")
    home.write(
        "skills/two.skill.py", 'from skillrack import skill\n@skill\ndef two() -> int:\n    "Two."\n    return 2'
    )
    home.write("skills/notes/SKILL.md", "---\ndescription: Notes.\n---\nRead them.")
    home.write("skills/notes/scripts/list.py", "print()")
    home.write("skills/notes/skill.yaml", "dependencies: [httpx]\ntimeout: '0.00001'")
    steps = [{"skill": "two", "on_error": "one"}, {"skill": "double", "with": {"n": "${steps.two}"}}]
    flow(home, "four", *steps)
    program_skill(home, "count", command=["wc", "${input.path}"], parameters=params(path="string"), env={"A": "b"})
    return home


def stored_and_read_back(skill):
    return skill_from_json(json.loads(json.dumps(skill_to_json(skill))))


def comparable(value):
    if isinstance(value, Skill | ToolList | Tool):
        return {field.name: comparable(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, tuple):
        return [comparable(item) for item in value]
    if isinstance(value, Schema):
        return value.json
    return value


async def test_every_field_of_every_kind_comes_back(every_kind):
    fake_server(every_kind)
    catalog = await read_catalog(ConfigSource(str(every_kind.path)))
    assert {skill.kind for skill in catalog.skills.values()} == set(catalog.snapshot.readers)
    for skill in catalog.holders.values():
        restored = stored_and_read_back(skill)
        assert comparable(restored) == comparable(skill)
        assert restored.fingerprint == skill.fingerprint
    assert stored_and_read_back(catalog.skills["notes"]).manifest_file.line_of(("description",)) == 2


async def test_skills_that_were_read_back_answer_calls(every_kind):
    shutil.rmtree(every_kind.skills / "notes")  # Its package is not to be installed.
    async with connect_in_process(every_kind) as (rack, client):
        read = await rack.reloader.described()
        entries = {at: replace(entry, skill=stored_and_read_back(entry.skill)) for at, entry in read.entries.items()}
        rack.reloader.catalog = Catalog(read.snapshot, entries)
        session = Session(client)
        assert [await session.data("one"), await session.data("four")] == [1, 4]
        assert rack.reloader.catalog.skills["four"] is not read.skills["four"]
