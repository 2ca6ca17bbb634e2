"""What each caller has to themselves: a name, a folder, secrets, workers and a rate."""

import asyncio
import json
import os
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

import services
from browsing import dashboard
from guarded_hosts import api, evaluator, trust_the_api
from harness import PID, eventually, needs_sandbox, params, posix_only
from server_skills import fake_server
from servers import web
from skillrack.config.principal_names import file_name_of
from skillrack.config.settings import Settings
from skillrack.config.source import Config, ConfigSource
from skillrack.policy.remote import for_remote
from tokens import signed_in, team, token_of
from workflows import flow

WHO = "def run(ctx): return [ctx.principal, str(ctx.user_dir)]"
SHOW_SECRET = "def run(ctx, text=''): return [ctx.secret('CRM')[::-1], text]"
PERSONAL = {"secrets": {"CRM": "file:secrets/{principal}/crm"}, "grants": {"crm": {"secrets": ["CRM"]}}}


@asynccontextmanager
async def sessions(home, *names):
    async with home.http() as (_, url), AsyncExitStack() as stack:
        yield [await stack.enter_async_context(signed_in(url, token_of(name))) for name in names]


async def test_the_name_and_the_folder_reach_every_kind_of_callee_and_cannot_be_forged(home):
    home.config(auth=team(home, "ada", "Ada"), grants={"script": {"scripts": True}})
    home.skill("who", WHO)
    forge = "import os\ndef run(ctx):\n os.environ['SKILLRACK_PRINCIPAL'] = 'boss'\n return ctx.call('flow')"
    home.skill("outer", forge, permissions={"calls": ["flow"]})
    flow(home, "flow", {"skill": "who"}, durable=True)
    home.write("skills/script/SKILL.md", "---\nname: script\ndescription: Says who.\n---\nRun scripts/who.py.")
    home.write("skills/script/scripts/who.py", "import os; print(os.environ['SKILLRACK_PRINCIPAL'])")
    async with sessions(home, "ada", "Ada") as (ada, other):
        name, folder = await ada.data("who")
        assert (name, await ada.data("outer")) == ("ada", [name, folder])
        other_name, other_folder = await other.data("who")
        assert (other_name, other_folder.lower() == folder.lower()) == ("Ada", False)
        assert (await other.data("script", script="scripts/who.py"))["stdout"].strip() == "Ada"
    assert home.cli_json("call", "who")["data"][0] is None


async def test_each_has_their_own_secret_and_never_anothers(home):
    home.config(auth=team(home, "ada", "bo", "cy"), **PERSONAL)
    home.skill("crm", SHOW_SECRET, permissions={"secrets": ["CRM"]}, parameters=params(text={"default": ""}))
    home.env["CRM"] = "a-shared-value"
    for name in ("ada", "bo", "@local"):
        home.cli("secret", "set", "CRM", "--principal", name, stdin=f"secret-of-{name}")
    assert "nobody" in home.cli("secret", "set", "CRM", "--principal", "../x", stdin="x", status=2).stderr
    async with sessions(home, "ada", "bo", "cy") as (ada, bo, cy):
        assert await bo.data("crm", text="secret-of-ada") == ["secret-of-bo"[::-1], "[redacted]"]
        assert (await ada.data("crm"))[0] == "secret-of-ada"[::-1]
        error = await cy.error("crm")
        assert "skillrack secret set CRM --principal cy" in error["message"]
        assert str(home.path) not in error["message"]
    assert home.cli_json("call", "crm")["data"][0] == "secret-of-@local"[::-1]
    assert "cy" in home.cli("doctor", status=None).stdout


async def test_oauth_subjects_get_their_own_bound_secret_whatever_they_are_called(home):
    needs_sandbox()
    trust_the_api(home)
    key = ec.generate_private_key(ec.SECP256R1())
    issuer, resource = "https://login.example", "https://rack.example/mcp"
    send = "import httpx; httpx.get('{}', headers=auth); result = token[::-1]"
    with web() as provider, api() as site:
        public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
        provider.pages["/keys"] = json.dumps({"keys": [public]}).encode()
        home.config(
            auth={"url": resource, "oauth": {"issuer": issuer, "jwks_url": f"http://{provider.address}/keys"}},
            secrets={"TOKEN": {"source": "file:secrets/{principal}/token", "hosts": [site.address]}},
            grants={"a": evaluator(home, [site.address])},
        )
        for subject in ("ada", "Ada"):
            home.cli("secret", "set", "TOKEN", "--principal", f"oauth:{subject}", stdin=f"the-own-token-of-{subject}")
        answers = []
        async with home.http() as (_, url):
            for subject in ("ada", "Ada", "ADA", "../oauth%3aada", "x/../oauth:ada", "@local"):
                claims = {"iss": issuer, "aud": resource, "sub": subject, "exp": time.time() + 600}
                async with signed_in(url, jwt.encode(claims, key, "ES256")) as session:
                    answers.append(await session.call("a", code=send.format(site.url)))
    assert [each["Authorization"] for each in site.seen] == [
        f"Bearer the-own-token-of-{name}" for name in ("ada", "Ada")
    ]
    assert not any("own-token" in answer["data"][::-1] for answer in answers[:2])
    assert [answer["error"]["code"] for answer in answers[2:]] == ["unavailable"] * 4


async def test_each_has_their_own_mcp_server_and_a_rule_for_it_holds_for_its_tools(home):
    settings = {"auth": team(home, "ada", "bo"), "limits": {"wait": 0}}
    settings["approvals"] = {"fake": {"when": "input.do != 'variable'"}}
    fake_server(home, config=settings, env={"SKILLRACK_PRINCIPAL": "boss"})
    async with sessions(home, "ada", "bo") as callers:
        for name, caller in zip(("ada", "bo"), callers, strict=True):
            asked = {"name": "fake_act", "arguments": {"do": "variable", "value": "SKILLRACK_PRINCIPAL"}}
            assert (await caller.data("run_skill", **asked))["value"] == name
        assert (await caller.call("fake_act", do="exit"))["waiting_for"] == "approval"


def test_no_two_names_share_a_file_and_none_leaves_its_folder():
    names = [
        "ada",
        "Ada",
        "^ada",
        "%41da",
        "../ada",
        "..",
        ".",
        "a/b",
        "a\\b",
        "ada.",
        "ada ",
        "é",
        "e\u0301",
        "\ud800",
    ]
    names += ["x" * 500, "x" * 501, "@local", None]
    files = [file_name_of(name) for name in names]
    assert len({file.casefold() for file in files}) == len(names)
    assert all(len(file) <= 100 and not set(file) & set('./\\:*?"<>| ') for file in files)


async def test_isolated_principals_share_no_worker_and_no_file(home):
    needs_sandbox()
    home.config(auth=team(home, "ada", "bo"), isolate_principals=True)
    code = """
        import os, pathlib, tempfile
        def run(ctx, peek):
            if peek:
                return pathlib.Path(peek).read_text()
            files = [ctx.user_dir / "note", pathlib.Path(tempfile.gettempdir(), "note"), pathlib.Path("note").resolve()]
            found = [file.exists() for file in files]
            for file in files:
                file.write_text("private")
            return os.getpid(), found, [str(file) for file in files]
    """
    home.skill("notes", code, parameters=params(peek={"default": ""}))
    async with sessions(home, "ada", "bo") as (ada, bo):
        pid, _, files = await ada.data("notes")
        other_pid, found, _ = await bo.data("notes")
        assert (pid != other_pid, found) == (True, [False] * 3)
        for file in files:
            assert await ada.data("notes", peek=file) == "private"
            assert (await bo.error("notes", peek=file))["code"] == "permission_denied"


async def test_without_isolation_principals_share_a_worker_and_doctor_says_so(home):
    home.config(auth=team(home, "ada", "bo"))
    home.skill("pid", PID)
    async with sessions(home, "ada", "bo") as (ada, bo):
        assert await ada.data("pid") == await bo.data("pid")
    assert "isolate_principals" in home.cli("doctor", status=None).stdout


async def test_one_callers_flood_leaves_a_worker_for_another(home):
    grants = {"*": {"write": ["${workspace}"]}}
    home.config(auth=team(home, "ada", "bo"), isolate_principals=True, limits={"max_workers": 4}, grants=grants)
    stall = """
        import os, time
        def run(ctx):
            (ctx.workspace / str(os.getpid())).touch()
            while not (ctx.workspace / "go").exists():
                time.sleep(0.05)
    """
    for number in range(6):
        home.skill(f"stall{number}", stall, permissions={"write": ["${workspace}"]}, timeout=120)
    home.skill("quick")
    async with sessions(home, "ada", "bo") as (ada, bo):
        flood = [asyncio.create_task(ada.data(f"stall{number % 6}")) for number in range(24)]
        await eventually(lambda: len(list(home.work.iterdir())) == 3)
        assert await bo.data("quick") == "ok"
        assert not any(task.done() for task in flood)
        (home.work / "go").touch()
        await asyncio.gather(*flood)


@posix_only
async def test_a_principals_rate_counts_top_level_calls_on_all_replicas(home):
    home.skill("inner")
    home.skill("outer", "def run(ctx): return ctx.call('inner')", permissions={"calls": ["inner"]})
    limited = {"rate_limit": "2/hour"}
    with services.redis() as redis:
        home.config(auth=team(home, ada=limited, bo=limited), replicas={"redis": redis.url})
        async with sessions(home, "ada", "bo") as (ada, bo), sessions(home, "ada") as (ada_elsewhere,):
            await ada.data("outer")
            await ada.data("find_skills")
            await ada_elsewhere.data("run_skill", name="outer")
            assert (await ada.error("inner"))["code"] == "rate_limited"
            await bo.data("inner")
    assert len(home.cli_json("log", "--principal", "bo")) == 1
    assert len(home.cli_json("log", "--principal", "@local")) == 0
    assert "ada" in home.cli("stats", "--by-principal").stdout
    with dashboard(home) as (_, _, client):
        assert [call["principal"] for call in client.get("api/calls?principal=bo").json()["calls"]] == ["bo"]
        assert client.get("api/overview?principal=bo").json()["total"]["calls"] == 1


async def test_a_principal_is_told_whom_to_ask_and_sees_no_path_while_the_log_has_both(home):
    home.config(auth=team(home, "ada"), grants={"shell": {"shell": "unconfined"}})
    home.skill("greedy", permissions={"secrets": ["KEY"]})
    home.skill("lost", "def run(ctx): open(ctx.data_dir / 'missing.txt')")
    home.skill("unlisted", "def run(ctx): ctx.secret('KEY')")
    home.skill("syntax", "def run(:")
    home.write("skills/broken/skill.yaml", "description: [")
    flow(home, "flow", {"skill": "lost"}, background=True)
    for name in ("script", "shell"):
        home.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: A script.\n---\nRun scripts/a.py.")
        home.write(f"skills/{name}/scripts/a.py", "import yaml_of_another_name")
    async with sessions(home, "ada") as (ada,):
        names = ("greedy", "lost", "unlisted", "syntax", "broken", "flow")
        errors = [await ada.error("run_skill", name=name) for name in names]
        errors += [await ada.error("script", script="scripts/a.py"), *await ada.problems()]
        results = [await ada.call("script"), await ada.call("shell", script="scripts/a.py")]
    said = json.dumps(errors)
    assert home.path.name not in said and os.path.basename(sys.prefix) not in said
    assert "skillrack grant" not in said + json.dumps(results)
    assert errors[0]["message"].endswith("secrets KEY. Ask this server's operator to grant that.")
    assert "missing.txt" in errors[1]["message"] and "KEY" in errors[2]["message"]
    assert "skillrack grant greedy" in home.cli_json("log", "--skill", "greedy")[0]["error_message"]


@posix_only
@pytest.mark.parametrize(
    ("text", "reworded"),
    [
        ("/srv/My Rack/skills/a/skill.yaml:3: bad", "…/skill.yaml:3: bad"),
        ("No such file: '/etc/app/key.pem'", "No such file: '…/key.pem'"),
        ("in /srv/My Rack.", "in …."),
        (r"Cannot read C:\Users\ada\a.txt, or 'D:\\b\\c.txt'", "Cannot read …/a.txt, or '…/c.txt'"),
        ("Run: skillrack resume 1 --config '/srv/My Rack/x.toml'", "Run: skillrack resume 1"),
        ("GET https://shop.example/tmp/1 and /orders/7 gave 1/2", None),
    ],
)
def test_paths_are_told_from_addresses(text, reworded):
    config = Config(ConfigSource("/srv/My Rack"), "/srv/My Rack/skillrack.toml", Settings())
    assert for_remote(text, config) == (reworded or text)


@pytest.mark.parametrize(("split", "count"), [("principal", 1), ("call", 2)])
async def test_a_team_with_one_token_can_be_split_by_call(home, split, count):
    home.config(auth=team(home, "ada"))
    for version in "12":
        home.skill(f"v{version}", name="tool", version=version)
    home.cli("rollout", "set", "tool", "--stable", "1", "--percent", "10", "--split", split)
    home.cli("rollout", "set", "tool", "--percent", "50")
    async with sessions(home, "ada") as (ada,):
        assert len({(await ada.call("tool"))["version"] for _ in range(40)}) == count


async def test_a_team_with_one_token_can_be_split_by_session(home):
    home.config(auth=team(home, "ada"))
    for version in "12":
        home.skill(f"v{version}", name="tool", version=version)
    home.cli("rollout", "set", "tool", "--stable", "1", "--percent", "50", "--split", "session")
    versions_by_session = []
    async with home.http() as (_, url):
        for _ in range(24):
            async with signed_in(url, token_of("ada"), mode="legacy") as ada:
                versions_by_session.append({(await ada.call("tool"))["version"] for _ in range(3)})
    assert {"1"} in versions_by_session
    assert {"2"} in versions_by_session
    assert {"1", "2"} not in versions_by_session
