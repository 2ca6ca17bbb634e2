import asyncio
import json
import subprocess

import httpx2
import pytest
from mcp import Client
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from asking import Person
from harness import Session, params
from servers import web
from workflows import flow

HALVE = "def run(n): return 10 // n"
TRACE, PARENT = "ab" * 16, "cd" * 8


@pytest.fixture
def rack(home):
    home.skill("halve", HALVE, description="Divide ten.", version="1.0", parameters=params(n="integer"))
    home.skill("relay", "def run(ctx): return ctx.call('halve', {'n': 0})", permissions={"calls": ["halve"]})
    flow(
        home,
        "both",
        {"id": "first", "skill": "halve", "with": {"n": 1}},
        {"id": "second", "skill": "relay", "after": ["first"]},
    )
    return home


async def test_stats_counts_each_kind_of_ending(rack):
    person = Person()
    person.will({"n": 5})
    async with rack.connect(elicitation_callback=person) as session:
        for query in ("divide ten", "divide it"):
            await session.data("find_skills", query=query)
            await session.data("halve", n=1)
        for arguments in ({"n": 0}, {"n": "x"}, {}):
            await session.call("halve", **arguments)
        await session.error("run_skill", name="havle")
        await session.data("find_skills", query="zzz")
    rack.write("feedback.jsonl", '{"query": "Divide ten", "expected": "halve"}\n{"query": "divide it", "expected": []}')
    report = rack.cli_json("stats")
    [halve] = [each for each in report["skills"] if each["skill"] == "halve"]
    assert [halve[key] for key in ("version", "calls", "argument_pass_rate", "success_rate", "trigger_accuracy")] == [
        "1.0",
        5,
        0.8,
        0.75,
        0.5,
    ]
    times = sorted(
        row["duration_ms"] for row in rack.cli_json("log", "--skill", "halve") if row["failure"] != "arguments"
    )
    assert (halve["p50_ms"], halve["p95_ms"]) == (times[1], times[3])
    assert report["total"]["fallbacks"] == {"clarifications": 1, "no_fit": 1, "unsure": 0, "unknown_names": 1}
    assert "Unknown names: 'havle' 1." in rack.cli("stats", "--since", "1h").stdout
    assert rack.cli_json("stats", "--until", "1h")["skills"] == []


async def test_the_log_filters_follows_and_draws_a_tree(rack):
    rack.cli("call", "halve", "--args", '{"n": 2}')
    command = [*rack.command, "log", "--follow", "--json", "--skill", "halve"]
    follower = await asyncio.create_subprocess_exec(*command, cwd=rack.path, env=rack.env, stdout=subprocess.PIPE)
    try:
        assert json.loads(await follower.stdout.readline())["result"] == 5
        rack.cli("call", "both", status=1)
        assert [json.loads(await follower.stdout.readline())["status"] for _ in range(2)] == ["ok", "error"]
    finally:
        follower.terminate()
        await follower.wait()
    first, top, *_, leaf = rack.cli_json("log")
    assert (
        rack.cli_json("log", "--session", first["session_id"])
        == rack.cli_json("log", "--until", top["started_at"])
        == [first]
    )
    assert len(rack.cli_json("log", "--since", top["started_at"], "--status", "error")) == 3
    tree = rack.cli("log", "--tree", leaf["call_id"][:8]).stdout
    assert [line.rpartition("  at ")[0] for line in tree.splitlines() if "  at " in line] == [
        "both 0.0.0  skill_error",
        "├─ first: halve 1.0  ok",
        "└─ second: relay 0.0.0  skill_error",
        "   └─ halve 1.0  skill_error",
    ]
    assert "such as 15m" in rack.cli("log", "--since", "yesterday", status=2).stderr


async def test_nested_calls_and_steps_are_spans_under_the_clients_trace(rack):
    with web() as collector:
        collector.pages["/v1/traces"] = b""
        rack.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{collector.address}"
        async with rack.http() as (_, url), Client(url) as client:
            await client.session.call_tool("both", {}, meta={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    bodies = [body for _, body in collector.posted]
    batches = [each for body in bodies for each in ExportTraceServiceRequest.FromString(body).resource_spans]
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    names = {span.span_id.hex(): span.name for span in spans} | {PARENT: "client"}
    assert sorted((names[span.parent_span_id.hex()], span.name, span.status.code) for span in spans) == [
        ("client", "tools/call both", 2),
        ("execute_tool relay", "execute_tool halve", 2),
        ("tools/call both", "execute_tool halve", 0),
        ("tools/call both", "execute_tool relay", 2),
    ]
    assert {span.trace_id.hex() for span in spans} == {row["trace_id"] for row in rack.cli_json("log")} == {TRACE}
    assert b"second" in b"".join(bodies) and b"division" not in b"".join(bodies)


async def test_probes_are_open_and_metrics_are_guarded(rack):
    async with (
        rack.http() as (_, url),
        Client(url) as client,
        httpx2.AsyncClient(base_url=url.removesuffix("/mcp")) as http,
    ):
        for name, n in (("halve", 1), ("halve", 2), ("halve", 0), ("any text", 1)):
            await Session(client).call("run_skill", name=name, arguments={"n": n})
        families = text_string_to_metric_families((await http.get("/metrics")).text)
        samples = {
            (each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples
        }
        assert {key[1:]: value for key, value in samples.items() if key[0] == "skillrack_calls_total"} == {
            ("1.0", "halve", "ok"): 2,
            ("1.0", "halve", "skill_error"): 1,
            ("", "", "unknown_skill"): 1,
        }
        assert (samples["skillrack_call_seconds_count", "1.0", "halve"], samples["skillrack_workers",]) == (3, 1)
        assert (await http.get("/metrics", headers={"Host": "other.example"})).status_code == 421
        rack.write("all", "dummy-token-for-all")
        rack.write("few", "dummy-token-for-few")
        rack.config(auth={"tokens": {"all": {"source": "file:all"}, "few": {"source": "file:few", "skills": "halve"}}})
        statuses = [(await http.get(path)).status_code for path in ("/healthz", "/readyz", "/metrics")]
        for name in ("all", "few"):
            statuses.append(
                (await http.get("/metrics", headers={"Authorization": f"Bearer dummy-token-for-{name}"})).status_code
            )
        assert statuses == [200, 200, 401, 200, 403]


async def test_metrics_forget_all_but_the_last_versions_that_no_longer_serve(home):
    home.skill("a")
    async with home.http() as (_, url), Client(url) as client, httpx2.AsyncClient() as http:
        for version in range(36):
            home.skill("a", version=str(version))
            assert (await Session(client).call("a"))["version"] == str(version)
        families = text_string_to_metric_families((await http.get(url.replace("/mcp", "/metrics"))).text)
        versions = {each.labels.get("version") for family in families for each in family.samples}
        assert versions - {None} == set(map(str, range(3, 36)))
