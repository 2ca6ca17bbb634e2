"""The official conformance suite and the Inspector, against a real server on the skills in conformance/."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from contextlib import asynccontextmanager

import anyio
import pytest
import yaml
from mcp import Client
from mcp_types import ElicitResult

from asking import Person
from harness import PROJECT, Session, needs

FOLDER = PROJECT / "tests" / "conformance"
PACKAGES = FOLDER / "node_modules"
OLDEST_NODE = (22, 19)


@pytest.fixture
def rack(home):
    shutil.copytree(FOLDER / "skills", home.skills, dirs_exist_ok=True)
    home.config(limits={"wait": 0})  # The suite wants a task even for a call that takes no time.
    return home


def recent_node():
    """The first that is new enough, though an older one may come before it."""
    for program in filter(None, (shutil.which("node", path=folder) for folder in os.get_exec_path())):
        version = subprocess.check_output([program, "--version"], text=True)
        if tuple(map(int, re.findall(r"\d+", version))) >= OLDEST_NODE:
            return program
    return None


@pytest.fixture
def node(home):
    """Runs one of the installed commands."""
    program = recent_node()
    needs(program, "Node 22.19 or later on PATH")
    needs(PACKAGES.is_dir(), "npm install --prefix tests/conformance")

    async def run(command, *arguments):
        line = [program, PACKAGES / ".bin" / command, *arguments]
        done = await anyio.run_process(line, cwd=home.path, env=home.env, check=False)
        print(done.stderr.decode())
        return done

    return run


@asynccontextmanager
async def serving(home):
    async with home.http() as (_, url):
        # The suite gives these as little as half a second, which is no time to start a worker on a busy machine.
        async with Client(url) as client:
            for name in ("test_logging_tool", "test_trigger_tool_change", "test_trigger_prompt_change"):
                await Session(client).data(name)
        operator = asyncio.create_task(add_requested_skills(home))
        try:
            yield url
        finally:
            operator.cancel()


async def add_requested_skills(home):
    """The suite calls a tool to have a list change. No skill may add a skill, so this does it for those two."""
    while True:
        for request in home.state.glob("data/test_trigger_tool_change/*"):
            home.skill(f"tool-{request.name}")
            request.unlink()
        for request in home.state.glob("data/test_trigger_prompt_change/*"):
            home.write(f"skills/prompt-{request.name}/SKILL.md", "---\ndescription: A new prompt.\n---\nGreet.")
            request.unlink()
        await anyio.sleep(0.02)


def results(folder):
    """The checks of each scenario that gave a verdict."""
    found = {}
    for file in folder.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", file.parent.name)[1]
        if checks := [check for check in json.loads(file.read_bytes()) if check["status"] != "INFO"]:
            found[scenario] = checks
    return found


def shortfalls(found):
    """A warning or a skip counts too, or a feature could vanish unnoticed."""
    return {
        f"{scenario}:{check['id']}": check.get("errorMessage") or check["description"]
        for scenario, checks in found.items()
        for check in checks
        if check["status"] != "SUCCESS"
    }


def scenarios(version):
    file = PACKAGES / "@modelcontextprotocol" / "conformance" / "requirements" / f"{version}.yaml"
    listed = yaml.safe_load(file.read_bytes())
    return {*listed["server"], *(each["scenario"] for each in listed["not_scored"] if each["leg"] == "server")}


def expected_failures(version):
    files = [FOLDER / "expected-failures" / f"{name}.yaml" for name in ("both", version)]
    groups = [group for file in files for group in yaml.safe_load(file.read_bytes())]
    assert all(group["reason"] for group in groups)
    return {check for group in groups for check in group["checks"]}


@pytest.mark.parametrize("version", ["2025-11-25", "2026-07-28"])
async def test_the_suite_fails_just_the_expected_checks(rack, node, version):
    async with serving(rack) as url:
        # Its exit code passes over the scenarios that it does not score, so the verdict comes from its reports.
        await node("conformance", "server", "--url", url, "--requirements", version, "--output-dir", "reports")
    found = results(rack.path / "reports")
    assert found.keys() == scenarios(version)
    failed, expected = shortfalls(found), expected_failures(version)
    unexpected = {check: why for check, why in failed.items() if check not in expected}
    stale = expected - failed.keys()
    assert not (unexpected or stale), f"Unexpected: {unexpected}\nStale: {stale}"


async def test_the_skills_scenarios_pass(rack, node):
    names = {f"sep-2640-skills-{part}" for part in ("directory", "enumeration", "manifest")}
    async with rack.http() as (_, url):
        for name in names:
            await node("conformance", "server", "--url", url, "--scenario", name, "--output-dir", "reports")
    found = results(rack.path / "reports")
    assert found.keys() == names
    assert shortfalls(found) == {}


async def test_the_inspector_calls_a_skill(rack, node):
    call = ["--method", "tools/call", "--tool-name", "greet", "--tool-arg", "name=Ada"]
    async with rack.http() as (_, url):
        done = await node("mcp-inspector", "--cli", url, "--transport", "http", *call)
    assert done.returncode == 0
    assert json.loads(done.stdout) == {
        "content": [{"type": "text", "text": "[skill:greet@0.0.0]\nHello, Ada!"}],
        "structuredContent": {"status": "ok", "skill": "greet", "version": "0.0.0", "data": "Hello, Ada!"},
        "isError": False,
    }


@pytest.mark.parametrize("replica", ["same", "other"])
async def test_a_missing_answer_is_asked_for_again_and_extra_ones_are_ignored(rack, replica):
    """The suite tries both only without request state, and under a key of its own choosing."""
    rack.env["KEY"] = "dummy-key-" * 4
    rack.config(replicas={"keys": "env:KEY"})
    ada = ElicitResult(action="accept", content={"name": "Ada"})

    async def send(session, **resumed):
        return await session.client.session.call_tool("greet", {}, allow_input_required=True, **resumed)

    async with rack.connect(elicitation_callback=Person()) as one, rack.connect(elicitation_callback=Person()) as two:
        then = one if replica == "same" else two
        asked = await send(one)
        again = await send(then, request_state=asked.request_state, input_responses={"other": ada})
        assert again.input_requests == asked.input_requests
        done = await send(then, request_state=again.request_state, input_responses={"question": ada, "other": ada})
        assert done.structured_content["data"] == "Hello, Ada!"
