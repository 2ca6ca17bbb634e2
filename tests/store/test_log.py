import asyncio
import sqlite3
import stat
import sys
import time
from contextlib import closing
from datetime import datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from mcp.shared.exceptions import MCPError
from sqlalchemy import create_engine

from harness import PROJECT, eventually, params, posix_only
from skillrack.store.tables import calls

ECHO = "def run(text): return text"


def database(home):
    return closing(sqlite3.connect(home.state / "calls.sqlite", isolation_level=None))


async def test_every_call_is_a_row(home):
    home.skill("echo", "run = lambda text, n: text", version="1.2", parameters=params(text="string", n={"default": 0}))
    home.skill(
        "outer",
        "def run(ctx): return [ctx.call_id, ctx.call('echo', {'n': 1, 'text': '你好'})]",
        permissions={"calls": ["echo"]},
    )
    async with home.connect() as session:
        call_id, _ = await session.data("outer")
        await session.data("run_skill", name="echo", arguments={"text": "你好", "n": 1})
        await session.error("echo", text=5)
        await session.data("echo", text="x" * 70_000)
        with pytest.raises(MCPError):
            await session.call("nothing'); DROP TABLE calls; --")
    outer, inner, direct, refused, large, unknown = records = home.cli_json("log")
    assert (outer["call_id"], outer["parent_id"], inner["parent_id"]) == (call_id, None, call_id)
    assert len({record["session_id"] for record in records}) == 1
    assert inner["arguments_hash"] == direct["arguments_hash"] != refused["arguments_hash"]
    assert (direct["skill"], direct["version"], direct["status"], direct["error_code"]) == ("echo", "1.2", "ok", None)
    assert (direct["arguments"], direct["result"], direct["payload"]) == ({"text": "你好", "n": 1}, "你好", "whole")
    assert (large["arguments"], large["result"], large["payload"]) == (None, None, "partial")
    assert (refused["status"], refused["error_code"]) == ("error", "invalid_arguments")
    assert (unknown["skill"], unknown["error_code"]) == ("nothing'); DROP TABLE calls; --", "unknown_skill")
    assert outer["duration_ms"] >= inner["duration_ms"] > 0
    assert datetime.fromisoformat(outer["started_at"]) <= datetime.fromisoformat(inner["started_at"])
    assert home.cli_json("log", "--skill", "echo", "--status", "ok", "--limit", "1") == [large]
    assert "invalid_arguments" in home.cli("log").stdout


def test_hash_mode_keeps_no_content(home):
    home.config(log={"record": "hash"})
    home.skill("fail", "def run(text): raise ValueError(text)", parameters=params(text="string"))
    home.cli("call", "fail", "--args", '{"text": "confidential"}', status=1)
    [record] = home.cli_json("log")
    assert (record["error_code"], record["payload"], len(record["arguments_hash"])) == ("skill_error", "none", 64)
    assert not any(b"confidential" in file.read_bytes() for file in home.state.glob("calls*"))


def test_content_is_pruned_after_thirty_days(home):
    home.skill("echo", ECHO, parameters=params(text="string"))
    for text, days in (("expired", 31), ("recent", 29)):
        home.cli("call", "echo", "--args", f'{{"text": "{text}"}}')
        with database(home) as db:
            db.execute("UPDATE calls SET started_at = ? WHERE result LIKE ?", (time.time() - days * 86400, f"%{text}%"))
    assert [(each["result"], each["payload"]) for each in home.cli_json("log")] == [
        (None, "pruned"),
        ("recent", "whole"),
    ]
    assert not any(b"expired" in file.read_bytes() for file in home.state.glob("calls*"))


@posix_only
async def test_servers_share_one_private_log(home):
    home.skill("a")

    async def serve():
        async with home.connect() as session:
            for _ in range(50):
                await session.data("a")
            await eventually(lambda: list(home.state.glob("calls*")))
            assert {stat.S_IMODE(file.stat().st_mode) for file in home.state.glob("calls.sqlite")} == {0o600}

    await asyncio.gather(serve(), serve(), serve())
    records = home.cli_json("log")
    assert (len(records), len({record["session_id"] for record in records})) == (150, 3)
    assert stat.S_IMODE(home.state.stat().st_mode) == 0o700
    assert "call log" not in home.stderr


async def test_a_locked_log_fails_no_call_and_loses_no_record(home):
    home.skill("a")
    home.cli("call", "a")
    async with home.connect() as session:
        with database(home) as db:
            db.execute("BEGIN EXCLUSIVE")
            assert await session.data("a") == "ok"
            await eventually(lambda: "database is locked" in home.stderr)
            assert await session.data("a") == "ok"
        await eventually(lambda: "being written again" in home.stderr)
    assert len(home.cli_json("log")) == 3


@posix_only
async def test_a_full_disk_fails_no_call_and_is_reported(home):
    home.skill("echo", ECHO, parameters=params(text="string"))
    home.cli("call", "echo", "--args", '{"text": "before"}')
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); import skillrack.__main__"
    )
    async with home.connect(command=[sys.executable, "-c", limited]) as session:
        for _ in range(5):
            assert len(await session.data("echo", text="x" * 60_000)) == 60_000
        await eventually(lambda: "cannot be written" in home.stderr)
        assert await session.data("echo", text="still") == "still"
    assert "missing from the call log" in home.stderr
    assert home.cli_json("log")[0]["result"] == "before"


def test_a_damaged_or_later_log_is_left_as_it_is(home):
    home.skill("a")
    home.cli("call", "a")
    with database(home) as db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "later skillrack" in home.cli("call", "a").stderr
    file = home.write(home.state / "calls.sqlite", "not a database " * 100)
    assert "not a database" in home.cli("call", "a").stderr
    assert "not a database" in home.cli("log", status=1).stderr
    assert file.read_text() == "not a database " * 100


@pytest.mark.parametrize("dump", sorted((PROJECT / "tests" / "logs").glob("*.sql")), ids=lambda path: path.stem)
def test_a_log_of_each_released_format_opens_whole(home, dump):
    home.state.mkdir()
    with database(home) as db:
        db.executescript(dump.read_text(encoding="utf-8"))
    home.config(log={"keep_days": 36_500})
    home.skill("a")
    home.cli("call", "a")
    old, refused, new = home.cli_json("log")
    assert (old["skill"], old["version"], old["arguments"], old["result"]) == ("echo", "1.2", {"text": "你好"}, "你好")
    assert (refused["error_code"], new["skill"]) == ("invalid_arguments", "a")


def test_the_migrations_build_the_table_that_the_code_uses(home):
    home.skill("a")
    home.cli("call", "a")
    engine = create_engine(f"sqlite:///{home.state / 'calls.sqlite'}")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), calls.metadata) == []
    engine.dispose()


async def test_mending_a_wrong_state_path_saves_the_rows_that_wait(home):
    home.skill("a")
    home.write("a_file", "")
    home.config(state="a_file/state")
    async with home.connect() as session:
        await session.data("a")
        await eventually(lambda: "cannot be written" in home.stderr)
        home.config()
        await session.data("a")
    assert len(home.cli_json("log")) == 2
