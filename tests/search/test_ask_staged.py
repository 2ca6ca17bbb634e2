"""Routing by a model in stages, and what a model is shown of the history. The model is a mock."""

import json
import ssl

import pytest
import trustme

from harness import params
from servers import web

ORDER = {"type": "string", "pattern": "^A-[0-9]+$"}
ECHO = "def run(**given): return given"


def call(name, usage=None, /, **arguments):
    message = {"tool_calls": [{"function": {"name": name, "arguments": json.dumps(arguments)}}]}
    completion = {"choices": [{"message": message}]}
    if usage:
        completion["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return json.dumps(completion).encode()


def shortlist(*names, usage=None):
    return call("shortlist", usage, skills=names)


@pytest.fixture
def model(home):
    about = "Whether an order has been paid.\nA second line."
    home.skill("order_status", ECHO, description=about, tags=["read_only"], parameters=params(order_id=ORDER))
    parameters = params(order_id=ORDER, amount="number")
    home.skill("refund", ECHO, description="Refund.", avoid_when="Lost parcels.", parameters=parameters)
    home.skill("tide", description="Tide level.", tags=["read_only"])
    home.write(home.skills / "wipe/SKILL.md", "---\ndescription: Wipe.\ndisable-model-invocation: true\n---\nWipe it.")
    with web() as server:
        server.replies = []
        server.pages["/chat/completions"] = lambda: server.replies.pop(0) if server.replies else None
        server.settings = {"url": f"http://{server.address}", "model": "tiny"}
        home.config(ask={**server.settings, "routing": "staged"})
        yield server


def sent(model):
    return [json.loads(body) for _, body in model.posted]


def test_the_model_sees_one_line_of_each_skill_and_then_only_its_shortlist_in_full(home, model):
    model.replies = [
        shortlist("refund", "made_up", "order_status", usage=(100, 9)),
        call("refund", (300, 20), order_id="A-7"),
    ]
    done = home.cli("ask", "Ich will mein Geld für A-7 zurück", "--yes", "--trace", stdin="12\n")
    assert done.stdout == "order_id: A-7\namount: 12\n"
    assert done.stderr.splitlines()[:3] == [
        "classify: refund, order_status, of 3 skills (tokens: 100 in, 9 out)",
        "load: chose refund (tokens: 300 in, 20 out)",
        "ask: asks for amount",
    ]
    classify, load, _ = sent(model)
    assert classify["messages"][0]["content"].splitlines()[1:] == [
        "order_status: Whether an order has been paid.",
        "refund: Refund.",
        "tide: Tide level.",
    ]
    assert "order_id" not in json.dumps(classify)
    tools = [tool["function"] for tool in load["tools"]]
    assert [tool["name"] for tool in tools] == ["refund", "order_status", "none_of_these", "unsure_which"]
    assert "Lost parcels." in tools[0]["description"] and "amount" in tools[0]["parameters"]["properties"]


def test_the_user_chooses_when_the_model_is_unsure_and_nothing_runs_when_none_fits(home, model):
    model.replies = [shortlist("refund", "order_status"), call("unsure_which"), call("order_status", order_id="A-7")]
    report = home.cli("ask", "my A-7", "--json", stdin="2\n").stdout
    assert json.loads(report)["result"]["data"] == {"order_id": "A-7"}
    assert json.loads(report)["trace"][-1] == {"stage": "ask", "detail": "asks which skill is meant"}
    model.replies = [shortlist()]
    assert "No skill fits" in home.cli("ask", "Tide level", status=1).stdout


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([shortlist("wipe")], "no skill that it was offered"),
        ([call("shortlist", skills=7)], "not a list"),
        ([shortlist("refund"), call("tide")], "a tool that it was not offered"),
    ],
    ids=range(3),
)
def test_the_search_stands_in_when_a_stage_fails(home, model, replies, cause):
    model.replies = replies
    done = home.cli("ask", "Has order A-7 been paid?")
    assert (done.stdout, cause in done.stderr) == ("order_id: A-7\n", True)


def test_a_large_catalog_is_cut_to_the_searchs_best(home, model):
    for number in range(210):
        home.write(home.skills / f"a{number}/SKILL.md", "---\ndescription: Filler.\n---\nText.")
    model.replies = [shortlist()]
    home.cli("ask", "tide level", status=1)
    lines = sent(model)[0]["messages"][0]["content"].splitlines()[1:]
    assert (len(lines), lines[0]) == (200, "tide: Tide level.")


def test_eval_traces_each_stage_and_counts_its_tokens(home, model):
    cases = [
        {"query": "A-7 bezahlt?", "expected": "order_status", "arguments": {"order_id": "A-7"}},
        {"query": "Geld zurück", "expected": "refund"},
        {"query": "Ebbe", "expected": "tide"},
        {"query": "Sing", "expected": []},
        {"query": "Tide level", "expected": "tide"},
    ]
    home.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    replies = [
        *(shortlist("refund", "order_status", usage=(100, 10)), call("order_status", (300, 20), order_id="A-7")),
        *(shortlist("order_status", "refund", usage=(100, 10)), call("unsure_which", (300, 5))),
        *(shortlist("refund", usage=(100, 10)), call("none_of_these", (200, 5))),
        shortlist(usage=(100, 4)),
    ]
    model.replies = list(replies)
    report = home.cli_json("eval", "cases.jsonl")
    assert [case["failed_at"] for case in report["cases"]] == [None, "load", "classify", None, None]
    stages = [step["stage"] for step in report["cases"][0]["trace"]]
    assert stages == ["catalog", "classify", "load", "ask", "extraction"]
    assert report["tokens"] == {
        "classify": {"prompt": 400, "completion": 34, "estimated": False},
        "load": {"prompt": 800, "completion": 30, "estimated": False},
        "total": {"prompt": 1200, "completion": 64, "estimated": False},
    }
    model.replies = [shortlist("order_status"), *replies[1:]]  # The first reports no usage.
    printed = home.cli("eval", "cases.jsonl").stdout
    assert "tokens, classify: about " in printed and "tokens, load: 800 in, 30 out (166 a case)" in printed
    assert "The model was of no use in 1 of the cases" in printed
    assert home.cli_json("eval", "cases.jsonl", "--no-model")["tokens"] == {}


def test_eval_trusts_the_authority_that_another_languages_variable_names(home):
    company = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    company.issue_cert("127.0.0.1").configure_cert(tls)
    home.env["NODE_EXTRA_CA_CERTS"] = str(home.write("company.pem", company.cert_pem.bytes().decode()))
    home.skill("tide", description="Tide level.")
    home.write("cases.jsonl", '{"query": "Ebbe", "expected": "tide"}')
    with web(tls=tls) as server:
        server.pages["/chat/completions"] = call("tide")
        home.config(ask={"url": f"https://{server.address}", "model": "tiny", "routing": "staged"})
        assert home.cli_json("eval", "cases.jsonl")["cases"][0]["rank"] == 1


@pytest.mark.parametrize("routing", ["search", "staged"])
def test_the_model_sees_only_the_turns_that_bear_and_cannot_take_arguments_from_them(home, model, routing):
    home.config(ask={**model.settings, "routing": routing})
    texts = ["Tide level?", "High.", "Refund 30 for A-2", "Done.", "Tell me a joke", "No."]
    history = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    home.write("chat.json", json.dumps(history))
    model.replies = [shortlist("refund")] if routing == "staged" else []
    model.replies.append(call("refund", order_id="A-3", amount=30))
    done = home.cli("ask", "and A-3?", "--history", "chat.json", "--yes", stdin="12\n")
    assert done.stdout == "order_id: A-3\namount: 12\n"
    assert sent(model)[0]["messages"][1:] == [*history[2:4], {"role": "user", "content": "and A-3?"}]


@pytest.mark.parametrize(("flags", "proposed"), [([], 3), ([], 100), (["--no-model"], 3)])
def test_a_sum_that_the_request_does_not_give_is_asked_for_even_if_the_model_proposes_it(home, model, flags, proposed):
    model.replies = [shortlist("refund"), call("refund", order_id="A-1002", amount=proposed)]
    done = home.cli("ask", "refund A-1002, I bought it 3 days ago", "--yes", *flags, stdin="12\n")
    assert done.stdout == "order_id: A-1002\namount: 12\n"
