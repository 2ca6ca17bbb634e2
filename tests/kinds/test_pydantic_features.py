"""pydantic's ordinary features, and a schema of one's own, in `@skill` functions."""

from harness import params

IMPORTS = """
    from __future__ import annotations
    import datetime, decimal, ipaddress
    from typing import Annotated, Literal
    from pydantic import *
    from skillrack import skill
"""


def write(home, code):
    home.write("skills/some.skill.py", IMPORTS + code)


async def test_recursive_models_are_served_with_a_ref_for_the_recursive_part_alone(home):
    write(
        home,
        """
    class Owner(BaseModel):
        name: str

    class Rule(BaseModel):
        limit: int = Field(0, ge=0)
        owner: Owner | None = None
        parts: list[Rule] = []

    class Number(BaseModel):
        kind: Literal["number"]
        value: float

    class Sum(BaseModel):
        kind: Literal["sum"]
        terms: list[Annotated[Number | Sum, Field(discriminator="kind")]]

    @skill(description="x")
    def given(rule: Rule) -> dict:
        return {"type": type(rule.parts[0].parts[0]).__name__, "set": rule.model_dump(exclude_unset=True)}

    @skill(description="x")
    def total(term: Annotated[Number | Sum, Field(discriminator="kind")]) -> float:
        return term.value if term.kind == "number" else sum(map(total, term.terms))
    """,
    )
    async with home.connect() as session:
        schema = (await session.tools())["given"].input_schema
        rule = schema["properties"]["rule"]["properties"]
        assert list(schema["$defs"]) == ["Rule"]
        assert rule["parts"]["items"]["$ref"] == "#/$defs/Rule"
        assert "$ref" not in str(rule["owner"])

        deep = {"parts": [{"parts": [{"limit": 2}]}]}
        assert await session.data("given", rule=deep) == {"type": "Rule", "set": deep}
        error = await session.error("given", rule={"parts": [{"parts": [{"limit": -1, "limt": 1}, 5]}]})
        assert set(error["message"].splitlines()[1:]) == {
            "- rule.parts[0].parts[0].limit: expected integer, at least 0, got -1",
            '- rule.parts[0].parts[0].limt: is not a known key. Did you mean "limit"?',
            "- rule.parts[0].parts[1]: expected object, got 5",
        }

        def sum_of(value):
            inner = {"kind": "sum", "terms": [{"kind": "number", "value": value}]}
            return {"kind": "sum", "terms": [{"kind": "number", "value": 1}, {"kind": "sum", "terms": [inner]}]}

        assert await session.data("total", term=sum_of("2")) == 3
        assert (await session.error("total", term=sum_of("x")))["fields"] == ["term.terms[1].terms[0].terms[0].value"]


async def test_aliases_strict_models_secrets_and_special_types_arrive_and_return_right(home):
    write(
        home,
        """
    class Trip(BaseModel):
        model_config = ConfigDict(strict=True, serialize_by_alias=True)
        first_day: datetime.date = Field(alias="firstDay")

    @skill(description="x")
    def same(trip: Trip) -> Trip:
        return trip

    @skill(description="x")
    def special(
        from_: Annotated[IPvAnyAddress, Field(alias="from")],
        at: NaiveDatetime,
        id: UUID4 | None = None,
        amount: decimal.Decimal | None = None,
        url: HttpUrl = Field("https://a.example", alias="URL", validate_default=True),
        word: SecretStr = SecretStr("default word"),
    ):
        return [from_, at.hour, url, word.get_secret_value()]
    """,
    )
    async with home.connect() as session:
        assert await session.data("same", trip={"firstDay": "2026-01-31"}) == {"firstDay": "2026-01-31"}
        given = {"from": "::1", "at": "2026-01-31T09:30:00"}
        assert await session.data("special", **given, id="", amount="") == [
            "::1",
            9,
            "https://a.example/",
            "default word",
        ]
        assert (await session.error("special", **given, id="5"))["fields"] == ["id"]
    assert "not a known format" not in home.stderr


async def test_a_function_can_be_given_its_schema(home):
    written = params(day={"type": "string", "description": "A day."}, **{"per-page": {"type": "integer", "default": 5}})
    write(
        home,
        f"""
    @skill(name="orders", description="List orders.", parameters={written})
    def list_orders(day: datetime.date, ctx, **rest):
        return [day.year, rest]

    @skill(description="x", parameters={params(sku="string")})
    async def stock(code):
        return code
    """,
    )
    async with home.connect() as session:
        assert (await session.tools())["orders"].input_schema == {**written, "additionalProperties": False}
        assert await session.data("orders", day="2026-01-31") == [2026, {"per-page": 5}]
        assert (await session.error("orders", day="2026-01-31", page=1))["fields"] == ["page"]
        assert (await session.error("orders", day="soon"))["fields"] == ["day"]
    findings = home.cli_json("check", status=1)["findings"]
    assert {each["skill"] for each in findings if each["rule"] == "signature"} == {"stock"}
