"""`skillrack find`, `skillrack eval` and `skillrack feedback`."""

import json

import pytest

from harness import params

CASES = [
    {"query": "Has order A-7 been paid?", "expected": ["order_status"], "arguments": {"order_id": "A-7"}},
    {"query": "Was the seventh order paid?", "expected": "order_status", "arguments": {"order_id": "A-7"}},
    {"query": "Where is my parcel right now? It is paid.", "expected": ["order_status"]},
    {"query": "我的快递到哪了", "expected": ["parcel"]},
    {"query": "Cancel it", "expected": ["cancel"]},
    {"query": "Sing a song", "expected": []},
]


@pytest.fixture
def shop(home):
    order = params(order_id={"type": "string", "pattern": "^A-[0-9]+$"})
    ran = "def run(order_id): return 'ran'"
    home.skill("orders/order_status", ran, description="Whether an order is paid.", parameters=order)
    home.skill("post/parcel", description="Where a parcel is right now.")
    home.write("cases.jsonl", "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in CASES))
    return home


def test_find_shows_each_stage_with_reasons(shop):
    assert shop.cli("find").stdout.split() == ["category", "skills", "orders", "1", "post", "1"]
    assert "Where a parcel is right now." in shop.cli("find", "--category", "POST").stdout
    assert 'Did you mean "orders"' in shop.cli("find", "--category", "order").stdout
    assert shop.cli("find", "paid", "orders").stdout.startswith("1. order_status  Whether an order is paid.\n   score ")
    [card] = shop.cli_json("find", "paid orders")["skills"]
    assert {each["word"] for each in card["reasons"]["words"]} == {"paid", "orders"}
    assert sum(each["points"] for each in card["reasons"]["words"]) == pytest.approx(card["reasons"]["score"], abs=0.01)
    assert "No skill fits" in shop.cli("find", "zzz").stdout


def test_eval_names_the_stage_that_failed_and_runs_nothing(shop):
    report = shop.cli_json("eval", "cases.jsonl")
    assert [case["failed_at"] for case in report["cases"]] == [None, "extraction", "ranking", "search", "catalog", None]
    assert [report[key] for key in ("hit@1", "hit@5", "abstained", "extraction")] == [0.4, 0.6, 1, 0.5]
    assert report["confusions"] == [{"expected": "order_status", "got": "parcel", "count": 1}]
    assert report["arguments"] == {"right": 1, "missed": 1, "wrong": 0}
    printed = shop.cli("eval", "cases.jsonl").stdout
    assert "FAIL ranking: at 2; parcel scores" in printed and "hit@5: 60.0% (3 of 5)" in printed
    assert shop.cli_json("log") == []


def test_a_baseline_fails_on_a_lost_case_though_another_is_won(shop):
    shop.cli("eval", "cases.jsonl", "--save", "base.json")
    saved = (shop.path / "base.json").read_text(encoding="utf-8")
    shop.write("whole.json", shop.cli("eval", "cases.jsonl", "--baseline", "base.json", "--json").stdout)
    shop.skill("post/parcel", description="快递到哪了. Sing a song.")
    for baseline in ("base.json", "whole.json"):
        done = shop.cli("eval", "cases.jsonl", "--baseline", baseline, "--save", "base.json", status=1)
        assert done.stdout.endswith("Regression on line 6: lost abstained.\n")
    assert (shop.path / "base.json").read_text(encoding="utf-8") == saved
    shop.write("other.jsonl", '{"query": "new", "expected": []}')
    assert "has none of the cases" in shop.cli("eval", "other.jsonl", "--baseline", "base.json", status=1).stderr
    assert "no baseline" in shop.cli("eval", "cases.jsonl", "--baseline", "cases.jsonl", status=1).stderr
    assert "not overwritten" in shop.cli("eval", "cases.jsonl", "--save", "other.jsonl", status=1).stderr
    shop.cli("eval", "cases.jsonl", "--baseline", "", status=2)


def test_a_twin_that_costs_only_confidence_is_a_regression(shop):
    shop.write("one.jsonl", '{"query": "where is a parcel", "expected": "parcel"}')
    shop.cli("eval", "one.jsonl", "--save", "base.json")
    shop.skill("post/parcel_2", description="Where a parcel is right now.")
    assert "lost confident." in shop.cli("eval", "one.jsonl", "--baseline", "base.json", status=1).stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "no cases"),
        ('\n{"query": "a"}', "bad.jsonl:2: "),
        ('{"query": "a", "expected": [], "argument": {}}', 'Did you mean "arguments"'),
        ("{“query”: 1}", "quotation mark"),
    ],
)
def test_a_faulty_file_of_cases_is_refused_with_the_cause(shop, text, cause):
    (shop.path / "bad.jsonl").write_text(text, encoding="utf-8")
    assert cause in shop.cli("eval", "bad.jsonl", status=1).stderr


async def test_accepted_feedback_teaches_a_running_server_and_becomes_cases(shop):
    async with shop.connect() as session:
        await session.data("find_skills", query="write a poem")
        await session.data("find_skills", query="did my money arrive")
        await session.data("find_skills", query="order_status")
        await session.error("order_status", order_id="7")
        await session.data("run_skill", name="order_status", arguments={"order_id": "A-7"})
        await session.data("parcel")
        for query in ("where is it now", "我的快递到哪了", "blah"):
            await session.data("find_skills", query=query)
        await session.data("parcel")
    async with shop.connect() as session:
        await session.data("order_status", order_id="A-1")  # Not this session's search, so no link to "blah".
        items = {item["query"]: item for item in shop.cli_json("feedback")}
        assert {query: (item["skill"], item["rank"]) for query, item in items.items()} == {
            "did my money arrive": ("order_status", None),
            "where is it now": ("parcel", 1),
            **dict.fromkeys(["write a poem", "我的快递到哪了", "blah"], (None, None)),
        }
        assert (await session.data("find_skills", query="money"))["skills"] == []
        assert "led to no skill" in shop.cli("feedback", "accept", items["blah"]["id"], status=1).stderr
        assert "no skill" in shop.cli("feedback", "correct", items["blah"]["id"], "parcle", status=1).stderr
        shop.cli("feedback", "accept", "--all")
        shop.cli("feedback", "correct", items["我的快递到哪了"]["id"], "parcel")
        shop.cli("feedback", "correct", items["write a poem"]["id"], "--none")
        shop.cli("feedback", "dismiss", items["blah"]["id"])
        [card] = (await session.data("find_skills", query="快递"))["skills"]
        assert (card["name"], card["examples"]) == ("parcel", [])  # One user's words are shown to no other.
    assert {item["query"] for item in shop.cli_json("feedback")} == {"money", "快递"}
    report = shop.cli_json("eval")
    assert (len(report["cases"]), report["hit@1"], report["abstained"]) == (4, 1, 1)
    assert shop.cli_json("eval", "--without-feedback")["counts"]["hit@1"] == {"passed": 1, "of": 3}
