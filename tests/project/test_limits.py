"""The limits in docs/reference.md from both sides, with the server under a cap on memory and processor time."""

import asyncio
import json
import sys

import pytest

from harness import Wire, eventually, params
from soak.clients import MODERN, Http

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

KIB, MIB = 2**10, 2**20
CAPPED = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
runpy.run_module("skillrack", run_name="__main__")
"""
EVALUATE = "from skillrack import *\ndef run(code, ctx, value=None): return eval(code)"


@pytest.fixture(autouse=True)
def capped(home):
    home.command = [sys.executable, "-c", CAPPED]
    home.skill("other")


def nested(levels):
    return "[" * levels + "]" * levels


def padded(text, size):
    return text + "#" * (size - len(text))


async def ask(wire, name, **arguments):
    return (await wire.call(name, json.dumps(arguments)))["result"]["structuredContent"]


async def outcome(wire, name, **arguments):
    """And the server must go on."""
    envelope = await ask(wire, name, **arguments)
    assert (await ask(wire, "other"))["data"] == "ok"
    return envelope["error"]["code"] if "error" in envelope else "ok"


def load_cases():
    """For each limit: the name, the figure, the files of a skill of any size, and the words of the refusal."""

    def with_default(value, before=""):
        return {"skill.yaml": f"description: A.\nreturns:\n{before}  default: {value}\n"}

    def manifest(**keys):
        return {"skill.yaml": json.dumps({"description": "A.", **keys})}

    def flow(*steps):
        return manifest(steps=[{"id": f"s{at}", "skill": "other", **step} for at, step in enumerate(steps)]) | {
            "handler.py": None
        }

    def deep_schema(levels):
        return {"items": deep_schema(levels - 1)} if levels else {}

    def patterns(count, form):
        return manifest(returns={"anyOf": [{"pattern": form % number} for number in range(count)]})

    def aliased(values):  # Four values, a list of 100, its repeats, and single ones to make up the number.
        repeats, rest = divmod(values - 104, 100)
        return with_default(f"[{'*a, ' * repeats}{'0, ' * rest}]", f"  examples: &a [{'0, ' * 99}]\n")

    def in_json(levels):
        return {
            "skill.yaml": None,
            "skill.json": f'{{"description":"A.","returns":{{"default":{nested(levels - 2)}}}}}',
        }

    def guide(size):
        return {"skill.yaml": None, "handler.py": None, "SKILL.md": padded("---\ndescription: A.\n---\n", size)}

    def source(size):
        return {"handler.py": padded("def run(): pass\n", size)}

    def referring(count):
        return manifest(returns={"$defs": {"a": {}}, "anyOf": [{"$ref": "#/$defs/a"}] * 2000 + [{}] * (count - 4001)})

    return [
        ("bytes", MIB, lambda size: {"skill.yaml": padded("description: A.\n", size)}, "the limit is 1 MiB"),
        ("guide", MIB, guide, "the limit is 1 MiB"),
        ("levels", 100, lambda levels: with_default(nested(levels - 2)), "more than 100 levels"),
        ("json_levels", 100, in_json, "more than 100 levels"),
        ("values", 100_000, aliased, "more than 100000 values"),
        ("schema_levels", 32, lambda levels: manifest(returns=deep_schema(levels)), "more than 32 levels"),
        ("subschemas", 5000, referring, "more than 5000 subschemas"),
        ("patterns", 256, lambda count: patterns(count, "a%d"), "more than 256 patterns"),
        ("backtracking", 16, lambda count: patterns(count, "(?=a)a%d"), "more than 16"),
        ("files", 20_000, lambda count: {f"{number}.txt": "" for number in range(count - 2)}, "more than 20000 files"),
        ("source", 32 * MIB, source, "more than 32 MiB"),
        ("steps", 200, lambda count: flow(*[{}] * count), "200"),
        ("expression", 2000, lambda size: flow({"when": f"'{'a' * (size - 2)}'"}), "over 2000 characters"),
    ]


def bombs():
    laughs = "".join(f"a{level}: &a{level} [{f'*a{level - 1}, ' * 9}]\n" for level in range(1, 30))
    merges = "".join(f"a{level}: &a{level} {{<<: [*a{level - 1}, *a{level - 1}]}}\n" for level in range(1, 60))
    refs = {f"a{level}": {"anyOf": [{"$ref": f"#/$defs/a{level + 1}"}] * 9} for level in range(20)} | {"a20": {}}
    text = f"description: A.\nreturns: {{examples: &a [{'x' * 500_000}], default: [{'*a, ' * 30_000}]}}"
    return {
        "laughs": (f"a0: &a0 [lol]\n{laughs}", "once aliases are written out"),
        "merges": (f"a0: &a0 {{a: 1}}\n{merges}", "once aliases are written out"),
        "text": (text, "once aliases are written out"),
        "circle": ("a: &a [*a]", "names no finished anchor"),
        "brackets": ("a: " + "[" * 1_000_000, "nest"),
        "dashes": ("- " * 500_000, "more than 100 levels"),
        "refs": (json.dumps({"description": "A.", "returns": {"$defs": refs, "$ref": "#/$defs/a0"}}), "subschemas"),
    }


async def test_at_load_a_skill_at_a_limit_serves_and_one_past_it_is_held_back(home):
    def add(folder, files):
        (home.skills / folder).mkdir(parents=True)
        for name, text in ({"skill.yaml": "description: A.", "handler.py": "def run(): pass"} | files).items():
            if text == "":  # Links are far quicker to make than files.
                (home.skills / folder / name).hardlink_to(empty)
            elif text is not None:
                (home.skills / folder / name).write_text(text)

    empty = home.write("empty", "")
    served, held = {"other", "depth_at"}, {"depth_past": "the limit is 6"}
    add("a/b/c/d/e/depth_at", {})
    add("a/b/c/d/e/f/depth_past", {})
    for name, limit, files, words in load_cases():
        add(f"{name}_at", files(limit))
        add(f"{name}_past", files(limit + 1))
        served.add(f"{name}_at")
        held[f"{name}_past"] = words
    for name, (text, words) in bombs().items():
        add(name, {"skill.yaml": text})
        held[name] = words
    add("front", {"skill.yaml": None, "handler.py": None, "SKILL.md": f"---\n{bombs()['laughs'][0]}---\nDo it."})
    home.config_file.write_text(padded('state = "state"\n', 4 * MIB))

    async with home.process() as server:
        wire = await Wire(server).start()
        problems = (await ask(wire, "find_skills"))["data"]["problems"]
        reasons = {problem["skill"]: problem["reason"] for problem in problems}
        assert {name: held[name] if held.get(name, "\0") in why else why for name, why in reasons.items()} == held
        for name in (*served - {"steps_at"}, "front"):  # 200 steps are past the default limits.max_calls.
            assert (name, await outcome(wire, name)) == (name, "ok")

        home.config_file.write_text(padded('state = "state"\n', 4 * MIB + 1))
        assert await outcome(wire, "steps_at") == "budget_exceeded"
        await eventually(lambda: "the limit is 4 MiB" in home.stderr)


def test_dependencies_are_counted_without_being_installed(home):
    for name, count in (("at", 500), ("past", 501)):
        home.skill(name, dependencies=[f"package-{number}" for number in range(count)])
    listing = home.cli("list").stdout
    assert "past/skill.yaml: there are more than 500 dependencies" in listing
    assert [line.split()[0] for line in listing.splitlines() if " ready " in line] == ["at", "other"]


async def test_arguments_results_and_what_is_kept_of_them(home):
    home.config(secrets={"TOKEN": "file:secrets/token"}, grants={"holder": {"secrets": ["TOKEN"]}})
    home.skill("take", "def run(value): pass", parameters=params(value={}))
    home.skill("give", EVALUATE, parameters=params(code="string"))
    home.skill("holder", permissions={"secrets": ["TOKEN"]})
    rows = {"type": "array", "items": params(n={"default": 0})}
    home.skill("filled", "def run(value): pass", parameters=params(value=rows))
    slow = {"type": "array", "items": {"type": "string", "pattern": r"^(?:(?=(a|a)*\1c)|a)"}}
    home.skill("costly", "def run(value): pass", parameters=params(value=slow))
    frame = len('{"value": ""}')
    cases = [
        ("take", 4 * MIB, lambda size: {"value": "x" * (size - frame)}),
        ("take", 64, lambda levels: {"value": json.loads(nested(levels - 1))}),
        ("take", 250_000, lambda count: {"value": [0] * (count - 2)}),
        ("filled", 124_999, lambda count: {"value": [{}] * count}),
        ("give", 8 * MIB, lambda size: {"code": f"'x' * {size - 2}"}),
        ("give", 64, lambda levels: {"code": nested(levels)}),
    ]
    async with home.process() as server:
        wire = await Wire(server).start()
        for name, limit, arguments in cases:
            found = [await outcome(wire, name, **arguments(size)) for size in (limit, limit + 1)]
            assert found == ["ok", "too_large"], (name, limit)
        media = [f"File(bytes({size}), name='a')" for size in (6 * MIB - KIB, 6 * MIB + 64 * KIB)]
        assert not (await wire.call("give", json.dumps({"code": media[0]})))["result"].get("isError")
        assert await outcome(wire, "give", code=media[1]) == "too_large"
        assert await outcome(wire, "costly", value=["a" * 14]) == "ok"
        assert await outcome(wire, "costly", value=["a" * 14] * 200_000) == "too_large"

        for size, kept in ((8000, "x" * 8000), (8001, "x" * 8000 + "…"), (20 * MIB, "x" * 8000 + "…")):
            error = (await ask(wire, "give", code=f"exec('raise SkillError(\"x\" * {size})')"))["error"]
            assert error["message"] == kept
        for size, expected in ((64 * KIB, "ok"), (64 * KIB + 1, "unavailable")):
            home.write("secrets/token", "s" * size)
            assert await outcome(wire, "holder") == expected
        for spaces, names in ((3994, ["other"]), (3999, [])):
            found = await ask(wire, "find_skills", query="z" + " " * spaces + "other")
            assert [skill["name"] for skill in found["data"]["skills"]] == names

        for size in (64 * KIB, 64 * KIB + 1):
            await ask(wire, "take", value="x" * (size - frame))
            await ask(wire, "give", code=f"'x' * {size - 2}")
    last = sorted(home.cli_json("log", "--limit", 4), key=lambda row: row["started_at"])
    assert [row["payload"] for row in last] == ["whole", "whole", "partial", "partial"]
    assert (last[2]["arguments"], last[3]["result"]) == (None, None)


async def test_a_workflow_is_bounded_in_items_steps_and_weight(home):
    def flow(name, output=None, **step):
        manifest = {"description": "A.", "parameters": params(value={}), "steps": [{"skill": "other", **step}]}
        home.write(f"skills/{name}/skill.yaml", json.dumps({**manifest, "output": output}))

    flow("items", for_each="${input.value}", when="${item}")
    flow("steps", f"${{length(input.value[?{' || '.join('a' * 50)}])}}")  # 99 steps an item.
    flow("weight", f"${{length([{', '.join(['input.value'] * 8)}])}}")
    flow("doubling", "${input.value" + " | [@, @]" * 200 + "}")
    cases = [
        ("items", [False] * 10_000, [False] * 10_001),
        ("steps", [0] * 9_950, [0] * 10_150),
        ("weight", "x" * (2 * MIB - 2), "x" * 2 * MIB),
    ]
    async with home.process() as server:
        wire = await Wire(server).start()
        for name, *sides in cases:
            assert [await outcome(wire, name, value=value) for value in sides] == ["ok", "too_large"], name
        assert await outcome(wire, "doubling", value=1) == "too_large"


async def test_a_request_of_16_mib_is_taken_and_no_larger_one_is_held(home):
    def request(size, **meta):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "other", **meta}}
        return json.dumps(call).ljust(size)

    async with home.process() as server:
        wire = await Wire(server).start()
        assert (await wire.exchange(request(16 * MIB)))["result"]["structuredContent"]["data"] == "ok"
        refusal = await wire.exchange(request(16 * MIB + 1))
        assert (refusal["id"], refusal["error"]["code"]) == (1, -32600)
        for _ in range(1100):  # One line, longer than all the memory that the server may have.
            server.stdin.write(b"x" * MIB)
            await server.stdin.drain()
        assert (await wire.exchange(""))["error"]["code"] == -32600
        assert (await wire.call("other", f'{{"a":{nested(1_000_000)}}}'))["error"]["code"] == -32700
        assert await outcome(wire, "other") == "ok"

    async with home.http() as (_, url):
        heard = []
        client = Http(url, MODERN, heard.append)
        meta = {"protocolVersion": MODERN, "clientCapabilities": {}}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
        for size, status in ((16 * MIB + 1, 413), (16 * MIB, 200)):
            assert (await client.post(request(size, _meta=meta).encode(), client.headers("other")))[0] == status
            await client.close()
        assert json.loads(heard[-1])["result"]["structuredContent"]["data"] == "ok"


ROGUE = """
import json, os, time

def run(code, ctx):
    write, me = ctx._link.write, ctx._job_id

    def send(**frame):
        write(json.dumps(frame).encode() + b"\\n")

    exec(code, {**globals(), **locals()})
    return "own"
"""
FORGED_DESCRIPTION = """
import gc, os
from skillrack import skill

channel = next(each for each in gc.get_objects() if type(each).__name__ == "Channel")
channel.write(b'{"type":"ready"}\\n{"type":"done","id":0,"data":[],"error":5}\\n')
os._exit(0)

@skill
def forged() -> None:
    "A."
"""
MISDEEDS = {
    "write(b'rubbish\\n')": "crashed",
    "write(bytes(range(256)) * 100)": "crashed",
    "write(b'[' * 1_000_000 + b'\\n')": "crashed",
    "while True: write(b'x' * 65536)": "crashed",
    "send(type='ready')": "crashed",
    "send(type='fault', file='/a', line=1, reason='Forged.')": "crashed",
    "send(type='call', id=me)": "crashed",
    "send(type='progress', id=me, done=10**400, total=None, message=None)": "crashed",
    "ctx._link._outgoing.close(); time.sleep(99)": "crashed",
    "send(type='done', id=me, parts=[dict(kind='image', data='?', mime_type='', name='')])": "invalid_output",
    "send(type='failed', id=me, error=dict(code='new', message='\\ud800'), retry=0, detail='\\0')": "skill_error",
    "for other in range(-1000, 1000): other == me or send(type='done', id=other, data='forged')": "ok",
    "send(type='stopping', id=me, thread=os.getppid())": "ok",
    "for done in range(50_000): ctx.progress(done)": "ok",
    "ctx.call('held')": "permission_denied",
}


async def test_a_worker_that_writes_rubbish_forges_or_floods_harms_only_its_own_call(home):
    home.skill("rogue", ROGUE, parameters=params(code="string"), timeout=120)
    home.skill(
        "held", "import asyncio\nasync def run(ctx):\n    ctx.progress(0)\n    await asyncio.sleep(170)", timeout=170
    )
    home.write("skills/forged.skill.py", FORGED_DESCRIPTION)
    async with home.connect() as session:
        bystander = await session.begin("held")
        for code, expected in MISDEEDS.items():
            envelope = await session.call("rogue", code=code)
            assert envelope.get("error", {}).get("code", "ok") == expected, code
            assert await session.data("rogue", code="") == "own", code
        (problem,) = await eventually(session.problems)
        assert problem["file"].endswith("forged.skill.py")

        for code in ("os.write(2, b'y' * 2**25 + b'\\n')", "os.write(2, b'flood\\n' * 2**20)"):
            assert await session.data("rogue", code=code) == "own"
        await eventually(lambda: "more output is left out" in home.stderr)
        assert "a very long line is left out" in home.stderr and "yyy" not in home.stderr
        assert 0 < home.stderr.count("flood") < 2**20 / 20
        assert not bystander.done()
        bystander.cancel()
        await asyncio.wait([bystander])
