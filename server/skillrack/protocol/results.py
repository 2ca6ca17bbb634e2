"""Turns a call's outcome into an MCP tool result. That is a plain dict, which the SDK checks on the way out."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from skillrack import jsontext
from skillrack.calls.outcome import Outcome
from skillrack.protocol.messages import JsonObject


def tool_result(outcome: Outcome) -> JsonObject:
    """The result of `tools/call`.

    Data and errors go both as text and as structured content, since some clients read only one of the two.
    A result with media has one block of content for each of its parts. A notice is a last block of its own.
    """
    result: JsonObject = {"isError": outcome.error is not None, "resultType": "complete"}
    content: list[JsonObject] = []
    if outcome.parts is None:
        content.append({"type": "text", "text": outcome.text()})
        result["structuredContent"] = outcome.envelope()
    else:
        content.append({"type": "text", "text": outcome.header})  # It names the skill and version.
        for part in outcome.parts:
            content.append(_content_block(outcome.skill, part))
        if outcome.data is not None:
            result["structuredContent"] = replace(outcome, parts=None).envelope()
    for remark in outcome.remarks:
        content.append({"type": "text", "text": remark})
    return {"content": content, **result}


def _content_block(skill_name: str, part: Mapping[str, Any]) -> JsonObject:
    """One part of a result with media, as MCP content.

    A part whose `kind` is "data" has any JSON value as its `data`. A "file", "image" or "audio" has its bytes there in
    base64, and also a `mime_type` and a `name`.
    """
    kind = part["kind"]
    data = part["data"]
    if kind == "data":
        text = data if isinstance(data, str) else jsontext.encode(data)
        return {"type": "text", "text": text}
    if kind == "file":
        return {"type": "resource", "resource": _embedded_file(skill_name, part)}
    return {"type": kind, "data": data, "mimeType": part["mime_type"]}


def _embedded_file(skill_name: str, part: Mapping[str, Any]) -> JsonObject:
    """A file as text if it is text, since a model can read nothing in a blob."""
    mime_type = part["mime_type"]
    file_name = quote(part["name"], safe="")
    resource = {"uri": f"skillrack://results/{skill_name}/{file_name}", "mimeType": mime_type}
    if mime_type.startswith("text/") or mime_type == "application/json":
        try:
            return {**resource, "text": base64.b64decode(part["data"]).decode()}
        except UnicodeDecodeError:
            pass
    return {**resource, "blob": part["data"]}
