"""A kind of skill that exists only in this file gets all that the built-in kinds get."""

import os
from pathlib import Path

from harness import Session, params
from in_process import connect_in_process
from skillrack.kinds.build import build_skill
from skillrack.kinds.kind import Kind
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.manifest import read_manifest
from skillrack.skills.manifest_file import ManifestFile
from skillrack.workers.result import Result
from workflows import flow


class ReplyKind(Kind):
    """NAME.reply holds a text. The skill answers with it, and puts its argument in the place of WHO."""

    name = "reply"
    file_suffix = ".reply"

    def read(self, candidate):
        path, result = candidate.path, candidate.result
        result.name = Path(path).stem
        result.stamps.take(path)
        manifest = read_manifest(
            {"description": "Sends a fixed reply.", "parameters": params(who="string")}, result.name
        )
        code = Code(path, os.path.dirname(path), entry="", function="", sources={"text": Path(path).read_bytes()})
        return build_skill(self, manifest, ManifestFile(path), code, result, needs_worker=False)

    async def probe(self, skill, catalog, runner):
        if b"WHO" not in skill.code.sources["text"]:
            return Problem(skill.path, 1, "the reply has no WHO.")
        return None

    async def run(self, call):
        return Result(call.skill.code.sources["text"].decode().replace("WHO", call.arguments["who"]))


async def test_a_new_kind_is_listed_validated_composed_found_and_logged(home):
    home.write("skills/polite/hello.reply", "Hello, WHO!")
    home.skill("shout", "def run(text): return text.upper()", parameters=params(text="string"))
    flow(
        home, "both", {"skill": "hello", "with": {"who": "Bo"}}, {"skill": "shout", "with": {"text": "${steps.hello}"}}
    )

    async with connect_in_process(home, extra_kinds=[ReplyKind()]) as (_, client):
        session = Session(client)
        assert await session.names() == ["both", "hello", "shout"]
        assert await session.data("hello", who="Ada") == "Hello, Ada!"
        assert (await session.error("hello", who=[]))["code"] == "invalid_arguments"
        assert await session.data("both") == "HELLO, BO!"
        [found] = (await session.data("find_skills", query="fixed reply", limit=1))["skills"]
        assert (found["name"], found["category"]) == ("hello", "polite")

    statuses = [row["status"] for row in home.cli_json("log") if row["skill"] == "hello"]
    assert sorted(statuses) == ["error", "ok", "ok"]


async def test_a_new_kinds_edit_is_served_only_if_its_probe_passes(home):
    home.write("skills/hello.reply", "Hello, WHO!")
    async with connect_in_process(home, extra_kinds=[ReplyKind()]) as (_, client):
        session = Session(client)
        home.write("skills/hello.reply", "你好，WHO！")
        assert await session.data("hello", who="小林") == "你好，小林！"

        home.write("skills/hello.reply", "Hello!")
        assert await session.data("hello", who="小林") == "你好，小林！"
        assert [problem["reason"] for problem in await session.problems()] == ["the reply has no WHO."]
