import sqlite3
import time
import tomllib
from contextlib import closing

import pytest
from mcp import Client

from harness import Session, eventually, params
from skillrack.config.source import ConfigSource
from skillrack.store.database import Store
from tokens import signed_in
from workflows import flow

ANY = params(n={"type": "integer", "default": 0})


def versions(home, canary="def run(n): return 2", stable="def run(n): return 1", **manifest):
    home.skill("v1", stable, name="tool", version="1.0", parameters=ANY)
    home.skill("v2", canary, name="tool", version="2.0", **{"parameters": ANY, **manifest})


def split(home, percent, **settings):
    home.config(rollout={"tool": {"stable": "1.0", "canary": "2.0", "percent": percent}}, **settings)


async def answered_by(session, count=1, **arguments):
    return [(await session.call("tool", **arguments))["version"] for _ in range(count)]


def state(home):
    return home.cli_json("rollout", "status", "tool")[0]["state"]


async def test_traffic_is_split_by_call_session_or_principal_and_never_within_a_tree(home):
    versions(home)
    flow(home, "many", {"skill": "tool", "for_each": "${`[1,2,3,4,5,6]`}"})
    split(home, 50)
    async with home.http() as (_, url):
        async with Client(url) as client:
            assert await Session(client).names() == ["many", "tool"]
            assert 60 < (await answered_by(Session(client), 200)).count("2.0") < 140
            assert {tuple(await Session(client).data("many")) for _ in range(30)} == {(1,) * 6, (2,) * 6}
        seen = set()
        for _ in range(25):
            async with Client(url, mode="legacy") as client:
                seen.add(frozenset(await answered_by(Session(client), 4)))
        assert seen == {frozenset(["1.0"]), frozenset(["2.0"])}
    names = [f"user{number}" for number in range(8)]
    home.env |= {name: f"dummy-token-of-{name}" for name in names}
    split(home, 50, auth={"tokens": {name: {"source": f"env:{name}"} for name in names}})
    async with home.http() as (_, url):
        rounds = {"auto": [], "legacy": []}
        for mode, found in rounds.items():
            for name in names:
                async with signed_in(url, home.env[name], mode) as session:
                    found += set(await answered_by(session, 3))
    assert rounds["auto"] == rounds["legacy"] and len(rounds["auto"]) == 8 and len(set(rounds["auto"])) == 2


async def test_the_published_contract_holds_for_a_canary(home):
    narrower = params(n={"type": "integer", "maximum": 5, "default": 0}, extra={"type": "integer", "default": 0})
    versions(home, "def run(n, extra): return 'text' if n else 2", parameters=narrower)
    home.skill("v1", "def run(n): return 1", name="tool", version="1.0", parameters=ANY, returns={"type": "integer"})
    split(home, 100)
    async with home.connect() as session:
        assert [await session.data("tool", n=n) for n in (0, 6)] == [2, 1]
        assert (await session.error("tool", extra=1))["code"] == "invalid_arguments"
        assert (await session.error("tool", n=1))["code"] == "invalid_output"
        for manifest in ({"tags": ["destructive"]}, {"permissions": {"secrets": ["KEY"]}}, {"enabled": False}):
            versions(home, **manifest)
            assert (await answered_by(session), state(home)) == (["1.0"], "blocked")


async def test_a_canary_that_its_caller_may_not_call_is_passed_over(home):
    versions(home, tags=["data_domain:other"])
    flow(home, "outer", {"skill": "tool"}, tags=["data_domain:shop"])
    split(home, 100)
    async with home.connect() as session:
        assert (await session.data("outer"), await session.data("tool")) == (1, 2)


async def test_commands_edit_the_config_apply_at_once_and_keep_the_grant(home):
    code = "def run(ctx): return len(ctx.secret('KEY'))"
    for folder, version in (("v1", "1.0"), ("v2", "1.10")):
        home.skill(folder, code, name="tool", version=version, permissions={"secrets": ["KEY"]})
    home.env["KEY"] = "dummy-value"
    home.write(home.config_file, '# Mine.\nstate = "state"\n[grants.tool]\nsecrets = ["KEY"]\n')
    assert "Versions that load: 1.0, 1.10" in home.cli("rollout", "set", "tool", "--canary", "1.1", status=1).stderr
    async with home.connect() as session:
        for command, version in [
            ("set tool --percent 100", "1.10"),
            ("set tool --percent 0", "1.0"),
            ("rollback tool", "1.0"),
            ("set tool --canary 1.10", None),
            ("promote tool", "1.10"),
            ("set tool --stable 1.0", "1.0"),
        ]:
            home.cli("rollout", *command.split())
            result = await session.call("tool")
            assert (result.get("data"), version in (None, result["version"])) == (11, True), command
        home.cli("rollout", "set", "tool", "--stable", "1.10")
        home.skill("v2", code, name="tool", version="1.11", permissions={"secrets": ["KEY"]})
        assert [(await session.call("tool"))[key] for key in ("version", "data")] == ["1.11", 11]
    assert home.config_file.read_text().startswith("# Mine.")
    assert tomllib.loads(home.config_file.read_text())["rollout"] == {"tool": {"stable": "1.10"}}
    assert "no canary" in home.cli("rollout", "promote", "tool", status=1).stderr


def test_after_a_promotion_the_advice_is_to_remove_the_old_version(home):
    home.skill("v1", name="tool", version="1.0")
    home.skill("v2", name="tool", version="2.0")
    assert "tool 2.0 waits while 1.0 serves" in home.cli("list").stdout
    home.cli("rollout", "set", "tool", "--percent", "10")
    home.cli("rollout", "promote", "tool")
    warning = home.cli("list").stdout
    assert "tool 1.0 has been replaced by 2.0" in warning
    assert "Remove the old version" in warning


@pytest.mark.parametrize(
    "fault",
    ["def run(n): raise ValueError", "def run(n, ctx): return ctx.call('other', {'wrong': 1})"],
    ids=["raises", "miscalls"],
)
async def test_a_faulty_canary_rolls_itself_back_and_stays_out(home, fault):
    home.skill("other")
    versions(home, fault, permissions={"calls": ["other"]})
    split(home, 100)
    async with home.connect() as session:
        assert await answered_by(session, 20) == ["2.0"] * 20
        await eventually(lambda: "tool 2.0 is rolled back: it failed 20 of 20 calls" in home.stderr)
        assert await answered_by(session, 5) == ["1.0"] * 5
    assert home.cli_json("call", "tool")["version"] == "1.0"
    [status] = home.cli_json("rollout", "status")
    assert (status["state"], status["rollback"]["canary_failed"], status["figures"]["stable"]["calls"]) == (
        "rolled back",
        20,
        6,
    )
    assert "--force" in home.cli("rollout", "promote", "tool", status=1).stderr
    home.cli("rollout", "set", "tool", "--force")
    assert (home.cli_json("call", "tool", status=1)["version"], state(home)) == ("2.0", "running")


async def test_callers_mistakes_and_a_shared_outage_do_not_count_against_it(home):
    code = """
        from skillrack import SkillError
        def run(n):
            if n == 1:
                raise SkillError("No such thing.", code="invalid_arguments")
            if n == 3:
                raise SkillError("That is outside the workspace.", code="permission_denied", fields=["n"])
            if n == 2:
                raise ConnectionError
    """
    versions(home, code, code)
    split(home, 100)
    async with home.connect("http") as session:
        assert await answered_by(session, 20, n=1) + await answered_by(session, 20, n=3) == ["2.0"] * 40
        split(home, 0)
        await answered_by(session, 100)
        split(home, 50)
        await answered_by(session, 120, n=2)
    assert state(home) == "running"


def test_status_compares_both_over_the_time_of_the_canarys_latest_calls(home):
    versions(home)
    split(home, 50)
    base = {
        "session_id": "s",
        "skill": "tool",
        "arguments_hash": "",
        "payload": "none",
        "status": "ok",
        "duration_ms": 1,
    }
    began = time.time() - 10_000
    store = Store(ConfigSource(str(home.path)).load())
    store.add(
        [
            {
                **base,
                "call_id": f"{number:032x}",
                "started_at": began + number,
                "version": "1.0" if number % 3 else "2.0",
            }
            for number in range(7500)
        ]
    )
    store.close()
    [status] = home.cli_json("rollout", "status")
    assert [status["figures"][role]["calls"] for role in ("stable", "canary")] == [4000, 2000]
    assert f"Counted since {status['since']}." in home.cli("rollout", "status").stdout


async def test_stable_takes_every_call_while_the_log_is_of_an_unknown_format(home):
    versions(home)
    split(home, 100)
    home.cli("call", "tool")
    with closing(sqlite3.connect(home.state / "calls.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '0000'")
    async with home.connect() as session:
        assert await answered_by(session, 3) == ["1.0"] * 3
