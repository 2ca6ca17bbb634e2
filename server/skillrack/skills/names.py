"""Makes a tool's name from a name in any language. Clients take only `A-Z a-z 0-9 _ -` there."""

import hashlib
import re
import unicodedata
from typing import Any

from skillrack.models import NAME

_STEM_CHARS = 40
_HASH_CHARS = 6


def tool_name(own_name: str) -> str:
    """The tool's name for a folder, file or function. It depends on nothing else, so it is the same everywhere."""
    if NAME.fullmatch(own_name):
        return own_name
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", own_name).strip("-")[:_STEM_CHARS]
    if stem and own_name.isascii():
        return stem
    # Two Chinese names can leave the same stem, so a hash tells them apart.
    name_hash = hashlib.sha256(own_name.encode()).hexdigest()[:_HASH_CHARS]
    return f"{stem or 'skill'}-{name_hash}"


def name_of_tool(server: str, tool: str) -> str:
    """The name of the skill for a server's tool. One that would be too long is cut, and ends in a hash."""
    name = f"{server}_{tool}"
    if NAME.fullmatch(name):
        return name
    return f"{name[:_STEM_CHARS]}-{hashlib.sha256(name.encode()).hexdigest()[:_HASH_CHARS]}"


def with_name_as_title(data: dict[str, Any]) -> dict[str, Any]:
    """A manifest's data with its `name` moved to `title`, unless it has a title. Its file then names the tool."""
    return {**data, "title": data.get("title") or data["name"], "name": None}


def title_key(title: str) -> str:
    """A form in which two titles are equal if they differ only in case, width, accents' encoding or outer spaces."""
    return unicodedata.normalize("NFKC", title).casefold().strip()
