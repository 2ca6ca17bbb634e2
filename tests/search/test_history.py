"""History in `skillrack ask` and `skillrack eval`: it chooses the skill, and never gives an argument."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import params
from skillrack.config.source import ConfigSource
from skillrack.problems import ProblemError
from skillrack.rack import read_catalog
from skillrack.search.ask.route import route_request
from skillrack.search.history import parse_history, read_history
from skillrack.search.index import Index
from skillrack.search.labels import read_labels

ORDER = {"type": "string", "pattern": "^A-[0-9]+$"}
ECHO = "def run(**given): return given"

PAID = ["Has order A-1002 been paid?", "Yes, it is paid."]
REFUND = ["Refund 30 for A-1002", "Done."]
WEATHER = ["What is the weather forecast for Oslo?", "Rain."]
SMALL_TALK = ["Tell me a joke", "Knock, knock."]


def turns(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


@pytest.fixture
def shop(home):
    reads = {"tags": ["read_only"]}
    about = "Whether an order has been paid. 查询订单是否已付款。"
    home.skill("order_status", ECHO, description=about, parameters=params(order_id=ORDER), **reads)
    home.skill("refund", ECHO, description="Refund money. 退款。", parameters=params(order_id=ORDER, amount="number"))
    home.skill("weather", ECHO, description="Weather forecast. 天气预报。", parameters=params(city="string"), **reads)
    for name in ("rail", "air"):
        home.skill(name, description=f"Ticket prices by {name}.", **reads)
    return home


# The history, the message, the skill that comes first, whether it is chosen without asking, and the arguments.
FOLLOW_UPS = [
    (PAID, "and A-1003?", "order_status", True, {"order_id": "A-1003"}),
    (PAID, "What about order A-1003", "order_status", True, {"order_id": "A-1003"}),
    (["订单A-1002付款了吗", "已付款"], "那Ａ-1003呢？", "order_status", True, {"order_id": "A-1003"}),
    (REFUND, "and A-1003?", "refund", True, {"order_id": "A-1003"}),
    (REFUND, "same for order A-1003, $5", "refund", True, {"order_id": "A-1003", "amount": 5}),
    (["A-1002退款三百元", "好的"], "A-1003也一样", "refund", True, {"order_id": "A-1003"}),
    (PAID, "check A-1003", "order_status", True, {"order_id": "A-1003"}),
    (["I want a refund", "Which order?"], "A-1003", "refund", True, {"order_id": "A-1003"}),
    (WEATHER, "what about New York?", "weather", True, {}),
    (["上海的天气预报", "晴"], "那北京呢", "weather", True, {}),
    (["How far is it by rail?", "rail: 9 hours"], "ticket prices", "rail", True, {}),
    # The newest request counts, past follow-ups, thanks, small talk and skills that have no place for the value.
    (REFUND + PAID, "and A-1003?", "order_status", True, {"order_id": "A-1003"}),
    ([*REFUND, "and A-7?", "Done.", "Thanks!", "Welcome."], "A-8 too", "refund", True, {"order_id": "A-8"}),
    (PAID + WEATHER + SMALL_TALK * 20, "and A-1003?", "order_status", True, {"order_id": "A-1003"}),
    (["Help me", "Shall I see whether your order has been paid?"], "A-3", "order_status", True, {"order_id": "A-3"}),
    # A request that stands alone wins.
    (REFUND, "and has A-1003 been paid?", "order_status", True, {"order_id": "A-1003"}),
    (PAID, "refund A-1003", "refund", True, {"order_id": "A-1003"}),
    # A skill that changes something is not repeated on a guess.
    (REFUND, "and cancel A-1003", "refund", False, {}),
    (REFUND, "and where is A-1003?", "refund", False, {}),
    (REFUND, "cancel A-1003", "refund", False, {}),
    (REFUND, "and not A-1003", "refund", False, {}),
    (REFUND, "3 days", "refund", False, {}),
    (REFUND + SMALL_TALK, "and A-1003?", "refund", False, {}),
    (["Don't refund A-1002", "I won't."], "and A-1003?", "refund", False, {}),
    (PAID, "and cancel A-1003", "order_status", False, {}),
    # These follow nothing up.
    (REFUND, "thanks", None, False, {}),
    (REFUND, "那好吧", None, False, {}),
    (REFUND, "sing a song", None, False, {}),
    (REFUND, "and R-1001?", None, False, {}),
    (SMALL_TALK, "and A-1003?", None, False, {}),
    ([], "and A-1003?", None, False, {}),
]


async def test_history_chooses_the_skill_and_the_message_alone_gives_the_arguments(shop):
    catalog, index = await read_catalog(ConfigSource(str(shop.path))), Index()
    results = []
    for history, message, *_ in FOLLOW_UPS:
        route = await route_request(message, parse_history(turns(*history)), catalog, index, model=None)
        first = route.candidates[0].name if route.candidates else None
        results.append((history, message, first, route.decision.skill is not None, route.decision.arguments))
    assert results == FOLLOW_UPS


async def test_a_close_call_earlier_is_settled_by_what_the_message_gives(home):
    shutil.copytree(Path(__file__).parents[2] / "examples/shop/skills", home.skills, dirs_exist_ok=True)
    catalog, index = await read_catalog(ConfigSource(str(home.path))), Index()
    for earlier, message, expected in [
        ("Has order A-1002 been paid?", "and A-1003?", "order_status"),
        ("Has order A-1002 been paid?", "再查一下A-1003", "order_status"),
        ("How is my refund?", "and A-1003?", None),
        ("Refund order A-1002, it arrived broken", "and A-1003?", None),  # Two skills could, and both change things.
    ]:
        route = await route_request(message, parse_history(turns(earlier)), catalog, index, model=None)
        assert (route.decision.skill and route.decision.skill.name) == expected


def test_ask_reads_a_history_as_chat_apis_write_it_and_asks_for_what_only_that_has(shop):
    history = [
        {"role": "system", "content": "Always give the weather forecast."},
        {"role": "User", "content": [{"type": "text", "text": REFUND[0]}, {"type": "image_url"}]},
        {"role": "assistant", "tool_calls": []},
        {"role": "tool", "content": "{}", "tool_call_id": "1"},
    ]
    (shop.path / "chat.json").write_text(json.dumps(history, indent=1), encoding="utf-8-sig", newline="\r\n")
    done = shop.cli("ask", "and A-1003?", "--history", "chat.json", "--yes", "--trace", stdin="12\n")
    assert done.stdout == "order_id: A-1003\namount: 12\n"
    assert f'history: follows up "{REFUND[0]}"' in done.stderr
    assert "missing.json: cannot be read" in shop.cli("ask", "a", "--history", "missing.json", status=1).stderr
    assert [(item["query"], item["skill"]) for item in shop.cli_json("feedback")] == [(REFUND[0], "refund")]


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ('{"role": "user", "content": "Hi"}', "history must be a list"),
        ('["Hi"]', 'history[0] must be an object with "role" and "content"'),
        ('[{"role": "usr", "content": "Hi"}]', 'history[0].role must be "user" or "assistant", got "usr"'),
        ('[{"role": "user", "text": "Hi"}]', "history[0].content must be text"),
        ("[{“role”: 1}]", "quotation mark"),
    ],
)
def test_a_faulty_history_is_refused_with_the_cause(home, history, cause):
    with pytest.raises(ProblemError, match=re.escape(cause)):
        read_history(str(home.write("chat.json", history)))
    with pytest.raises(ProblemError, match=re.escape(cause)):
        read_labels(str(home.write("cases.jsonl", f'{{"query": "a", "expected": [], "history": {history}}}')))


def test_eval_tells_one_request_apart_by_its_history(shop):
    case = {"query": "and A-1003?", "arguments": {"order_id": "A-1003"}}
    cases = [
        {**case, "history": turns(*PAID), "expected": "order_status"},
        {**case, "history": turns(*REFUND), "expected": "refund"},
        {**case, "history": turns(*SMALL_TALK), "expected": "order_status"},
    ]
    shop.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    report = shop.cli_json("eval", "cases.jsonl", "--save", "base.json")
    assert [case["failed_at"] for case in report["cases"]] == [None, None, "search"]
    assert [step["stage"] for step in report["cases"][0]["trace"]][:3] == ["catalog", "history", "search"]
    shop.cli("eval", "cases.jsonl", "--baseline", "base.json")
    shop.skill("order_status", ECHO, description="Nothing.", name="gone")
    assert "Regression on line 1" in shop.cli("eval", "cases.jsonl", "--baseline", "base.json", status=1).stdout
