"""Serves SKILL.md skills through MCP's Skills extension, and their files as skill:// resources.

A URI is skill://SLUG/PATH, where the slug is the skill's name in the spelling that the extension allows. Each caller
sees only the skills that they may use. Hosts show these to the model, so those that are hidden from it are left out.
"""

import base64
from typing import NamedTuple
from urllib.parse import unquote
from weakref import WeakKeyDictionary

import anyio.to_thread
import mcp_types as types
from mcp.extensions.skills import types as skills_types
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.server import Skills

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.reloader import Reloader
from skillrack.protocol.auth import principal_of
from skillrack.protocol.messages import Context, invalid_params
from skillrack.protocol.skill_md.files import read_files, skill_uri
from skillrack.protocol.skill_md.listing import short_description, skills_by_slug
from skillrack.skills.skill import Skill


class _CachedEntry(NamedTuple):
    """A skill's entry in `skills/list`, and the slug under which it was made."""

    slug: str
    entry: skills_types.Skill


class SkillsExtension(Skills):
    """The handlers of the extension's requests, and of `resources/list` and `resources/read`.

    The SDK's base class routes the extension's requests to the three methods that `__init__` gives it. The two public
    methods override its own.

    The SDK's `SkillCatalog` holds every file's bytes, and refuses all its skills for a fault in one. So each skill gets
    one of its own, when a request needs it.
    """

    def __init__(self, reloader: Reloader) -> None:
        super().__init__(list_skills=self._list_entries, get_skill=self._get_entry, read_directory=self._list_directory)
        self._reloader = reloader
        self._cached_entries: WeakKeyDictionary[Skill, _CachedEntry] = WeakKeyDictionary()

    async def list_resources(self, ctx: Context) -> list[types.Resource]:
        """List each skill's SKILL.md. Its other files can be read, but are not listed here."""
        catalog = await self._reloader.current()
        resources = []
        for slug, skill in _visible_skills(catalog, ctx).items():
            resource = types.Resource(
                uri=skill_uri(slug), name=slug, description=short_description(skill), mime_type="text/markdown"
            )
            resources.append(resource)
        return resources

    async def read_resource(
        self, ctx: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | None:
        """Read one file of a skill. Return None if there is no such file."""
        uri = params.uri
        skill_files = await self._files_of_skill_at(ctx, uri)
        if skill_files is None or uri not in skill_files.resources:
            return None
        path = unquote(uri.removeprefix("skill://"))
        content = skill_files.files[path]
        mime_type = skill_files.resources[uri].mime_type
        if isinstance(content, str):
            text = types.TextResourceContents(uri=uri, mime_type=mime_type, text=content)
            return types.ReadResourceResult(contents=[text])
        blob = types.BlobResourceContents(uri=uri, mime_type=mime_type, blob=base64.b64encode(content).decode())
        return types.ReadResourceResult(contents=[blob])

    async def _list_entries(
        self, ctx: Context, params: skills_types.ListSkillsRequestParams
    ) -> skills_types.ListSkillsResult:
        catalog = await self._reloader.current()
        entries = []
        for slug, skill in _visible_skills(catalog, ctx).items():
            entries.append(await self._cached_entry(slug, skill, catalog))
        return skills_types.ListSkillsResult(skills=entries)

    async def _cached_entry(self, slug: str, skill: Skill, catalog: Catalog) -> skills_types.Skill:
        """A skill's entry in the list. It is kept, since to make it is to read all the skill's files."""
        cached = self._cached_entries.get(skill)
        if cached is None or cached.slug != slug:
            skill_files = await anyio.to_thread.run_sync(read_files, slug, skill, catalog)
            cached = _CachedEntry(slug, skill_files.skills[skill_uri(slug)])
            self._cached_entries[skill] = cached
        return cached.entry

    async def _get_entry(self, ctx: Context, params: skills_types.GetSkillRequestParams) -> skills_types.GetSkillResult:
        skill_files = await self._files_of_skill_at(ctx, params.uri)
        if skill_files is None or params.uri not in skill_files.skills:
            raise invalid_params(f"There is no skill {params.uri[:200]}.")
        return skills_types.GetSkillResult(skill=skill_files.skills[params.uri])

    async def _list_directory(
        self, ctx: Context, params: skills_types.ReadResourceDirectoryRequestParams
    ) -> skills_types.ReadResourceDirectoryResult:
        skill_files = await self._files_of_skill_at(ctx, params.uri)
        if skill_files is None or params.uri not in skill_files.directories:
            raise invalid_params(f"There is no directory {params.uri[:200]}.")
        return skills_types.ReadResourceDirectoryResult(resources=list(skill_files.directories[params.uri]))

    async def _files_of_skill_at(self, ctx: Context, uri: str) -> SkillCatalog | None:
        """Read the files of the skill that a URI points into. Return None if the caller has no such skill."""
        catalog = await self._reloader.current()
        skills = _visible_skills(catalog, ctx)
        slug = uri.removeprefix("skill://").partition("/")[0]
        if slug not in skills:
            return None
        return await anyio.to_thread.run_sync(read_files, slug, skills[slug], catalog)


def _visible_skills(catalog: Catalog, ctx: Context) -> dict[str, Skill]:
    """By slug, the skills that this caller's model may see."""
    skills = skills_by_slug(catalog, principal_of(ctx.request))
    return {slug: skill for slug, skill in skills.items() if not skill.is_hidden}
