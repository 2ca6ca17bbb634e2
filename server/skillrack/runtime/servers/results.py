"""Turns an MCP server's result for a tool into what a handler would return."""

import base64
from typing import Any

from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.api.media import Audio, File, Image, Media
from skillrack.runtime.servers.transport import Message


def value_of(result: Message) -> Any:
    """The structured content, or else the text. With media, a list of both. Raises `SkillError` for a failure."""
    if result.get("resultType", "complete") != "complete":
        raise SkillError("The server wants to ask the user or a model something, which skillrack does not pass on.")
    try:
        items = [_item_of(block) for block in result.get("content") or ()]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise SkillError(f"The server's result does not follow MCP ({error!r}).", code="invalid_output") from None
    media = [item for item in items if isinstance(item, Media)]
    text = "\n".join(item for item in items if isinstance(item, str))
    structured = result.get("structuredContent")

    if result.get("isError"):
        raise SkillError(text or f"The server reported an error: {jsontext.encode(structured)}")
    if structured is not None:
        return [structured, *media] if media else structured
    return items if media else text


def _item_of(block: dict[str, Any]) -> str | Media:
    """The text or the media in one block of content. A link, or a type that we do not know, is given as its JSON."""
    if block["type"] == "text":
        return str(block["text"])
    if block["type"] in ("image", "audio"):
        media_class = Image if block["type"] == "image" else Audio
        return media_class(base64.b64decode(block["data"]), str(block["mimeType"]))
    if block["type"] != "resource":
        return jsontext.encode(block)
    resource = block["resource"]
    if "text" in resource:
        return str(resource["text"])
    name = str(resource["uri"]).rpartition("/")[2]
    return File(base64.b64decode(resource["blob"]), str(resource.get("mimeType") or ""), name=name)
