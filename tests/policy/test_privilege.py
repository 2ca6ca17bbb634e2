import asyncio
import base64
import subprocess
import sys

from harness import eventually, is_gone, params

TOKEN = 'dummy/"token"+0123456789'
ASKS = {"secrets": ["TOKEN"]}
LENGTH = "def run(ctx): return len(ctx.secret('TOKEN'))"


def caller(home, name, callee, **manifest):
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


async def test_a_secret_is_redacted_from_everything_that_leaves_the_skill(home):
    code = """
        import base64, json, urllib.parse
        from skillrack import File, SkillError
        def run(how, ctx):
            token = ctx.secret("TOKEN")
            print("printed", token)
            ctx.log.warning("logged %r", token)
            ctx.progress(1, 2, token)
            if how == "raise": raise ValueError(token)
            if how == "refuse": raise SkillError("x" * 7990 + token, fields=[token])
            if how == "file": return File(token.encode(), name=token)
            if how == "pass on": return ctx.call("reverse", {"text": token})
            basic = base64.b64encode(f"user:{token}".encode()).decode()
            return {token: [token, json.dumps(token), urllib.parse.quote(token), basic]}
    """
    home.env["TOKEN"] = TOKEN
    home.config(grants={"leak": ASKS})
    home.skill("leak", code, parameters=params(how="string"), permissions={**ASKS, "calls": ["reverse"]})
    home.skill("reverse", "def run(text): return text[::-1]", parameters=params(text="string"))
    seen = []

    async def on_progress(*report):
        seen.append(report)

    async with home.connect() as session:
        data = await session.data("leak", how="return")
        assert data == {"[redacted]": ["[redacted]", '"[redacted]"', "[redacted]", data["[redacted]"][3]]}
        assert "[redacted]" in data["[redacted]"][3]
        assert await session.data("leak", how="pass on") == "[redacted]"[::-1]
        for how in ("raise", "refuse", "file", TOKEN):
            seen.append(await session.client.call_tool("leak", {"how": how}, progress_callback=on_progress))
    stored = b"".join(file.read_bytes() for file in home.state.rglob("*") if file.is_file()).decode("latin-1")
    assert "printed [redacted]" in home.stderr
    for text in (str(seen), home.stderr, stored):
        assert "redacted" in text
        assert "dummy" not in text
        assert base64.b64encode(TOKEN.encode()).decode() not in text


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


async def test_read_only_and_data_domain_hold_all_the_way_down(home):
    home.skill("writes")
    home.skill("reads", tags=["Read-Only"])
    home.skill("hr", tags=["data_domain:hr"])
    home.skill("both", tags=["data_domain:hr", "data_domain:Shop"])
    caller(home, "untagged", "hr")
    cases = {
        ("read_only", "reads"): None,
        ("read_only", "writes"): "permission_denied",
        ("data_domain:shop", "writes"): None,
        ("data_domain:shop", "both"): None,
        ("data_domain:shop", "hr"): "permission_denied",
        ("data_domain:shop", "untagged"): "permission_denied",
    }
    for number, (tag, callee) in enumerate(cases):
        caller(home, f"top{number}", callee, tags=[tag])
    async with home.connect() as session:
        codes = [(await session.call(f"top{number}")).get("error", {}).get("code") for number in range(len(cases))]
    assert codes == list(cases.values())


async def test_loops_depth_and_budget_are_refused_with_one_worker_allowed(home):
    home.config(limits={"max_workers": 1, "max_depth": 4, "max_calls": 5})
    caller(home, "a", "b")
    caller(home, "b", "a")
    for level in range(4):
        caller(home, f"d{level}", f"d{level + 1}")
    home.skill("d4")
    fan = """
        import asyncio
        async def run(n, ctx):
            return await asyncio.gather(*(ctx.acall("d4") for _ in range(n)))
    """
    home.skill("fan", fan, parameters=params(n="integer"), permissions={"calls": ["d4"]})
    catch = """
        from skillrack import SkillError
        def run(ctx):
            try: ctx.call("a")
            except SkillError as error: return [error.code, error.chain]
    """
    home.skill("catch", catch, permissions={"calls": ["a"]})
    async with home.connect() as session:
        a, b = await asyncio.gather(session.error("a"), session.error("b"))
        assert (a["code"], a["chain"], b["chain"]) == ("call_loop", ["a", "b", "a"], ["b", "a", "b"])
        assert await session.data("catch") == ["call_loop", ["catch", "a", "b", "a"]]
        assert await asyncio.gather(*(session.data(f"d{1 + n % 4}") for n in range(12))) == ["ok"] * 12
        assert (await session.error("d0"))["code"] == "depth_exceeded"
        assert (await session.error("fan", n=6))["code"] == "budget_exceeded"
        assert await session.data("fan", n=5) == ["ok"] * 5


async def test_a_callee_inherits_the_deadline_and_cancellation(home):
    home.skill("slow", "import os, time\ndef run():\n    print('pid', os.getpid())\n    time.sleep(600)", timeout=600)
    caller(home, "hurried", "slow", timeout=3)
    caller(home, "patient", "slow", timeout=600)

    def pids():
        return [int(line.split()[-1]) for line in home.stderr.splitlines() if line.startswith("[slow] pid")]

    async with home.connect() as session:
        assert (await session.error("hurried"))["code"] == "timeout"
        call = asyncio.create_task(session.call("patient"))
        await eventually(lambda: len(pids()) == 2)
        call.cancel()
        await eventually(lambda: all(map(is_gone, pids())))
    outcomes = [(record["skill"], record["error_code"] or record["status"]) for record in home.cli_json("log")]
    assert outcomes == [("hurried", "timeout"), ("slow", "timeout"), ("patient", "cancelled"), ("slow", "cancelled")]


async def test_a_rate_limit_counts_every_route_and_outlasts_an_edit(home):
    home.skill("a", rate_limit="3/hour")
    caller(home, "via", "a")
    async with home.connect() as session:
        assert (await session.error("a", unknown=1))["code"] == "invalid_arguments"
        assert [await session.data("a"), await session.data("via"), await session.data("run_skill", name="a")] == [
            "ok"
        ] * 3
        home.skill("a", rate_limit="3 per hour", description="Edited.")
        assert [(await session.error(name))["code"] for name in ("a", "via")] == ["rate_limited"] * 2


async def test_any_encoders_spelling_is_redacted_and_a_common_word_only_in_its_holder(home):
    home.env |= {"TOKEN": "dummy/key+0123 界&more", "WORD": "postgres"}
    asks = {"secrets": ["TOKEN", "WORD"]}
    home.config(grants={"holder": asks})
    home.skill("holder", "def run(text): return text", parameters=params(text="string"), permissions=asks)
    home.skill("other", "def run(): return 'postgres'", returns={"enum": ["postgres"]})
    spellings = [r"dummy\/key\u002B0123 \u754C\u0026more", "dummy%2fkey+0123+%e7%95%8c%26more", "postgres"]
    async with home.connect() as session:
        for text in (*spellings, "dummy&#x2F;key+0123 界&amp;more"):
            assert await session.data("holder", text=f"<{text}>") == "<[redacted]>"
        assert await session.data("other") == "postgres"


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
