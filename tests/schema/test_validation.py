"""How a running server tidies, checks and refuses arguments."""

import socket

import anyio
import pytest

from harness import params

ECHO = "def run(**arguments): return arguments"
ORDER = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string", "pattern": "^A-[0-9]+$"},
        "count": {"type": "integer", "minimum": 1, "default": 1},
        "note": {"type": "string"},
        "gift": {"type": ["boolean", "null"]},
        "day": {"type": "string", "format": "date"},
        "speed": {"enum": ["standard", "express"]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "labels": {"type": "object"},
    },
    "required": ["order_id"],
    "$defs": {"line": params(sku="string", units={"type": "integer", "default": 1})},
}


async def test_a_refusal_names_every_bad_field_and_what_was_expected(home):
    home.skill("order", ECHO, parameters=ORDER)
    async with home.connect() as session:
        error = await session.error(
            "order", orderid="A-1", count=0, day="31 May", speed="expres", lines=[{"sku": 5, "unit": 2}], note=5
        )
    assert error["code"] == "invalid_arguments"
    assert sorted(error["fields"]) == [
        "count",
        "day",
        "lines[0].sku",
        "lines[0].unit",
        "note",
        "order_id",
        "orderid",
        "speed",
    ]
    assert set(error["message"].splitlines()[1:]) == {
        "- count: expected integer, at least 1, got 0",
        '- day: expected string, in date format, such as 2026-01-31, got "31 May"',
        "- lines[0].sku: expected string, got 5",
        '- lines[0].unit: is not a known key. Did you mean "units"?',
        "- note: expected string, got 5",
        "- order_id: is required; expected string, matching ^A-[0-9]+$",
        '- orderid: is not a known key. Did you mean "order_id"?',
        '- speed: expected one of "standard", "express", got "expres". Did you mean "express"?',
    }


async def test_two_client_habits_are_mended_and_nothing_else(home):
    home.skill("order", ECHO, parameters=ORDER)
    async with home.connect() as session:
        assert "$ref" not in str((await session.tools())["order"].input_schema)
        sent = {"count": "5", "note": "5", "day": None, "gift": None, "lines": '[{"sku":"7"}]', "labels": '{"a":"1"}'}
        assert await session.data("order", order_id="A-1", **sent) == {
            "order_id": "A-1",
            "count": 5,
            "note": "5",
            "gift": None,
            "lines": [{"sku": "7", "units": 1}],
            "labels": {"a": "1"},
        }
        assert await session.data("run_skill", name="order", arguments='{"order_id":"A-1","count":null}') == {
            "order_id": "A-1",
            "count": 1,
        }
        for bad in ({"order_id": None}, {"gift": "yes"}, {"count": True}, {"count": "NaN"}, {"lines": {"sku": "7"}}):
            assert (await session.error("order", **{"order_id": "A-1", **bad}))["fields"] == list(bad)


async def test_check_runs_first_and_takes_the_arguments_that_it_names(home):
    code = """
        from skillrack import SkillError
        async def check(n, ctx):
            if n == 1: raise SkillError("Not 1.", code="invalid_arguments", fields=["n"])
            if n == 2: raise ValueError("Not 2.")
        def run(n, other): return n
    """
    home.skill("a", code, parameters=params(n="integer", other={"default": 0}))
    async with home.connect() as session:
        assert await session.error("a", n=1) == {"code": "invalid_arguments", "message": "Not 1.", "fields": ["n"]}
        assert await session.error("a", n=2) == {"code": "invalid_arguments", "message": "Not 2."}
        assert await session.data("a", n=3) == 3


async def test_no_pattern_stalls_the_server(home):
    nested = {"type": "string", "pattern": "^(a+)+$", "default": "a"}
    backtracking = {"type": "array", "items": {"type": "string", "pattern": r"^(?=(a|a)*(a|a)*\1c)"}, "default": []}
    home.skill("a", ECHO, parameters=params(nested=nested, backtracking=backtracking))
    home.skill("other")
    async with home.connect() as session:
        assert (await session.error("a", nested="a" * 100_000 + "b"))["fields"] == ["nested"]
        assert (await session.data("a", backtracking=["aaac"]))["backtracking"] == ["aaac"]
        assert (await session.error("a", backtracking=["b"]))["fields"] == ["backtracking[0]"]

        async def make_slow_call():
            error = await session.error("a", backtracking=["a" * 300] * 5000)
            assert error["code"] in ("too_large", "invalid_arguments")

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(make_slow_call)
            assert await session.data("other") == "ok"
        assert await session.data("a") == {"nested": "a", "backtracking": []}


def test_no_reference_is_fetched(home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema"
        home.skill("by_ref", parameters=params(a={"$ref": url}))
        home.skill("by_file", returns={"$ref": home.write("schema.json", "{}").as_uri()})
        home.skill("by_dialect", ECHO, parameters={"$schema": url, "$id": url, **params(a="integer")})
        assert sorted(problem["skill"] for problem in home.cli_json("list")["problems"]) == ["by_file", "by_ref"]
        assert home.cli_json("call", "by_dialect", "--args", '{"a":1}')["data"] == {"a": 1}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_defaults_cannot_multiply_without_end(home):
    row = {"properties": {f"p{number}": {"default": "x"} for number in range(20)}}
    home.skill("wide", ECHO, parameters=params(rows={"type": "array", "items": row}))
    nested = row
    for _ in range(8):
        nested = {"properties": {"more": {"type": "array", "items": nested, "default": [{} for _ in range(10)]}}}
    home.skill("deep", parameters=nested)
    async with home.connect() as session:
        assert "too large once the defaults" in (await session.problems())[0]["reason"]
        assert (await session.error("wide", rows=[{}] * 100_000))["code"] == "too_large"
        assert len((await session.data("wide", rows=[{}] * 2000))["rows"][-1]) == 20


async def test_unions_of_objects_and_odd_keys_are_mended_and_explained(home):
    cat = params(kind={"const": "cat"}, lives={"type": "integer", "default": 9})
    dog = params(kind={"const": "dog"}, age="integer")
    months = {"properties": {"01": {"type": "integer"}}}
    optional = {"pet": {"oneOf": [cat, dog]}, "months": months, "tags": {"propertyNames": {"pattern": "^a"}}}
    home.skill("a", ECHO, parameters={"properties": optional})
    async with home.connect() as session:
        assert await session.data("a", pet={"kind": "cat"}) == {"pet": {"kind": "cat", "lives": 9}}
        assert await session.data("a", pet={"kind": "dog", "age": "5"}) == {"pet": {"kind": "dog", "age": 5}}
        error = await session.error("a", pet={"kind": "dog", "agee": 5}, months={"01": "x"}, tags={"b": 1})
        assert sorted(error["fields"]) == ["months.01", "pet.age", "pet.agee", "tags.b"]
        assert 'kind = "cat"' in (await session.error("a", pet={"kind": "fish"}))["message"]


async def test_keys_that_read_as_the_same_number_are_refused_and_not_mixed_up(home):
    codes = {"properties": {"01": {"type": "integer"}, "1": {"enum": ["a"]}}}
    home.skill("a", ECHO, parameters={"properties": {"codes": codes}})
    async with home.connect() as session:
        assert await session.data("a", codes={"01": 1, "1": "a"}) == {"codes": {"01": 1, "1": "a"}}
        error = await session.error("a", codes={"01": 1, "1": "b"})
        assert (error["code"], error["fields"]) == ("invalid_arguments", ["codes[1]"])


async def test_empty_text_counts_as_absent_unless_it_is_a_valid_value(home):
    listing = {
        "properties": {
            "limit": {"type": "integer", "default": 20},
            "order": {"enum": ["asc", "desc"]},
            "since": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
            "sku": {"type": "string", "minLength": 1},
            "tags": {"type": "array"},
            "page": {"properties": {"size": {"type": "integer"}}},
            "prefix": {"type": "string"},
            "sort": {"enum": ["", "name"]},
        }
    }
    home.skill("listing", ECHO, parameters=listing)
    home.skill("order", ECHO, parameters=ORDER)
    home.write("skills/flow/skill.yaml", "description: x\nsteps: [{id: a, skill: listing, with: {limit: ''}}]")
    blanks = dict.fromkeys(listing["properties"], "") | {"page": {"size": ""}}
    async with home.connect() as session:
        assert await session.data("listing", **blanks) == {"limit": 20, "page": {}, "prefix": "", "sort": ""}
        assert "order_id: is required" in (await session.error("order", order_id=""))["message"]
        assert (await session.error("order", order_id="A-1", lines=[""]))["fields"] == ["lines[0]"]
        assert (await session.error("listing", limt=""))["fields"] == ["limt"]
        assert await session.problems() == []


async def test_a_schema_that_contains_itself_is_checked_at_every_depth(home):
    folder = params(
        name="string",
        owner={"$ref": "#/$defs/owner"},
        size={"type": "integer", "default": 0},
        folders={"type": "array", "items": {"$ref": "#"}, "default": []},
    )
    folder["required"] = ["name"]
    home.skill("tree", ECHO, parameters={**folder, "$defs": {"owner": params(id="integer")}})

    def nested(innermost, depth):
        for _ in range(depth):
            innermost = {"name": "a", "folders": [innermost]}
        return innermost

    async with home.connect() as session:
        published = (await session.tools())["tree"].input_schema
        assert len(published["$defs"]) == 1
        assert published["properties"]["owner"]["properties"] == {"id": {"type": "integer"}}
        data = await session.data("tree", **nested({"name": "z", "size": "3"}, depth=2))
        assert data["folders"][0] == {"name": "a", "size": 0, "folders": [{"name": "z", "size": 3, "folders": []}]}
        error = await session.error("tree", **nested({"nam": "z"}, depth=10))
        assert sorted(error["fields"]) == ["folders[0]." * 10 + key for key in ("nam", "name")]
        assert (await session.error("tree", **nested({"name": "z"}, depth=60)))["code"] == "too_large"
