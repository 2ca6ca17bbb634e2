"""`@skill` functions."""

from harness import needs_sandbox, params

SHOP = '''
    import dataclasses, datetime, enum
    from typing import Annotated, Literal
    from pydantic import BaseModel, Field, field_validator
    from skillrack import Context, SkillError, skill
    print("imported shop", flush=True)

    @dataclasses.dataclass
    class Line:
        sku: str
        units: int = 1

    class Buyer(BaseModel):
        email: str
        @field_validator("email")
        @classmethod
        def has_at(cls, email):
            assert "@" in email, "needs an @"
            return email

    class Speed(enum.Enum):
        FAST = "fast"

    def not_sunday(day):
        if day.weekday() == 6: raise ValueError("Closed on Sundays.")

    @skill(name="place_order", tags=["destructive"], version="1.10", check=not_sunday)
    async def place(
        lines: list[Line], buyer: Buyer, day: datetime.date, ctx: Context, speed: Speed = Speed.FAST, schema: float = 1
    ) -> list[str]:
        """Place an order."""
        return [type(each).__name__ for each in (lines[0], buyer, day, speed, schema, ctx)]

    @skill
    def stock(
        sku: Annotated[str, "Such as S-1."], unit: Literal["box", "piece"] = "box",
        most: Annotated[int, Field(le=9)] = 3,
    ) -> Line:
        """Units in stock.

        Counted each night.

        Args:
            unit: What to
                count in.
        """
        return Line(sku, most)

    def helper(): pass
'''


async def test_hints_and_docstrings_make_the_schema_and_the_function_gets_those_types(home):
    home.write("skills/shop/orders.skill.py", SHOP)
    async with home.connect() as session:
        tools = await session.tools()
        assert await session.names() == ["place_order", "stock"]
        assert tools["stock"].description == "Units in stock.\n\nCounted each night."
        assert tools["stock"].input_schema == {
            **params(
                sku={"type": "string", "description": "Such as S-1."},
                unit={"type": "string", "enum": ["box", "piece"], "default": "box", "description": "What to count in."},
                most={"type": "integer", "maximum": 9, "default": 3},
            ),
            "additionalProperties": False,
        }
        assert tools["stock"].output_schema["properties"]["data"]["required"] == ["sku"]
        assert await session.data("stock", sku="S-1") == {"sku": "S-1", "units": 3}
        order = {"lines": [{"sku": "S-1"}], "buyer": {"email": "a@b"}, "day": "2026-01-02"}
        placed = await session.call("place_order", **order)
        assert (placed["version"], placed["data"]) == ("1.10", ["Line", "Buyer", "date", "Speed", "float", "Context"])
        for change, fields in (
            ({"buyer": {"email": "a"}}, ["buyer.email"]),
            ({"lines": [{"sku": "S", "x": 1}]}, ["lines[0].x"]),
        ):
            assert (await session.error("place_order", **order | change))["fields"] == fields
        assert (await session.error("place_order", **order | {"day": "2026-01-04"}))["message"] == "Closed on Sundays."
        assert (await session.data("find_skills"))["categories"] == {"shop": 2}


async def test_a_file_is_read_once_for_its_content_and_no_other_file_is_run(home):
    home.write("skills/orders.skill.py", SHOP)
    home.write("skills/script.py", "print('ran script', flush=True)")
    home.write("skills/skill.py", "print('ran script', flush=True)")
    for _ in range(2):
        async with home.connect() as session:
            assert await session.names() == ["place_order", "stock"]
    assert (home.stderr.count("imported shop"), "ran script" in home.stderr) == (1, False)
    assert [entry["form"] for entry in home.cli_json("list")["skills"]] == ["decorator"] * 2


async def test_a_file_is_read_confined_with_no_grants_and_runs_with_its_own(home):
    needs_sandbox()
    given = home.write("work/given", "given")
    code = f"""
        from skillrack import skill
        @skill(description="Reads.", permissions={{"read": ["${{workspace}}"]}})
        def granted(): return open({str(given)!r}).read()
        @skill(description="Tries to.")
        def bare(): return granted()
    """
    file = home.write("skills/pair.skill.py", code)
    home.cli("grant", "granted", "--yes")
    async with home.connect() as session:
        assert await session.data("granted") == "given"
        assert (await session.error("bare"))["code"] == "permission_denied"
        home.write(file, file.read_text() + "granted()\n")
        assert await session.data("granted") == "given"
        assert ["permissions.read" in problem["reason"] for problem in await session.problems()] == [True, True]


async def test_edits_apply_and_a_broken_one_keeps_each_last_good_function(home):
    def write(value, more=""):
        code = "from skillrack import skill\nimport common\n@skill(description='x')\n"
        code += f"def a(): return [{value}, common.N]\n"
        return home.write("skills/tools.skill.py", code + more)

    home.write("skills/common.py", "N = 1")
    async with home.connect() as session:
        write(1)
        assert await session.data("a") == [1, 1]
        home.write("skills/common.py", "N = 2")
        assert await session.data("a") == [1, 2]
        for broken, line in (("def (", 5), ("\nimport nowhere", 6)):
            file = write(2, broken)
            assert await session.data("a") == [1, 2]
            assert [(each["file"], each["line"]) for each in await session.problems()] == [(str(file), line)]
        write(3, "@skill(descripton='x')\ndef b(): pass\n@skill(description='x')\ndef c(lock: type(common)): pass")
        assert await session.data("a") == [3, 2]
        reasons = {each["skill"]: (each["line"], each["reason"]) for each in await session.problems()}
        assert reasons["b"] == (5, 'unknown key "descripton". Did you mean "description"?')
        assert reasons["c"][0] == 7
        file.unlink()
        assert await session.names() == []


async def test_wrapped_functions_and_odd_hints_work_and_one_out_of_reach_is_reported(home):
    code = """
        from __future__ import annotations
        import functools
        from typing import TYPE_CHECKING, TypedDict
        from pydantic import Field
        from skillrack import skill
        from lib.util import (
            VALUE,
        )
        if TYPE_CHECKING:
            from skillrack import Context
        class Place(TypedDict):
            city: str
        @functools.cache
        @skill(description="x")
        def cached(limit: float = float("inf")) -> str: return str(limit)
        @skill
        def route(ctx: Context, to: Place, from_: str = Field(alias="from")):
            '''Plans it.

            Args:
                to: Where.

            Warning:
                It books too.
            '''
            return [from_, to, VALUE]
        class Hidden:
            @skill(description="x")
            def method(self): pass
    """
    home.write("skills/lib/util.py", "VALUE = 1")
    home.write("skills/odd.skill.py", code)
    home.write("skills/lambda.json", '{"Handler": "index.handler", "Description": "Another tool."}')
    async with home.connect() as session:
        assert await session.data("cached") == "inf"
        assert await session.data("route", to={"city": "B"}, **{"from": "A"}) == ["A", {"city": "B"}, 1]
        assert (await session.tools())["route"].description.endswith("Warning: It books too.")
        assert ["cannot be reached" in each["reason"] for each in await session.problems()] == [True]
