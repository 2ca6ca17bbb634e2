"""SKILL.md skills through the Skills extension (skills/list, skill://) and as prompts."""

import base64
import contextlib
import hashlib
import re
from typing import Any
from urllib.parse import unquote
from weakref import WeakKeyDictionary

import anyio.to_thread
import mcp_types as types
import yaml
from mcp.extensions.skills import types as wire
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.server import Skills
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.catalog.bundled import read_bundled, served_files
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.reloader import Reloader
from skillrack.protocol.auth import principal_of
from skillrack.skills.skill import Skill

Context = ServerRequestContext[Any, Any]

_DESCRIPTION_CHARS = 1024
_REQUEST = types.PromptArgument(name="request", description="What you want done.", required=False)


class Guides(Skills):
    """The SDK's catalog holds all bytes and refuses all for one fault, so each skill gets its own, on demand."""

    def __init__(self, reloader: Reloader) -> None:
        super().__init__(list_skills=self._list, get_skill=self._get, read_directory=self._directory)
        self._reloader = reloader
        self._entries: WeakKeyDictionary[Skill, tuple[str, wire.Skill]] = WeakKeyDictionary()

    async def list_resources(self, ctx: Context) -> list[types.Resource]:
        _, skills = await self._usable(ctx)
        return [
            types.Resource(uri=_uri(slug), name=slug, description=_description(skill), mime_type="text/markdown")
            for slug, skill in skills.items()
        ]

    async def read_resource(
        self, ctx: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | None:
        files = await self._files_of(ctx, params.uri)
        if files is None or params.uri not in files.resources:
            return None
        content, mime_type = (
            files.files[unquote(params.uri.removeprefix("skill://"))],
            files.resources[params.uri].mime_type,
        )
        if isinstance(content, str):
            return types.ReadResourceResult(
                contents=[types.TextResourceContents(uri=params.uri, mime_type=mime_type, text=content)]
            )
        blob = base64.b64encode(content).decode()
        return types.ReadResourceResult(
            contents=[types.BlobResourceContents(uri=params.uri, mime_type=mime_type, blob=blob)]
        )

    async def list_prompts(self, ctx: Context, params: object) -> types.ListPromptsResult:
        _, skills = await self._usable(ctx)
        prompts = [
            types.Prompt(
                name=skill.name, title=skill.manifest.title, description=_description(skill), arguments=[_REQUEST]
            )
            for skill in skills.values()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(self, ctx: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        skill = (await self._reloader.current(params.name)).find(params.name)
        if not (skill and skill.instructions and principal_of(ctx.request).may_use(skill)):
            raise MCPError(code=types.INVALID_PARAMS, message=f"There is no prompt {params.name[:100]!r}.")
        parts = [skill.instructions.body or skill.manifest.description]
        if skill.instructions.files and skill.traits.serves_files:
            parts.append(f"To read a file that these instructions name, call the tool {skill.name} with `file`.")
        text = "\n\n".join([*parts, (params.arguments or {}).get("request", "")]).strip()
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(description=_description(skill), messages=[message])

    async def _list(self, ctx: Context, params: wire.ListSkillsRequestParams) -> wire.ListSkillsResult:
        catalog, skills = await self._usable(ctx)
        for slug, skill in skills.items():
            if skill not in self._entries or self._entries[skill][0] != slug:
                files = await anyio.to_thread.run_sync(_files, slug, skill, catalog)
                self._entries[skill] = slug, files.skills[_uri(slug)]
        return wire.ListSkillsResult(skills=[self._entries[skill][1] for skill in skills.values()])

    async def _get(self, ctx: Context, params: wire.GetSkillRequestParams) -> wire.GetSkillResult:
        files = await self._files_of(ctx, params.uri)
        if files is None or params.uri not in files.skills:
            raise MCPError(code=types.INVALID_PARAMS, message=f"There is no skill {params.uri[:200]}.")
        return wire.GetSkillResult(skill=files.skills[params.uri])

    async def _directory(
        self, ctx: Context, params: wire.ReadResourceDirectoryRequestParams
    ) -> wire.ReadResourceDirectoryResult:
        files = await self._files_of(ctx, params.uri)
        if files is None or params.uri not in files.directories:
            raise MCPError(code=types.INVALID_PARAMS, message=f"There is no directory {params.uri[:200]}.")
        return wire.ReadResourceDirectoryResult(resources=list(files.directories[params.uri]))

    async def _files_of(self, ctx: Context, uri: str) -> SkillCatalog | None:
        catalog, skills = await self._usable(ctx)
        slug = uri.removeprefix("skill://").partition("/")[0]
        return await anyio.to_thread.run_sync(_files, slug, skills[slug], catalog) if slug in skills else None

    async def _usable(self, ctx: Context) -> tuple[Catalog, dict[str, Skill]]:
        """By the names that the extension allows: small letters, digits and single hyphens."""
        catalog, principal, skills = await self._reloader.current(), principal_of(ctx.request), {}
        for skill in (skill for skill in catalog.skills.values() if skill.instructions):
            slug = re.sub("[^a-z0-9]+", "-", skill.name.lower()).strip("-")
            if slug != skill.name and (not slug or slug in catalog.skills or slug in skills):
                slug = f"{slug[:57].rstrip('-') or 'skill'}-{hashlib.sha256(skill.name.encode()).hexdigest()[:6]}"
            skills[slug] = skill
        return catalog, {slug: skill for slug, skill in skills.items() if principal.may_use(skill)}


def _uri(slug: str) -> str:
    return f"skill://{slug}/SKILL.md"


def _description(skill: Skill) -> str:
    return skill.manifest.description[:_DESCRIPTION_CHARS]


def _files(slug: str, skill: Skill, catalog: Catalog) -> SkillCatalog:
    assert skill.instructions
    files: dict[str, str | bytes] = {}
    room = wire.MAX_TOTAL_SIZE - len(skill.instructions.text.encode())
    for name in served_files(skill, catalog)[: wire.MAX_RESOURCES_PER_SKILL - 1]:
        with contextlib.suppress(SkillError):
            if "\\" not in name and len(content := read_bundled(skill, name)) <= room:
                files[f"{slug}/{name}"] = content
                room -= len(content)
    with contextlib.suppress(ValueError, RecursionError):
        # As written, if the specification allows it and its parser reads it as ours did.
        as_written = SkillCatalog({**files, f"{slug}/SKILL.md": skill.instructions.text})
        if as_written.skills[_uri(slug)].description.strip() == skill.manifest.description:
            return as_written
    return SkillCatalog({**files, f"{slug}/SKILL.md": _conforming(slug, skill)})


def _conforming(slug: str, skill: Skill) -> str:
    """Hosts drop a skill, or the whole list, over front matter that bends the specification."""
    assert skill.instructions
    given, front = skill.instructions.front, dict[str, Any](name=slug, description=_description(skill))
    for key in ("license", "allowed-tools", "compatibility"):
        value = " ".join(map(str, given[key])) if isinstance(given.get(key), list) else given.get(key)
        if isinstance(value, str) and value.strip():
            front[key] = value[:500]
    if isinstance(metadata := given.get("metadata"), dict):
        front["metadata"] = {
            key: each if isinstance(each, str) else jsontext.encode(each, max_depth=999)
            for key, each in metadata.items()
        }
    header = yaml.safe_dump(front, allow_unicode=True, sort_keys=False, default_style='"', width=10**9)
    return f"---\n{header}---\n\n{skill.instructions.body}\n"
