"""Offers each SKILL.md as an MCP prompt, which a user can pick from their client's menu."""

import mcp_types as types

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
        if skill is None or not skill.instructions or not principal_of(ctx.request).may_use(skill):
            raise invalid_params(f"There is no prompt {params.name[:100]!r}.")
        arguments = params.arguments or {}
        text = _prompt_text(skill, request=arguments.get("request", ""))
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(description=short_description(skill), messages=[message])


def _prompt_text(skill: Skill, request: str) -> str:
    """The skill's instructions, followed by what the user wants done."""
    assert skill.instructions  # Its SKILL.md.
    paragraphs = [skill.instructions.body or skill.manifest.description]
    if skill.instructions.files and skill.traits.serves_files:
        paragraphs.append(f"To read a file that these instructions name, call the tool {skill.name} with `file`.")
    paragraphs.append(request)
    return "\n\n".join(paragraphs).strip()
