"""Kills servers at random moments while clients make runs of a five-step workflow, and then checks a ledger.

python tests/killing.py [--runs 1000] [--replicas 1|2] [--seed N]

One server keeps its runs in SQLite. Two share PostgreSQL, and have a state folder each.
"""

import argparse
import asyncio
import contextlib
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

import httpx2

import services
from harness import Home, eventually, free_port, params
from ledger import GRANTS, acting_skill, entries
from workflows import echo, flow, write_echo_and_fail

CLIENTS = 6
EFFECTS = ("charge", "pack0", "pack1", "refund")
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "killing", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}


def write_rack(home):
    write_echo_and_fail(home)
    acting_skill(home)
    acting_skill(home, "again", tags=["idempotent"])
    acting_skill(home, "once", once_per="what")
    steps = [
        echo("look", "${input.n}"),
        {"id": "charge", "skill": "act", "with": {"what": "${steps.look}:charge"}},
        {
            "id": "pack",
            "skill": "act",
            "for_each": [0, 1],
            "with": {"what": "${input.n}:pack${item}"},
            "after": "charge",
        },
        {"id": "refund", "skill": "once", "with": {"what": "${input.n}:refund"}, "after": "charge"},
        {"id": "notify", "skill": "again", "with": {"what": "${input.n}:notify"}, "after": ["pack", "refund"]},
    ]
    flow(home, "order", *steps, durable=True, once_per="n", parameters=params(n="integer"))


async def call(http, port, name, **arguments):
    """A call's envelope, or None if its server is gone."""
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": name}
    headers["Accept"] = "application/json, text/event-stream"
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    request["params"] = {"name": name, "arguments": arguments, "_meta": META}
    try:
        response = await http.post(f"http://127.0.0.1:{port}/mcp", headers=headers, json=request)
    except httpx2.TransportError:
        return None
    last_message = (
        response.text.rpartition("data: ")[2] if "stream" in response.headers["content-type"] else response.text
    )
    return json.loads(last_message)["result"]["structuredContent"]


async def order(http, ports, n, rng):
    """Make one run, as a model would: send it again until an answer comes. Returns "ok" or the error's code."""
    while True:
        answer = await call(http, rng.choice(ports), "order", n=n)
        while answer and answer["status"] == "running":
            answer = await call(http, rng.choice(ports), "get_result", call_id=answer["call_id"])
        if answer:
            return answer["error"]["code"] if "error" in answer else answer["status"]
        await asyncio.sleep(0.05)


async def keep_killing(home, config, port, rng, endings, kills):
    while True:
        async with home.process("--config", str(config), "--transport", "http", "--port", str(port)) as server:
            async with httpx2.AsyncClient() as http:
                await eventually(lambda http=http: call(http, port, "echo"))
            # Some runs must get through, however slow the machine is.
            enough = len(endings) + rng.randrange(1, 15)
            await eventually(lambda enough=enough: len(endings) >= enough)
            await asyncio.sleep(rng.uniform(0, 0.2))
            server.kill()
            kills.append(port)


async def run_with_kills(home, runs, replicas, seed):
    """Returns counts. It fails if an effect happened twice, or if a run ended in any way but done or interrupted."""
    rng = random.Random(seed)
    write_rack(home)
    endings, kills = {}, []
    ports = [free_port() for _ in range(replicas)]
    waiting = iter(range(runs))

    async def client():
        async with httpx2.AsyncClient(timeout=60) as http:
            for n in waiting:
                endings[n] = await order(http, ports, n, rng)

    with services.postgres() if replicas > 1 else contextlib.nullcontext() as database:
        async with asyncio.TaskGroup() as tasks:
            killers = []
            for port in ports:
                log = {"url": database.url} if database else {}
                home.config(state=f"state-{port}", grants=GRANTS, limits={"wait": 1}, log=log)
                config = home.config_file.rename(home.path / f"{port}.toml")
                killers.append(tasks.create_task(keep_killing(home, config, port, rng, endings, kills)))
            await asyncio.gather(*(client() for _ in range(CLIENTS)))
            for killer in killers:
                killer.cancel()

    counts = Counter(what for what, _ in entries(home))
    assert set(endings.values()) <= {"ok", "interrupted"}, Counter(endings.values())
    for n, ending in endings.items():
        allowed = {1} if ending == "ok" else {0, 1}
        assert {counts[f"{n}:{effect}"] for effect in EFFECTS} <= allowed, (n, ending)
        assert counts[f"{n}:notify"] or ending != "ok"
    assert len({tuple(entry) for entry in entries(home)}) == len(counts), "a repeated step had another key"
    return {"kills": len(kills), **Counter(endings.values()), "idempotent repeats": counts.total() - len(counts)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for flag, default in {"--runs": 1000, "--replicas": 1, "--seed": 1}.items():
        parser.add_argument(flag, type=int, default=default)
    with tempfile.TemporaryDirectory() as folder:
        print(asyncio.run(run_with_kills(Home(Path(folder)), **vars(parser.parse_args()))))
