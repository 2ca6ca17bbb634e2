"""Describes skills as MCP tools. The definitions are plain dicts, which the SDK checks on the way out."""

from skillrack.calls.builtin import CANCEL_CALL, FIND_SKILLS, GET_RESULT, RUN_READ_ONLY, RUN_SKILL, BuiltIn
from skillrack.catalog.catalog import Catalog
from skillrack.protocol.messages import JsonObject
from skillrack.schema.patterns import is_portable
from skillrack.schema.schema import patterns_of
from skillrack.schema.shape import Node, walk
from skillrack.skills.skill import Skill

_HINTS_BY_TAG = {"read_only": "readOnlyHint", "idempotent": "idempotentHint", "destructive": "destructiveHint"}
# Clients' validators refuse these keywords, or read them differently. A `$ref` would point into the schema around it.
_UNPORTABLE_KEYWORDS = {"$ref", "id", "nullable", "discriminator", "$async", "minContains"}

_STRING = {"type": "string"}
_STRINGS = {"type": "array", "items": _STRING}
_ERROR_SCHEMA = {
    "type": "object",
    "properties": {"code": _STRING, "message": _STRING, "fields": _STRINGS, "chain": _STRINGS},
    "required": ["code", "message"],
}


def _built_in_definition(built_in: BuiltIn) -> JsonObject:
    tool: JsonObject = {
        "name": built_in.name,
        "description": built_in.description,
        "inputSchema": built_in.parameters.json,
    }
    if built_in not in (RUN_SKILL, CANCEL_CALL):
        tool["annotations"] = {"readOnlyHint": True}
    return tool


BUILT_IN_TOOLS = [_built_in_definition(FIND_SKILLS), _built_in_definition(RUN_SKILL)]
"""The tools that are always listed, whichever skills are."""
RUN_READ_ONLY_TOOL = _built_in_definition(RUN_READ_ONLY)


def built_in_tools(catalog: Catalog) -> list[JsonObject]:
    """Those that are always listed, and those that some skill or setting can need. A user's skill keeps its name."""
    needed = []
    if catalog.has_background or catalog.config.settings.limits.inline_result:
        needed.append(GET_RESULT)
    if catalog.has_background:
        needed.append(CANCEL_CALL)
    return BUILT_IN_TOOLS + [_built_in_definition(tool) for tool in needed if tool.name not in catalog.skills]


def tool_definition(skill: Skill, catalog: Catalog) -> JsonObject:
    """A skill's entry in `tools/list`."""
    manifest = skill.manifest
    tool: JsonObject = {
        "name": skill.name,
        "description": manifest.published_description,
        "inputSchema": skill.parameters.json,
    }
    if manifest.title:
        tool["title"] = manifest.title
    hints = {_HINTS_BY_TAG[tag]: True for tag in manifest.tags if tag in _HINTS_BY_TAG}
    if hints:
        tool["annotations"] = hints
    if skill.returns:
        tool["outputSchema"] = _output_schema(skill.returns.json, _statuses(skill, catalog))
    return tool


def _statuses(skill: Skill, catalog: Catalog) -> list[str]:
    """The statuses that a call to a skill can answer."""
    statuses = ["ok", "error"]
    if any(catalog.may_outlast(version) for version in catalog.versions(skill.name)):
        statuses.append("running")
    if catalog.config.settings.limits.inline_result:
        statuses.append("partial")
    return statuses


def _output_schema(returns: Node, statuses: list[str]) -> JsonObject:
    """The schema of a result's structured content, with the skill's `returns` schema as its `data`.

    Clients compile an output schema, some as draft 7, and one that fails costs them the whole list. So a `returns`
    that they could trip on is left unpublished. The server enforces it all the same.
    """
    is_publishable = all(_is_portable_node(node) for _, node in walk(returns))
    return {
        "type": "object",
        "properties": {
            "status": {"type": "string", "enum": statuses},
            "skill": _STRING,
            "version": _STRING,
            "data": returns if is_publishable else {},
            "error": _ERROR_SCHEMA,
        },
        "required": ["status", "skill", "version"],
    }


def _is_portable_node(node: Node) -> bool:
    """Whether every client reads this part of a schema as we do, leaving aside the schemas inside it."""
    for pattern in patterns_of(node):
        if not is_portable(pattern):
            return False
    if node.keys() & _UNPORTABLE_KEYWORDS:
        return False
    if "prefixItems" in node and node.get("items"):  # Draft 7 would apply `items` to the prefix too.
        return False
    return node.get("enum") != []
