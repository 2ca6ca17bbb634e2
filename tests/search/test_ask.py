"""`skillrack ask`, with and without a model."""

import json
import threading

import pytest

from harness import free_port, params
from servers import web

ORDER = {"type": "string", "pattern": "^A-[0-9]+$", "description": "Such as A-1001."}
DAY = {"type": "string", "format": "date"}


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
