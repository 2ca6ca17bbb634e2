import re
import sqlite3
from contextlib import closing

from skillrack.jsontext import estimate_tokens
from tokens import ADMIN, READER, signed_in

FIXED = ["find_skills", "run_skill"]


async def listed_tokens(session):
    tools = (await session.tools()).values()
    return estimate_tokens([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])


async def test_each_mode_lists_its_share_and_all_skills_stay_in_reach(home):
    for name in ("clock", "tides", "weather"):
        home.skill(name, description=f"The {name} here.")
    async with home.connect() as session:
        for mode, names in (("all", ["clock", "tides", "weather"]), ("tiered", ["clock"]), ("search", [])):
            home.config(catalog=mode, tiered={"pinned": ["clock"]})
            assert list(await session.tools()) == FIXED + names
            assert (await session.data("find_skills", query="tides"))["skills"][0]["name"] == "tides"
            assert await session.data("run_skill", name="tides") == await session.data("tides") == "ok"


async def test_list_shows_what_each_mode_would_cost_a_client(home):
    for name in ("clock", "tides"):
        home.skill(name, description="潮汐与时间。")
    expected = {}
    async with home.connect() as session:
        for mode, count in (("all", 4), ("auto", 4), ("tiered", 3), ("search", 2)):
            home.config(catalog=mode, tiered={"pinned": ["clock"]})
            expected[mode] = {"in_use": mode == "search", "tools": count, "tokens": await listed_tokens(session)}
    assert home.cli_json("list")["catalog"] == expected
    assert f"search (in use) 2 tools, about {expected['search']['tokens']} tokens" in home.cli("list").stdout


async def test_auto_lists_every_skill_while_they_fit_and_then_offers_run_read_only(home):
    home.config(catalog="auto", tiered={"max_tools": 4, "pinned": ["clock"]})
    home.skill("clock", tags=["read_only"])
    home.skill("tides", tags=["read_only"])
    async with home.connect() as session:
        assert list(await session.tools()) == [*FIXED, "clock", "tides"]
        home.skill("eraser", "def run(ctx): (ctx.data_dir / 'ran').touch()")
        tools = await session.tools()
        assert list(tools) == [*FIXED, "run_read_only", "clock"]
        assert tools["run_read_only"].annotations.read_only_hint

        assert await session.data("run_read_only", name="tides") == "ok"
        assert (await session.error("run_read_only", name="nothing"))["code"] == "unknown_skill"
        for call in ({"name": "eraser"}, {"name": "run_skill", "arguments": {"name": "eraser"}}):
            assert (await session.error("run_read_only", **call))["code"] == "permission_denied"
        assert not (home.state / "data/eraser/ran").exists()

        home.config(catalog="auto", tiered={"budget": 500})
        home.skill("eraser", description="Too long for the budget. " * 40)
        assert list(await session.tools()) == [*FIXED, "run_read_only"]


async def test_run_read_only_gives_way_to_a_skill_of_its_name_and_stays_in_reach(home):
    home.config(catalog="auto", tiered={"max_tools": 3})
    home.skill("run_read_only", "def run(): return 'mine'")
    home.skill("clock", tags=["read_only"])
    async with home.connect() as session:
        assert list(await session.tools()) == FIXED
        assert await session.data("run_read_only") == "mine"
        assert await session.data("run_skill", name="rack.run_read_only", arguments={"name": "clock"}) == "ok"


def test_chinese_costs_more_tokens_a_character():
    assert (estimate_tokens("a" * 38), estimate_tokens("潮" * 38)) == (10, 39)


async def test_a_crowded_list_is_warned_of_once(home):
    for number in range(38):
        home.skill(f"skill_{number}")
    async with home.connect() as session:
        assert len(await session.tools()) == 40 and "tools are listed" not in home.stderr
        for count in (41, 42):
            home.skill(f"skill_{count}")
            assert len(await session.tools()) == count
    assert re.findall(r"(\d+) tools are listed", home.stderr) == ["41"]
    assert "42 tools are listed" in home.cli("list").stdout
    home.config(catalog="tiered")
    assert home.cli_json("list")["warnings"] == []


async def test_pinned_skills_fill_the_budget_in_order_and_the_rest_are_named(home):
    for name, words in (("first", 100), ("large", 600), ("small", 1), ("unpinned", 1)):
        home.skill(name, description="word " * words)
    pinned = ["first", "large", "small", "smal"]
    home.config(catalog="tiered", tiered={"pinned": pinned, "budget": 800})
    async with home.connect() as session:
        assert await session.names() == ["first", "small"]
        assert await listed_tokens(session) <= 800
        home.config(catalog="tiered", tiered={"pinned": pinned, "max_tools": 4})
        assert await session.names() == ["first", "large"]
    for warning in ("large is pinned, but does not fit", "small is pinned, but does not fit", 'Did you mean "small"'):
        assert home.stderr.count(warning) == 1


def move_calls_back(home, days):
    with closing(sqlite3.connect(home.state / "calls.sqlite")) as log, log:
        log.execute("UPDATE calls SET started_at = started_at - ?", (days * 86_400,))


async def test_often_called_skills_are_listed_and_the_list_does_not_shift(home):
    for name in ("busy", "busier", "late", "pinned", "rare"):
        home.skill(name)
    home.skill("failing", "def run(): raise ValueError")
    home.config(catalog="tiered", tiered={"pinned": ["pinned"]})
    async with home.connect() as session:
        for name in ["busy"] * 3 + ["rare"] * 2 + ["failing"] * 5:
            await session.call(name)
        for _ in range(4):
            await session.data("run_skill", name="busier")
        assert await session.names() == ["pinned"]
    move_calls_back(home, 2)
    async with home.connect() as session:
        before = await session.tools()
        assert list(before) == [*FIXED, "busier", "busy", "pinned"]
        for _ in range(6):
            await session.data("late")
        assert await session.tools() == before
    async with home.connect("http") as session:
        assert await session.tools() == before
        home.config(catalog="tiered", tiered={"pinned": ["pinned"], "max_tools": 4})
        assert await session.names() == ["busier", "pinned"]
    move_calls_back(home, 13)
    async with home.connect() as session:
        assert await session.names() == ["late", "pinned"]


async def test_a_principal_is_shown_only_its_own_skills_at_each_stage(home):
    home.env |= {"ADMIN": ADMIN, "READER": READER}
    known = {"admin": {"source": "env:ADMIN"}, "reader": {"source": "env:READER", "skills": ["order_*"]}}
    home.config(catalog="tiered", tiered={"pinned": ["order_status", "payroll"]}, auth={"tokens": known})
    home.skill("orders/order_status", description="Whether an order is paid.")
    home.skill("staff/payroll", description="Whether salaries are paid.")
    async with home.http() as (_, url):
        async with signed_in(url, ADMIN) as admin:
            assert await admin.names() == ["order_status", "payroll"]
        async with signed_in(url, READER) as reader:
            assert await reader.names() == ["order_status"]
            assert (await reader.data("find_skills", query="paid"))["confident"]
            for arguments in ({}, {"limit": 9}, {"category": "staf"}, {"query": "payroll"}, {"query": "salaries paid"}):
                answer = str(await reader.data("find_skills", **arguments))
                assert "payroll" not in answer and "staff" not in answer
