import json
import random
import threading
from datetime import date

import pytest

from harness import free_port, params
from servers import web
from skillrack.schema.prepare import prepare_parameters
from skillrack.search.ask.rules import extract

ORDER = {"type": "string", "pattern": "^A-[0-9]+$", "description": "Such as A-1001."}
DAY = {"type": "string", "format": "date"}
UNIT = {"type": "string", "enum": ["km", "miles", "公里", "英里"]}
SCHEMAS = {
    "order": params(order_id=ORDER, state={"enum": ["paid", "not_paid", "已付款"], "default": "paid"}),
    "span": params(start_date=DAY, end_date=DAY),
    "day": params(day=DAY),
    "convert": params(amount="number", from_unit=UNIT, to_unit=UNIT),
    "box": params(height="number", width="number"),
    "mail": params(to={"type": "string", "format": "email"}, subject="string"),
    "top": params(limit={"type": "integer", "maximum": 50, "default": 5, "title": "条数"}),
    "slow": params(code={"type": "string", "pattern": r"^(a+)+\1$"}),
}


@pytest.mark.parametrize(
    ("schema", "message", "expected"),
    [
        ("order", "Is A-1001 paid?", {"order_id": "A-1001", "state": "paid"}),
        ("order", "订单Ａ－１００１已付款吗", {"order_id": "A-1001", "state": "已付款"}),
        ("order", "Is it not paid, A-7?", {"order_id": "A-7", "state": "not_paid"}),
        ("order", "A-1 or A-2?", {}),
        ("order", "A-2, not A-1", {"order_id": "A-2"}),
        ("order", "order 1001 isn't paid", {}),
        ("order", "order_id=B-1", {}),
        ("span", "from March 2, 2026 to 2026/3/9", {"start_date": "2026-03-02", "end_date": "2026-03-09"}),
        ("span", "从今天到2026年3月9日", {"start_date": "2026-03-01", "end_date": "2026-03-09"}),
        ("span", "between 2 March 2026 and tomorrow", {"start_date": "2026-03-02", "end_date": "2026-03-02"}),
        ("span", "until 2026-03-09", {"end_date": "2026-03-09"}),
        ("span", "on 2026-03-09", {}),
        ("day", "the day after tomorrow", {"day": "2026-03-03"}),
        ("day", "3/2/2026", {}),
        ("day", "2026-02-30", {}),
        ("day", "a week from today", {}),
        ("day", "查询当前天气", {}),
        ("day", "the day before 2026-03-02", {}),
        ("day", "2026年3月2日的前一天", {}),
        ("day", "去年今天", {}),
        ("order", "all excluding paid", {}),
        ("order", "已付款以外的", {}),
        ("convert", "minus 4", {}),
        ("convert", "a hundred, within 2 days", {}),
        ("mail", "to o'brien@example.com", {"to": "o'brien@example.com"}),
        ("mail", "subject=Paris,Texas", {}),
        ("convert", "Convert 1,200.5 km to miles.", {"amount": 1200.5, "from_unit": "km", "to_unit": "miles"}),
        ("convert", "把5公里换成英里", {"amount": 5, "from_unit": "公里", "to_unit": "英里"}),
        ("convert", "5万公里", {}),
        ("convert", "1,5 km", {}),
        ("box", "width 20 height of 10", {"width": 20, "height": 10}),
        ("box", "20 width 10 height", {"width": 20, "height": 10}),
        ("box", "10 by 20", {}),
        ("mail", "Send “Lunch，1 pm” to ada@example.com.", {"to": "ada@example.com", "subject": "Lunch，1 pm"}),
        ("mail", "subject: lunch is late", {}),
        ("mail", "subject=Lunch to=ada@example.com", {"to": "ada@example.com", "subject": "Lunch"}),
        ("top", "the best of room 12", {}),
        ("top", "条数为12", {"limit": 12}),
        ("top", "limit 99", {}),
        ("slow", "a" * 60 + "A1", {}),
    ],
)
def test_rules_take_only_what_has_one_reading(schema, message, expected):
    assert extract(prepare_parameters(SCHEMAS[schema], []), message, date(2026, 3, 1)) == expected


def test_whatever_rules_take_from_any_message_fits_the_schema():
    pieces = [
        *"\"'“”=:,.\0(\\ 到从",
        "A-1",
        " to ",
        "km",
        "2026-3-2",
        "1e999",
        "9" * 400,
        "limit",
        "subject",
        "٣",
        "-0.5",
    ]
    chance, taken = random.Random(6), 0
    for written in SCHEMAS.values():
        schema = prepare_parameters({**written, "required": []}, [])
        for _ in range(300):
            arguments = extract(schema, "".join(chance.choices(pieces, k=8)), date(2026, 3, 1))
            assert schema.accepts(arguments)
            taken += len(arguments)
    assert taken > 20


@pytest.fixture
def shop(home):
    status = "def run(order_id): return {'order': order_id, 'paid': True}"
    about = "Whether an order has been paid."
    home.skill("order_status", status, description=about, tags=["read_only"], parameters=params(order_id=ORDER))
    home.skill(
        "refund", "def run(order_id): return 'Refunded.'", description="Refund.", parameters=params(order_id=ORDER)
    )
    for name in ("forecast_a", "forecast_b"):
        home.skill(name, f"def run(): return '{name}'", description="Weather forecast.", tags=["read_only"])
    return home


def calls(home):
    return [(row["skill"], row["status"]) for row in home.cli_json("log") if row["skill"] != "find_skills"]


def test_with_no_model_it_routes_extracts_and_asks_for_the_rest(shop):
    assert shop.cli("ask", "Has order A-7 been paid?").stdout == "order: A-7\npaid: true\n"
    done = shop.cli("ask", "Has my order been paid?", stdin="7\nA-8\n")
    assert (done.stdout, done.stderr.count("order_id (Such as A-1001.): ")) == ("order: A-8\npaid: true\n", 2)
    assert "invalid_arguments" in shop.cli("ask", "Has my order been paid?", status=1).stdout
    assert shop.cli("ask", "weather", "forecast", stdin="2\n").stdout == "forecast_b\n"
    assert shop.cli("ask", "weather forecast", stdin="\n", status=1).stdout == "No skill was chosen.\n"
    assert shop.cli_json("ask", "zzz", status=1)["skill"] is None
    assert "1 to 4000" in shop.cli("ask", "x" * 4001, status=2).stderr


def test_a_value_that_rules_cannot_place_is_asked_about_and_not_dropped(home):
    optional = params(hour={"type": "string", "default": "now"})
    home.skill("tide", "def run(hour): return hour", description="Tide level.", tags=["read_only"], parameters=optional)
    done = home.cli("ask", "tide level at 9:30", stdin="09:30\n")
    assert (done.stdout, "where 9:30 belongs" in done.stderr) == ("09:30\n", True)
    assert home.cli("ask", "tide level", stdin="unread\n").stdout == "now\n"


def test_a_skill_that_is_not_read_only_is_confirmed_first(shop):
    shop.config(confirm="off")
    for answer in ("", "n\n"):
        assert "did not confirm" in shop.cli("ask", "refund A-7", stdin=answer, status=1).stdout
    assert shop.cli("ask", "refund A-7", stdin="y\n").stdout == "Refunded.\n"
    assert shop.cli("ask", "refund A-7", "--yes").stdout == "Refunded.\n"
    assert [status for _, status in calls(shop)] == ["error", "error", "ok", "ok"]


def completion(message):
    return json.dumps({"choices": [{"message": message}]}).encode()


def tool_call(name, **arguments):
    return completion(
        {"content": None, "tool_calls": [{"function": {"name": name, "arguments": json.dumps(arguments)}}]}
    )


@pytest.fixture
def model(shop):
    with web() as server:
        server.replies = []
        server.pages["/v1/chat/completions"] = lambda: server.replies.pop(0)
        shop.env["MODEL_KEY"] = "sk-test"
        shop.config(ask={"url": f"http://{server.address}/v1/", "model": "tiny", "key": "env:MODEL_KEY"})
        yield server


def test_the_model_sees_only_routed_cards_and_words_the_result(shop, model):
    model.replies = [tool_call("order_status", order_id="A-7"), completion({"content": "It is paid.\x1b[2J"})]
    assert shop.cli("ask", "Is order a-7 paid?").stdout == "It is paid.\\x1b[2J\n"
    (headers, choosing), (_, wording) = model.posted
    assert headers["Authorization"] == "Bearer sk-test"
    assert [tool["function"]["name"] for tool in json.loads(choosing)["tools"]] == [
        "order_status",
        "refund",
        "none_of_these",
    ]
    assert [each["content"] for each in json.loads(choosing)["messages"][1:]] == ["Is order a-7 paid?"]
    assert '{"order": "A-7", "paid": true}' in json.loads(wording)["messages"][1]["content"]


def test_an_id_that_is_not_in_the_message_is_asked_for(shop, model):
    model.replies = [tool_call("order_status", order_id="A-1001", extra=1), None]
    done = shop.cli("ask", "Has my order been paid?", stdin="A-9\n")
    assert done.stdout == "order: A-9\npaid: true\n"
    assert "could not put the result into words" in done.stderr


def test_the_model_is_neither_added_to_nor_silently_overruled(shop, model):
    optional = {
        "state": {"enum": ["open", "closed"]},
        "day": DAY,
        "user_ids": {"type": "array", "items": {"type": "string"}},
    }
    shop.skill("tickets", "def run(**given): return given", tags=["read_only"], parameters={"properties": optional})
    model.replies = [tool_call("tickets", day="March 2", user_ids=["U9"]), None]
    done = shop.cli("ask", "open the tickets of U9.5 on March 2", stdin="soon\nMarch 2, 2026\n\n")
    assert done.stdout == "day: 2026-03-02\n"


def test_a_model_cannot_skip_the_confirmation_and_may_choose_none(shop, model):
    model.replies = [completion({"content": 'Sure: {"name": "refund", "arguments": {"order_id": "A-7"}}'})]
    report = shop.cli_json("ask", "Has order A-7 been paid?", status=1)
    assert (report["skill"], report["result"]["error"]["code"]) == ("refund", "permission_denied")
    model.replies = [tool_call("none_of_these")]
    assert "Which do you mean?" in shop.cli("ask", "Has order A-7 been paid?", status=1).stderr
    assert calls(shop) == [("refund", "error")]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "answered 404"),
        (b"<html>", "not a chat completion"),
        (b" " * (2**20 + 1), "over 1 MiB"),
        (completion({"content": "I think so."}), "not a tool call"),
        (completion({"tool_calls": [{"function": {"name": "order_status", "arguments": "{"}}]}), "not a tool call"),
        (tool_call("forecast_a"), "not offered"),
    ],
    ids=range(6),
)
def test_an_unusable_reply_falls_back_to_rules(shop, model, reply, cause):
    model.replies = [reply]
    done = shop.cli("ask", "Has order A-7 been paid?")
    assert (done.stdout, cause in done.stderr) == ("order: A-7\npaid: true\n", True)


def test_a_model_that_is_silent_or_absent_falls_back_to_rules(shop, model):
    release = threading.Event()
    model.pages["/chat/completions"] = lambda: release.wait(60) and None
    for address, cause in (
        (model.address, "no answer within 0.5 s"),
        (f"127.0.0.1:{free_port()}", "cannot be reached"),
    ):
        shop.config(ask={"url": f"http://{address}", "model": "tiny", "timeout": 0.5})
        assert cause in shop.cli("ask", "Has order A-7 been paid?").stderr
    release.set()
