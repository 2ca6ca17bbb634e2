"""SKILL.md skills that only the user may start, or only the model."""

import re

import pytest
from mcp import MCPError

from agent_skills import guide
from catalogs import load
from harness import eventually


def deploy(home, line="disable-model-invocation: true"):
    text = f"---\nname: deploy\ndescription: Deploy the shop to production.\n{line}\n---\nFollow steps.md.\n"
    guide(home, "ops/deploy", text, {"steps.md": "Push it."})


@pytest.mark.parametrize("mode", ["all", "tiered"])
async def test_a_hidden_skill_is_neither_listed_nor_found_nor_called_by_the_model(home, mode):
    deploy(home)
    home.skill("other")
    home.config(catalog=mode, tiered={"pinned": ["deploy", "other"]})
    async with home.connect() as session:
        assert "deploy" not in str(await session.tools())
        assert "deploy" not in str(await session.client.list_resources())
        for arguments in ({}, {"query": "deploy the shop to production"}, {"query": "deploy"}):
            assert "ops" not in str(await session.data("find_skills", **arguments))
        with pytest.raises(MCPError, match="no skill"):
            await session.call("deploy")
        assert "Only the user" in (await session.error("run_skill", name="deploy"))["message"]
        assert "deploy" not in (await session.error("run_skill", name="deplo"))["message"]

        deploy(home, "disable-model-invocation: false")

        async def is_listed():
            return "deploy" in await session.names()

        await eventually(is_listed)


async def test_its_prompt_steps_handlers_and_the_command_line_still_reach_it(home):
    deploy(home)
    home.skill(
        "caller", "def run(ctx): return ctx.call('deploy', {'file': 'steps.md'})", permissions={"calls": ["deploy"]}
    )
    home.write("skills/flow/skill.yaml", "description: x\nsteps: [{id: a, skill: deploy, with: {file: steps.md}}]")
    async with home.connect() as session:
        assert "Push it." in str(await session.data("caller"))
        assert "Push it." in str(await session.data("flow"))
        assert [prompt.name for prompt in (await session.client.list_prompts()).prompts] == ["deploy"]
        text = (await session.client.get_prompt("deploy")).messages[0].content.text
        assert text.startswith("Follow steps.md.")
        name = re.search('run_skill with the name "(.+?)"', text)[1]
        assert "Push it." in str(await session.data("run_skill", name=name, arguments={"file": "steps.md"}))
        assert (await session.error("run_skill", name="deploy.0123456789ab"))["code"] == "unknown_skill"
    assert "Follow steps.md." in home.cli("call", "deploy").stdout


@pytest.mark.parametrize(
    ("line", "is_hidden"),
    [
        ("Disable-Model-Invocation: True", True),
        ('disable_model_invocation: "true"', True),
        ("disable-model-invocation: yes # Only by hand.", True),
        ("disable-model-invocation：true", True),
        ("disable-model-invocation:true", True),
        ("disable-model-invocation: no", False),
        ("disable-model-invocation: null", False),
    ],
)
def test_the_flag_is_read_as_people_type_it(home, line, is_hidden):
    deploy(home, line)
    catalog = load(home)
    assert catalog.skills["deploy"].is_hidden is is_hidden
    assert catalog.warnings == []


async def test_a_skill_that_the_user_cannot_invoke_has_no_prompt(home):
    deploy(home, "user-invocable: false")
    async with home.connect() as session:
        assert await session.names() == ["deploy"]
        assert (await session.client.list_prompts()).prompts == []
        with pytest.raises(MCPError, match="no prompt"):
            await session.client.get_prompt("deploy")
