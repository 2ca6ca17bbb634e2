"""Skills as MCP tools, and outcomes as MCP results. Plain dicts: the SDK checks them on the way out."""

import base64
from typing import Any
from urllib.parse import quote

from skillrack import jsontext
from skillrack.api.context import Frame
from skillrack.calls.builtin import BUILT_INS, FIND_SKILLS
from skillrack.calls.outcome import Outcome
from skillrack.schema.patterns import is_portable
from skillrack.schema.schema import patterns_of
from skillrack.schema.shape import Node, walk
from skillrack.skills.skill import Skill

Wire = dict[str, Any]

_HINTS = {"read_only": "readOnlyHint", "idempotent": "idempotentHint", "destructive": "destructiveHint"}
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_ERROR = {
    "type": "object",
    "properties": {"code": _TEXT, "message": _TEXT, "fields": _TEXTS, "chain": _TEXTS},
    "required": ["code", "message"],
}


FIXED_TOOLS: list[Wire] = [
    {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.json}
    | ({"annotations": {"readOnlyHint": True}} if tool is FIND_SKILLS else {})
    for tool in BUILT_INS.values()
]


def tool_of(skill: Skill) -> Wire:
    manifest = skill.manifest
    tool: Wire = {
        "name": skill.name,
        "description": manifest.published_description,
        "inputSchema": skill.parameters.json,
    }
    if manifest.title:
        tool["title"] = manifest.title
    if hints := {_HINTS[tag]: True for tag in manifest.tags if tag in _HINTS}:
        tool["annotations"] = hints
    if skill.returns:
        data = skill.returns.json if all(_clients_agree(node) for _, node in walk(skill.returns.json)) else {}
        members = {"status": {**_TEXT, "enum": ["ok", "error"]}, "skill": _TEXT, "version": _TEXT}
        tool["outputSchema"] = {
            "type": "object",
            "properties": {**members, "data": data, "error": _ERROR},
            "required": list(members),
        }
    return tool


def _clients_agree(node: Node) -> bool:
    """Clients compile an output schema, some as draft 7, and one that fails costs them the whole list.

    What they could trip on is enforced here all the same, and only left unpublished.
    """
    return (
        all(map(is_portable, patterns_of(node)))
        and not node.keys() & {"id", "nullable", "discriminator", "$async", "minContains"}
        and not ("prefixItems" in node and node.get("items"))
        and node.get("enum") != []
    )


def result(outcome: Outcome) -> Wire:
    if outcome.parts is not None:
        content = [{"type": "text", "text": outcome.header}, *(_block(outcome, part) for part in outcome.parts)]
        return {"content": content, "isError": False, "resultType": "complete"}
    return {
        "content": [{"type": "text", "text": outcome.text()}],
        "structuredContent": outcome.envelope(),
        "isError": outcome.error is not None,
        "resultType": "complete",
    }


def _block(outcome: Outcome, part: Frame) -> Wire:
    kind, data = part["kind"], part["data"]
    if kind == "data":
        return {"type": "text", "text": data if isinstance(data, str) else jsontext.encode(data)}
    if kind != "file":
        return {"type": kind, "data": data, "mimeType": part["mime_type"]}
    resource = {
        "uri": f"skillrack://results/{outcome.skill}/{quote(part['name'], safe='')}",
        "mimeType": part["mime_type"],
    }
    if part["mime_type"].startswith("text/") or part["mime_type"] == "application/json":
        try:  # A model can read text, and nothing in a blob.
            return {"type": "resource", "resource": {**resource, "text": base64.b64decode(data).decode()}}
        except UnicodeDecodeError:
            pass
    return {"type": "resource", "resource": {**resource, "blob": data}}
