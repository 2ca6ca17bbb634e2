"""What bears on a search besides its words: priority, categories, titles, and skills hidden from the model."""

import json

from skillrack.config.source import ConfigSource
from skillrack.policy.principal import LOCAL
from skillrack.rack import read_catalog
from skillrack.search.find_skills import find_skills
from skillrack.search.index import Index


async def find(home, **arguments):
    catalog = await read_catalog(ConfigSource(str(home.path)))
    return (await find_skills(catalog, Index(), catalog.problems, LOCAL, **arguments)).data


async def names(home, query, **arguments):
    return [card["name"] for card in (await find(home, query=query, **arguments))["skills"]]


async def test_priority_decides_between_near_equals_whatever_the_limit(home):
    for number in range(5):
        home.skill(f"plain_{number}", description="Weather forecast for a city.")
    longer = "Weather forecast for a city or town."
    home.skill("other_x", description=longer)
    assert (await names(home, "weather forecast", limit=6))[-1] == "other_x"
    home.skill("other_x", description=longer, priority=1)
    assert await names(home, "weather forecast", limit=1) == ["other_x"]
    assert await names(home, "weather forecast", limit=2) == ["other_x", "plain_0"]
    assert not (await find(home, query="weather forecast"))["confident"]
    assert await names(home, "plain_3", limit=1) == ["plain_3"]


async def test_a_negative_priority_gives_way(home):
    home.skill("one", description="查询城市天气。", priority=-1)
    home.skill("two", description="查询城市天气情况。")
    assert await names(home, "城市天气") == ["two", "one"]


async def test_priority_never_lifts_a_poor_match(home):
    home.skill("good", description="Weather forecast for a city.")
    home.skill("poor", description="Sales forecast for a quarter.", priority=1e9)
    home.skill("unrelated", description="Tide tables.", priority=1e9)
    assert await names(home, "weather forecast") == ["good", "poor"]
    assert (await find(home, query="weather forecast"))["confident"]


async def test_priority_does_not_lift_a_high_score_that_rests_on_one_word(home):
    home.skill("good", description="Rain and wind outlook, with maps, charts, alerts, history and radar.")
    home.skill("poor", description="Oslo, Oslo, Oslo, Oslo.", priority=9)
    query = "rain wind tomorrow Oslo harbour"
    catalog = await read_catalog(ConfigSource(str(home.path)))
    ranking = await Index().search(catalog, query, None, 5)
    assert [hit.skill.name for hit in ranking.hits] == ["good", "poor"]
    assert ranking.hits[1].score >= ranking.about_equal_score


async def test_an_unknown_category_names_the_near_ones(home):
    for number, category in enumerate(["orders", "order_tracking_and_returns", "订单_库存管理", "travel"]):
        home.skill(f"{category}/skill_{number}")
    for category, hint in {
        "order": 'Did you mean "orders" or "order_tracking_and_returns"?',
        "travle": 'Did you mean "travel"?',
        "库存": 'Did you mean "订单_库存管理"?',
        "zzz": "Known: order_tracking_and_returns, orders, travel, 订单_库存管理.",
    }.items():
        assert hint in (await find(home, category=category))["next"]
        assert hint in (await find(home, category=category, query="a test"))["ask"]
    assert "No skill fits" in (await find(home, category="ＴＲＡＶＥＬ", query="juggling"))["ask"]
    printed = home.cli("find", "a test", "--category", "travle").stdout
    assert printed.startswith('There is no such category as "travle". Did you mean "travel"?')


async def test_a_skill_is_found_and_named_by_its_title(home):
    home.skill("包裹配送轨迹", "def run(): return 'on its way'", description="Tracking.", tags=["read_only"])
    home.skill("tide", title="Sea level", description="Tracking the tides, waves, currents and storms along a coast.")
    for name in ("left", "right"):
        home.skill(name, title="同名")
    [name] = await names(home, "我的包裹配送到哪了")
    assert name.startswith("skill-") and (await find(home, query="我的包裹配送到哪了"))["confident"]
    assert name not in await names(home, "skill")
    assert await names(home, "sea level") == ["tide"]
    assert not (await find(home, query="同名"))["confident"]
    assert (
        home.cli("ask", "tracking of something unheard-of in Zanzibar", stdin="包裹配送轨迹\n").stdout == "on its way\n"
    )

    home.write("feedback.jsonl", json.dumps({"query": "快递", "expected": "包裹配送轨迹"}))
    home.write("cases.jsonl", "\n".join(json.dumps({"query": "快递", "expected": e}) for e in ("包裹配送轨迹", "同名")))
    found, ambiguous = home.cli_json("eval", "cases.jsonl")["cases"]
    assert found["rank"] == 1
    assert "is the title of left and right" in ambiguous["trace"][0]["detail"]


async def test_a_skill_that_is_hidden_from_the_model_is_found_nowhere(home):
    front = "---\nname: deploy\ndescription: Deploy the site.\ndisable-model-invocation: true\n---\nSteps."
    home.write(home.skills / "ops/deploy/SKILL.md", front)
    home.skill("sea/tide", description="Tide level.")
    for arguments in ({}, {"limit": 9}, {"query": "deploy"}, {"query": "the site"}, {"category": "op"}):
        assert "deploy" not in json.dumps(await find(home, **arguments))
        assert "ops" not in json.dumps(await find(home, **arguments))
    assert "No skill fits" in home.cli("ask", "deploy", status=1).stdout
    [search] = home.cli_json("feedback")
    assert "disable-model-invocation" in home.cli("feedback", "correct", search["id"], "deploy", status=1).stderr
    home.write("cases.jsonl", '{"query": "deploy", "expected": "deploy"}')
    assert 'FAIL catalog: "deploy" is hidden from the model' in home.cli("eval", "cases.jsonl").stdout
