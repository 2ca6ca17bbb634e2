"""A worker ends, with no call needed, when something that it was given is taken away."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from harness import eventually, is_gone, needs_sandbox, params

KEEPER = """
    import os, threading, time
    def run(wait, ctx):
        threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
        print("ran", flush=True)
        ctx.progress(0)
        while wait and not (ctx.workspace / "go").exists():
            time.sleep(0.02)
        return os.getpid()
"""
ASKS = {"secrets": ["TOKEN"], "read": ["${workspace}"], "network": ["localhost:1"]}
SECRETS = {"TOKEN": "file:token"}


def keeper(home, folder="a", **manifest):
    home.write("token", "the-first-value-of-it")
    manifest = {"permissions": ASKS, "timeout": 120, **manifest}
    return home.skill(folder, KEEPER, parameters=params(wait="boolean"), **manifest)


def without(kind):
    return {key: items for key, items in ASKS.items() if key != kind}


@asynccontextmanager
async def queued_call(home):
    """Gives a call that has the only worker, and the error to come of a call to "a" that waits behind it."""
    home.config(limits={"max_workers": 1}, secrets=SECRETS, grants={"a": ASKS})
    keeper(home)
    keeper(home, "holder", permissions={})
    async with home.connect() as session:
        holder = await session.begin("holder", wait=True)
        queued = asyncio.create_task(session.error("a", wait=False))
        await session.names()
        yield holder, queued


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_an_idle_worker_ends_with_any_part_of_its_grant(home, sandbox):
    keeper(home)
    async with home.connect() as session:
        for kind in ASKS:
            home.config(sandbox=sandbox, secrets=SECRETS, grants={"a": ASKS})
            pid = await session.data("a", wait=False)
            home.config(sandbox=sandbox, secrets=SECRETS, grants={"a": without(kind)})
            await eventually(lambda pid=pid: is_gone(pid))


@pytest.mark.parametrize(
    "lost", ["secrets TOKEN", "the secret TOKEN", "the source of TOKEN", "without the full sandbox"]
)
async def test_a_call_in_flight_does_not_keep_its_worker_alive(home, lost):
    if "sandbox" in lost:
        needs_sandbox()
    settings = {"sandbox": "off", "secrets": SECRETS, "grants": {"a": ASKS}}
    home.config(**settings)
    keeper(home)
    async with home.connect() as session:
        pid = await session.data("a", wait=False)
        call = await session.begin("a", wait=True)
        if lost == "the secret TOKEN":
            (home.path / "token").unlink()
        else:
            changes = {
                "secrets TOKEN": {"grants": {"a": without("secrets")}},
                "the source of TOKEN": {"secrets": {}},
                "without the full sandbox": {"sandbox": "auto"},
            }
            home.config(**settings | changes[lost])
        error = (await call)["error"]
        assert error["code"] == "permission_denied"
        assert lost in error["message"]
        assert "may have had its effect" in error["message"]
        await eventually(lambda: is_gone(pid))


async def test_a_queued_call_does_not_start_with_a_grant_that_was_revoked_meanwhile(home):
    async with queued_call(home) as (holder, queued):
        home.config(limits={"max_workers": 1}, secrets=SECRETS, grants={"a": without("secrets")})
        assert (await queued)["code"] == "permission_denied"
        (home.work / "go").touch()
        assert (await holder)["status"] == "ok"
    assert "[a] ran" not in home.stderr


async def test_a_new_value_ends_the_worker_that_had_the_old_one_after_its_calls(home):
    home.config(secrets=SECRETS, grants={"a": ASKS})
    keeper(home)
    async with home.connect() as session:
        first = await session.data("a", wait=False)
        home.write("token", "the-second-value-of-it")
        await eventually(lambda: is_gone(first))

        call = await session.begin("a", wait=True)
        home.write("token", "the-third-value-of-it")
        newest = await session.data("a", wait=False)
        (home.work / "go").touch()
        assert (await call)["data"] != newest


async def test_a_promotion_and_an_unrelated_grant_cut_off_no_call(home):
    old = keeper(home, "old", name="a", version="1")
    new = keeper(home, "new", name="a", version="2")
    home.config(secrets=SECRETS, grants={"a": {"path": str(old), **ASKS}, "b": ASKS})
    keeper(home, "b")
    async with home.connect() as session:
        promoted_away = await session.begin("a", wait=True)
        revoked = await session.begin("b", wait=True)
        home.config(secrets=SECRETS, grants={"a": {"path": str(new), **ASKS}}, rollout={"a": {"stable": "2"}})
        assert (await revoked)["status"] == "error"  # By now, the other would have been cut off too.
        (home.work / "go").touch()
        assert (await promoted_away)["status"] == "ok"


async def test_a_running_script_ends_with_the_grant_of_scripts(home):
    home.write("skills/a/SKILL.md", "Instructions.")
    home.write("skills/a/wait.py", "import time\nopen('began', 'w').close()\ntime.sleep(999)")
    home.config(grants={"a": {"scripts": True}})
    async with home.connect() as session:
        call = asyncio.create_task(session.error("a", script="wait.py"))
        await eventually(lambda: list(home.state.glob("data/a/runs/*/began")))
        home.config()
        assert "taken from it: scripts" in (await call)["message"]


async def test_a_queued_call_does_not_take_a_deleted_secret_to_a_new_worker(home):
    async with queued_call(home) as (holder, queued):
        await asyncio.sleep(0.5)
        (home.path / "token").unlink()
        assert "taken from it: the secret TOKEN" in (await queued)["message"]
        holder.cancel()


async def test_moving_or_copying_a_granted_folder_cuts_off_no_call(home):
    home.config(secrets=SECRETS, grants={"a": ASKS, "b": ASKS, "witness": ASKS})
    folders = {name: keeper(home, name, name=name) for name in ("a", "b", "witness")}
    async with home.connect() as session:
        moved, copied, witness = [await session.begin(name, wait=True) for name in folders]
        folders["a"].rename(home.skills / "moved")
        keeper(home, "copy", name="b")
        home.config(secrets=SECRETS, grants={"a": ASKS, "b": ASKS})
        assert (await witness)["status"] == "error"  # By now, the others would have been cut off too.
        (home.work / "go").touch()
        assert [(await call)["status"] for call in (moved, copied)] == ["ok", "ok"]
