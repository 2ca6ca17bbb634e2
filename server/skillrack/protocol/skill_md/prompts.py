"""Offers each SKILL.md as an MCP prompt, which a user can pick from their client's menu."""

import mcp_types as types

from skillrack import jsontext
from skillrack.catalog.reloader import Reloader
from skillrack.protocol.auth import principal_of
from skillrack.protocol.messages import Context, invalid_params
from skillrack.protocol.skill_md.listing import short_description, skills_by_slug
from skillrack.skills.skill import Skill

_REQUEST_ARGUMENT = types.PromptArgument(name="request", description="What you want done.", required=False)


class Prompts:
    """The handlers of `prompts/list` and `prompts/get`."""

    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader

    async def list_prompts(self, ctx: Context, params: object) -> types.ListPromptsResult:
        catalog = await self._reloader.current()
        prompts = []
        for skill in skills_by_slug(catalog, principal_of(ctx.request)).values():
            if not _has_prompt(skill):
                continue
            prompt = types.Prompt(
                name=skill.name,
                title=skill.manifest.title,
                description=short_description(skill),
                arguments=[_REQUEST_ARGUMENT],
            )
            prompts.append(prompt)
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(self, ctx: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        catalog = await self._reloader.current(params.name)
        skill = catalog.find(params.name)
        if skill is None or not _has_prompt(skill) or not principal_of(ctx.request).may_use(skill):
            raise invalid_params(f"There is no prompt {params.name[:100]!r}.")
        arguments = params.arguments or {}
        text = _prompt_text(skill, request=arguments.get("request", ""))
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(description=short_description(skill), messages=[message])


def _has_prompt(skill: Skill) -> bool:
    return skill.instructions is not None and not skill.instructions.is_hidden_from_user


def _prompt_text(skill: Skill, request: str) -> str:
    """The skill's instructions, followed by what the user wants done."""
    assert skill.instructions  # Its SKILL.md.
    paragraphs = [skill.instructions.body or skill.manifest.description]
    if skill.is_hidden and (skill.instructions.files or skill.needs_worker):
        paragraphs.append(_how_to_call_hidden(skill))
    elif skill.instructions.files and skill.traits.serves_files:
        paragraphs.append(f"To read a file that these instructions name, call the tool {skill.name} with `file`.")
    paragraphs.append(request)
    return "\n\n".join(paragraphs).strip()


def _how_to_call_hidden(skill: Skill) -> str:
    """Tell the model how to reach the files and code of a skill that it cannot otherwise see."""
    return (
        f'To use this skill\'s files and code, call run_skill with the name "{skill.prompt_name}". '
        f"Its parameters are: {jsontext.encode(skill.parameters.json, max_depth=999)}"
    )
