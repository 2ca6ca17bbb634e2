import pytest

from harness import params

PRICE = """
    import time
    def run(item, ctx):
        return {"price": len(item), "lines": [{"at": time.time()}], "stored": (ctx.data_dir / "stock").read_text()}
"""
CANDIDATE = """
    def run(item, ctx):
        stored = (ctx.data_dir / "stock").read_text()
        (ctx.data_dir / "spoiled").write_text(ctx.secret("KEY")[0])
        return {"price": 1 // (len(item) - 3) + 3, "lines": [{"at": 0}], "stored": stored}
"""
IGNORE = ("--ignore", "lines[*].at")
ITEM = params(item="string")


@pytest.fixture
async def recorded(home):
    home.env["KEY"] = "dummy-secret-value"
    home.config(grants={"price": {"path": "skills/price", "secrets": ["KEY"]}})
    home.skill("price", PRICE, tags=["read_only"], parameters=ITEM, permissions={"secrets": ["KEY"]})
    home.write(home.state / "data/price/stock", "real")
    async with home.connect() as session:
        for item in ("rice", "tea", "姜\u2028no", "noodles", "far too long", 5, "dummy-secret-value", "x" * 70_000):
            await session.call("price", item=item)
    return home


def test_replay_shows_what_a_candidate_changes_and_leaves_no_mark(recorded):
    home, before = recorded, recorded.cli_json("stats")
    assert "6 same, 2 not replayable" in home.cli("replay", "price", *IGNORE).stdout
    assert "+ $.lines[0].at" in home.cli("replay", "price", status=1).stdout
    shorter = params(item={"type": "string", "maxLength": 10})
    manifest = {"tags": ["read_only"], "parameters": shorter, "permissions": {"secrets": ["KEY"]}}
    home.skill("../next", CANDIDATE, **manifest)
    assert '"name: price"' in home.cli("replay", "price", "--against", "next", status=1).stderr
    home.skill("../next", CANDIDATE, name="price", **manifest)
    calls = home.cli_json("replay", "price", "--against", "next", *IGNORE, status=1)["calls"]
    assert [call.get("reason", call["verdict"]) for call in calls] == [
        *("same", "now_fails", "same", "differs", "now_refused", "same", "redacted", "truncated")
    ]
    assert calls[3]["diff"] == [{"path": "$.price", "before": 7, "after": 3}]
    assert [path.name for path in (home.state / "data/price").iterdir()] == ["stock"]
    assert home.cli_json("stats") == before


def test_saved_calls_are_cases_that_pass_and_are_added_once(recorded):
    mine = "# Mine.\r\ntests:\r\n  - arguments: {item: rice}\r\n    contains: {price: 4}"
    file = recorded.skills / "price/tests.yaml"
    file.write_bytes(mine.encode())
    assert [
        recorded.cli_json("replay", "price", "--save", *IGNORE, "--ignore", "$.stored")["saved"]["cases"]
        for _ in range(2)
    ] == [5, 0]
    recorded.write(recorded.skills / "price/handler.py", "def run(item): return {'price': len(item), 'lines': [{}]}")
    assert file.read_bytes().startswith(mine.encode())
    assert "6 passed" in recorded.cli("test", "price").stdout


def test_a_skill_with_side_effects_is_only_validated_unless_told(home):
    effects = home.work / "effects"
    code = f"def run(item): print(item, file=open({str(effects)!r}, 'a'), flush=True)"
    access = {"write": ["${workspace}"]}
    home.config(grants={"order": access}, confirm="require")
    home.skill("order", code, tags=["destructive"], parameters=ITEM, permissions=access)
    home.cli("call", "order", "--yes", "--args", '{"item": "tea"}')
    assert home.cli_json("replay", "order")["counts"]["validated"] == 1
    home.skill("claims", name="order", version="2", tags=["read_only"], parameters=params(count="integer"))
    report = home.cli_json("replay", "order", "--against", "skills/claims", status=1)
    assert (report["executed"], report["counts"]["now_refused"], effects.read_text()) == (False, 1, "tea\n")
    home.config(grants={"order": {"path": "skills/order", **access}}, confirm="require", log={"record": "hash"})
    home.cli("call", "order", "--yes", "--args", '{"item": "rice"}')
    assert "1 recorded as a hash" in home.cli("replay", "order", "--repeat-side-effects").stdout
    assert effects.read_text() == "tea\nrice\ntea\n"


def test_a_crash_in_place_of_a_meant_error_is_a_change_and_a_rate_limit_hides_none(home):
    meant = "from skillrack import SkillError\ndef run(): raise SkillError('No such order.')"
    home.config(grants={"*": {"path": "skills", "read": ["${workspace}"]}})
    manifest = {"name": "order", "tags": ["read_only"], "permissions": {"read": ["${workspace}"]}}
    home.skill("order", meant, **manifest)
    for _ in range(2):
        home.cli("call", "order", status=1)
    assert home.cli_json("replay", "order")["counts"]["same"] == 2
    home.skill("../next", "def run(): return 1 / 0", rate_limit="1/second", **manifest)
    assert home.cli_json("replay", "order", "--against", "next", status=1)["counts"]["now_fails"] == 2
