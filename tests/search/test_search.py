"""`find_skills` and the keyword index."""

import json
import random
import shutil

import pytest

from harness import params
from skillrack.config.source import ConfigSource
from skillrack.policy.principal import LOCAL
from skillrack.rack import read_catalog
from skillrack.search.find_skills import find_skills
from skillrack.search.index import Index

PLAIN = {
    "order_status": ("Look up whether an order has been paid and shipped.", "Has order A-1001 been paid?"),
    "weather": ("Get the weather forecast for a city.", "weather in San Francisco this weekend"),
    "refund": ("Request a refund for an order.", "refund please, the blender arrived broken"),
    "send_email": ("Send an email to someone.", "email Bob Smith that the launch is delayed"),
    "convert_currency": ("Convert an amount between currencies.", "convert 100 dollars to euros"),
    "book_room": ("Book a meeting room.", "book a room for Tuesday at 3pm"),
    "translate": ("Translate text into another language.", "translate good morning everybody into French"),
    "parcel": ("查询快递到哪了。", "帮我查一下昨天买的手机的快递"),
}
"""A description, and a request that plainly names it."""
UNRELATED = ["sing a song", "get me a pizza", "look up the capital of Peru", "the largest city in Africa", "讲个笑话"]


def write_plain(home, count=None):
    names = list(PLAIN)[:count]
    for name in names:
        home.skill(name, description=PLAIN[name][0])
    return names


async def found(session, query, **options):
    data = await session.data("find_skills", query=query, **options)
    return [skill["name"] for skill in data["skills"]], data["confident"]


async def assert_confident_only_of_plain_requests(session, names):
    for name in names:
        best, is_confident = await found(session, PLAIN[name][1], limit=1)
        assert (best, is_confident) == ([name], True)
    assert [query for query in UNRELATED if (await found(session, query))[1]] == []


async def test_find_skills_ranks_filters_and_follows_edits(home):
    home.skill("orders/order_status", description="Payment state of one order.", parameters=params(order_id="string"))
    home.skill("orders/refund", description="为订单申请退款。", avoid_when="Tracking a parcel.")
    home.skill("post/parcelTracking", description="Where a shipment is.")
    for name, priority in (("twin_x", 0), ("twin_y", 5)):
        home.skill(name, description="Weather forecast.", priority=priority)
    home.write(home.skills / "broken_one/skill.yaml", "description: [")
    async with home.connect() as session:
        best = (await session.data("find_skills", query="has my order been paid", limit=1))["skills"]
        assert [skill["parameters"] for skill in best] == [(await session.tools())["order_status"].input_schema]
        assert await found(session, "track parcels") == (["parcelTracking"], True)
        assert await found(session, "我想申请退款") == (["refund"], True)
        assert await found(session, "ＷＥＡＴＨＥＲ") == (["twin_y", "twin_x"], False)
        assert await found(session, "weather", category="Orders") == ([], False)
        for syntax in ('"', "NEAR(q z) OR main:* ^-", "\0", "the"):
            assert await found(session, syntax) == ([], False)

        overview = await session.data("find_skills")
        assert overview["categories"] == {"orders": 2, "post": 1}
        assert [problem["skill"] for problem in overview["problems"]] == ["broken_one"]
        assert (await session.data("find_skills", query="broken one"))["problems"] == overview["problems"]

        home.skill("twin_y", description="Tide tables.")
        assert await found(session, "weather") == (["twin_x"], True)
        assert await found(session, "tides") == (["twin_y"], True)


async def test_the_three_stages_each_tell_more(home):
    examples, schema = ["Did my money arrive?"], params(order_id="string")
    home.skill("orders/status", description="Payment state.\nA second line.", parameters=schema, examples=examples)
    home.skill("orders/refund", description="Pay an order back.", priority=1)
    home.skill("clock")
    async with home.connect() as session:
        first = await session.data("find_skills")
        assert (first["skills"], first["categories"], first["uncategorized"]) == ([], {"orders": 2}, 1)
        assert (await session.data("find_skills", category="Orders"))["skills"] == [
            {"name": "refund", "description": "Pay an order back."},
            {"name": "status", "description": "Payment state."},
        ]
        assert (await found(session, "", category="uncategorized"))[0] == ["clock"]
        assert 'Did you mean "orders"' in (await session.data("find_skills", category="order"))["next"]
        third = await session.data("find_skills", query="money")
        [card] = third["skills"]
        assert (card["examples"], card["parameters"]["required"]) == (examples, ["order_id"])
        assert third["confident"] and "ask" not in third


async def test_each_doubt_says_what_to_ask(home):
    home.skill("travel/train", description="Book a ticket by rail.")
    home.skill("travel/plane", description="Book a ticket by air.")
    async with home.connect() as session:
        close, weak, none = [
            await session.data("find_skills", query=query)
            for query in ("book a ticket", "the history of rail strikes in Victorian Britain", "juggling")
        ]
        assert "which they mean: plane (Book a ticket by air) or train (Book a ticket by rail)" in close["ask"]
        assert "No skill fits well" in weak["ask"] and "train" in weak["ask"]
        assert "in other words" in none["ask"] and none["categories"] == {"travel": 2}
        assert await found(session, "book a ticket", limit=1) == (["plane"], False)
        assert await found(session, "train", limit=1) == (["train"], True)


@pytest.mark.parametrize("count", [3, 8])
async def test_a_small_catalog_is_confident_only_of_plain_requests(home, count):
    names = write_plain(home, count)
    async with home.connect() as session:
        await assert_confident_only_of_plain_requests(session, names)


async def test_either_chinese_script_finds_the_other(home):
    home.skill("invoice", description="为订单开具发票。")
    home.skill("meeting", description="預訂會議室。")
    home.skill("install", description="安装软件。")
    async with home.connect() as session:
        for query, name in (("請幫我開發票", "invoice"), ("预订会议室", "meeting"), ("軟體", "install")):
            assert await found(session, query, limit=1) == ([name], True)


async def test_avoid_when_is_shown_but_attracts_nothing(home):
    home.skill("refund", description="Pay an order back.", use_when="Goods are damaged.", avoid_when="Lost parcels.")
    async with home.connect() as session:
        assert await found(session, "lost parcels") == ([], False)
        [card] = (await session.data("find_skills", query="damaged goods"))["skills"]
        assert "Lost parcels." in card["description"]


WORDS = ["order", "orders", "refund", "convert", "conversion", "get", "the", "42", "订单", "退款", "發票", "parcelId"]
ODD = [*"\0\n\"'*~\\%_-(ßİﷺ①\u0301\u200d\ud800\U00020000\U0010ffff🙂", " OR ", "NEAR(", "a" * 5000]


async def test_any_query_text_is_safe(home):
    chance, index = random.Random(1), Index()
    write_plain(home)
    catalog = await read_catalog(ConfigSource(str(home.path)))
    for _ in range(300):
        pieces = [*WORDS, *ODD, *(chr(chance.randrange(0x30000)) for _ in range(20))]
        query = "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        result = await find_skills(catalog, index, [], LOCAL, query=query)
        reasons = [(hit.to_json(), hit.reasons()) for hit in result.ranking.hits] if result.ranking else []
        text = json.dumps([result.data, reasons], allow_nan=False, ensure_ascii=False).encode()
        assert {card["name"] for card in json.loads(text)[0]["skills"]} <= PLAIN.keys()


async def test_an_updated_index_ranks_as_a_fresh_one(home):
    chance, index, known = random.Random(2), Index(), {}

    def text():
        return " ".join(chance.choices(WORDS, k=chance.randint(1, 5)))

    async def ranked(index, query):
        ranking = await index.search(catalog, query, None, 10)
        return ranking.verdict, [(hit.skill.name, hit.to_json()) for hit in ranking.hits]

    for _ in range(40):
        name, step = f"skill_{chance.randrange(6)}", chance.random()
        edited = name if step >= 0.4 else None
        if step < 0.2:
            shutil.rmtree(home.skills / name, ignore_errors=True)
        elif step < 0.4:
            home.write("feedback.jsonl", json.dumps({"query": text(), "expected": [name]}))
        else:
            home.skill(name, description=text(), examples=[text() for _ in range(chance.randrange(3))])
        catalog = await read_catalog(ConfigSource(str(home.path)))
        # As after a reload, a skill that has not changed is the same object.
        kept = {name: old for name, old in known.items() if name != edited and name in catalog.skills}
        known = catalog.skills = catalog.skills | kept
        fresh = Index()
        for query in (text(), text()):
            assert await ranked(index, query) == await ranked(fresh, query)


async def test_a_skill_of_stop_words_alone_does_not_break_the_index(home):
    home.skill("it", description="The.", examples=["?"])
    async with home.connect() as session:
        assert await found(session, "it") == (["it"], True)
        assert await found(session, "anything") == ([], False)
