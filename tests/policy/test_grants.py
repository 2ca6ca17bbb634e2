"""A skill gets what it asks for and was granted, and no other folder can take that from it."""

import subprocess
import sys

TOKEN = 'dummy/"token"+0123456789'
ASKS = {"secrets": ["TOKEN"]}
LENGTH = "def run(ctx): return len(ctx.secret('TOKEN'))"


def caller(home, name, callee, **manifest):
    """Write a skill that only calls another."""
    home.skill(name, f"def run(ctx): return ctx.call({callee!r})", permissions={"calls": [callee]}, **manifest)


async def test_a_skill_is_denied_until_the_command_in_the_message_is_run(home):
    home.env["TOKEN"] = TOKEN
    home.skill("a", LENGTH, permissions={**ASKS, "network": ["api.example.com:443"], "read": ["${workspace}/in"]})
    async with home.connect() as session:
        assert await session.names() == ["a"]
        error = await session.error("a")
        assert error["code"] == "permission_denied"
        as_typed = f'"{sys.executable}" -m {error["message"].partition("run: ")[2]} --yes'
        subprocess.run(as_typed, shell=True, cwd=home.user, env=home.env, check=True)
        assert await session.data("a") == len(TOKEN)
        home.cli("grant", "a", "--revoke")
        assert (await session.error("a"))["code"] == "permission_denied"

        home.config(grants={"*": {"write": "${workspace}"}, "a": {**ASKS, "network": ["*.example.com:443"]}})
        assert await session.data("a") == len(TOKEN)
        for narrower in (
            {"read": "${workspace}/input"},
            {"network": "*.example.com:80"},
            {"network": "example.com:443"},
        ):
            home.config(grants={"a": {**ASKS, "network": "api.example.com:443", "read": "work", **narrower}})
            assert (await session.error("a"))["code"] == "permission_denied"


async def test_a_secret_is_read_at_each_call_and_goes_nowhere_else(home):
    home.env["OTHER"] = "another-dummy-secret"
    home.config(secrets={"TOKEN": "file:token"}, grants={"*": {"secrets": ["TOKEN", "OTHER"]}})
    home.skill("holder", LENGTH, permissions=ASKS)
    home.skill("not_asking", LENGTH)
    home.skill("via", "def run(ctx): return ctx.call('not_asking')", permissions={**ASKS, "calls": ["not_asking"]})
    snoop = "import os, sys\ndef run(): return 'dummy' in str((os.environ, sys.orig_argv, os.listdir()))"
    home.skill("snoop", snoop, permissions={"secrets": ["TOKEN", "OTHER"]})
    async with home.connect() as session:
        error = await session.error("holder")
        assert (error["code"], "secret set TOKEN" in error["message"]) == ("unavailable", True)
        for value in ("dummy-one", "dummy-two-longer"):
            home.write("token", f"\ufeff{value}\r\n")
            assert await session.data("holder") == len(value)
        assert (await session.error("not_asking"))["code"] == "permission_denied"
        assert (await session.error("via"))["code"] == "permission_denied"
        assert await session.data("snoop") is False


async def test_a_folder_cannot_take_a_grant_by_claiming_a_name(home):
    home.env["TOKEN"] = TOKEN
    real = home.skill("real", LENGTH, name="a", version="2", permissions=ASKS)
    async with home.connect() as session:

        async def outcome(**settings):
            home.config(**settings)
            envelope = await session.call("a")
            return envelope["version"], envelope.get("error", {}).get("code")

        pinned, loose = {"a": {**ASKS, "path": "skills/real"}}, {"a": ASKS}
        assert await outcome(grants=pinned) == await outcome(grants=loose) == ("2", None)
        home.skill("stranger", LENGTH, name="a", version="1", permissions=ASKS)
        assert await outcome(grants=pinned) == await outcome(grants=loose) == ("1", "permission_denied")
        assert "--path" in home.cli("grant", "a", "--yes", status=1).stderr
        rollout = {"a": {"stable": "1", "canary": "2"}}
        assert (
            await outcome(grants=pinned, rollout=rollout) == await outcome(grants=loose, rollout=rollout) == ("1", None)
        )
        home.skill("third", LENGTH, name="a", version="1", permissions=ASKS)
        assert await outcome(grants=pinned, rollout=rollout) == ("1", "permission_denied")
    (home.skills / "third").rename(home.skills / "third.disabled")
    home.write(real / "skill.yaml", "name: a\ndescription: Broken.\ntimeout: soon")
    home.config(grants=loose)
    assert home.cli_json("call", "a", status=1)["error"]["code"] == "permission_denied"


async def test_calls_must_be_listed_and_granted_when_the_callee_holds_a_grant(home):
    home.env["TOKEN"] = TOKEN
    home.config(grants={"holder": ASKS})
    home.skill("holder", LENGTH, permissions=ASKS)
    home.skill("plain")
    home.skill("unlisted", "def run(ctx): return ctx.call('plain')")
    for name, callee in {
        "to_plain": "plain",
        "to_holder": "holder",
        "twice": "to_holder",
        "to_tool": "run_skill",
    }.items():
        caller(home, name, callee)
    async with home.connect() as session:
        assert await session.data("to_plain") == "ok"
        assert (await session.error("unlisted"))["code"] == "permission_denied"
        assert (await session.error("to_tool"))["code"] == "unknown_skill"
        assert "skillrack grant to_holder" in (await session.error("to_holder"))["message"]
        home.cli("grant", "to_holder", "--yes")
        assert await session.data("to_holder") == len(TOKEN)
        assert "skillrack grant twice" in (await session.error("twice"))["message"]


async def test_data_follows_a_moved_skill_and_is_not_taken_by_a_claim(home):
    count = (
        "def run(ctx):\n    with open(ctx.data_dir / 'n', 'a') as file:\n        return file.write('x') and file.tell()"
    )
    first = home.skill("first", count, name="a", version="2")
    async with home.connect() as session:
        assert await session.data("a") == 1
        first.rename(home.skills / "moved")
        assert await session.data("a") == 2
        stranger = home.skill("stranger", count, name="a", version="1")
        assert await session.data("a") == 1
        stranger.rename(f"{stranger}.disabled")
        home.skill("next", count, name="a", version="3")
        home.config(rollout={"a": {"stable": "3"}})
        assert await session.data("a") == 3
