"""Makes skills of an MCP server's pinned definitions. A tool that is unfit or has changed is held back alone."""

from fnmatch import fnmatchcase
from typing import Any

from skillrack import jsontext, limits
from skillrack.problems import BadValue, format_key_path, printable
from skillrack.schema.prepare import prepare_parameters, prepare_returns
from skillrack.schema.schema import Schema
from skillrack.skills.manifest import Manifest
from skillrack.skills.names import tool_name
from skillrack.skills.pins import Pins
from skillrack.skills.skill import Tool, ToolList

_REASONS_BY_CHANGE = {
    "new": "the server has added it since its tools were pinned",
    "gone": "the server no longer lists it",
    "changed": "its definition has changed since it was pinned",
}


def why_changed(pins: Pins, remote_name: str, server_name: str) -> str | None:
    """Why a tool is held back for differing from its pin, if it is."""
    change = pins.change_of(remote_name)
    if change is None:
        return None
    return f"{_REASONS_BY_CHANGE[change]}. To see the change, ask the user to run: skillrack update {server_name}"


def list_tools(pins: Pins, server: Manifest) -> ToolList:
    """The tools that the server's manifest chooses."""
    assert server.server
    served: dict[str, Tool] = {}
    held_back = {}
    for remote_name in pins.names:
        if not any(fnmatchcase(remote_name, pattern) for pattern in server.server.tools):
            continue
        name = tool_name(printable(remote_name))
        if name in served or name in held_back:  # As for get.user beside get-user.
            name = tool_name(f"{printable(remote_name)}…")
        reason = why_changed(pins, remote_name, server.name)
        if reason:
            held_back[name] = reason
            continue
        try:
            served[name] = _make_tool(name, remote_name, pins.pinned[remote_name], server)
        except BadValue as bad:
            held_back[name] = printable(f"its {format_key_path(bad.key_path)} {bad.reason}")
    return ToolList(tuple(served.values()), held_back, pins.digest)


def _make_tool(name: str, remote_name: str, definition_json: str, server: Manifest) -> Tool:
    definition = _decode(definition_json)
    annotations = _member(definition, "annotations", dict)
    tags = _tags(annotations, server)
    parameters = _member(definition, "inputSchema", dict)
    manifest = server.changed(
        name=name,
        title=_member(definition, "title", str) or _member(annotations, "title", str) or None,
        description=_member(definition, "description", str).strip() or f"{remote_name}: {server.description}",
        examples=(),
        tags=tags,
        retries=0 if "destructive" in tags else server.retries,
        parameters=parameters,
    )
    try:
        schema = prepare_parameters(parameters, warnings=[])  # The user cannot mend what a warning would say.
    except BadValue as bad:
        raise BadValue(("inputSchema", *bad.key_path), bad.reason) from None
    return Tool(remote_name, manifest, schema, _returns(definition))


def _decode(definition_json: str) -> dict[str, Any]:
    """A definition, held to the limits of a manifest."""
    try:
        if len(definition_json) > limits.MANIFEST_BYTES:
            raise ValueError(f"over {limits.size(limits.MANIFEST_BYTES)}")
        definition = jsontext.decode(definition_json)
        jsontext.encode(definition, max_depth=limits.MANIFEST_DEPTH)
        return dict(definition)
    except (ValueError, TypeError) as error:
        raise BadValue(("definition",), f"cannot be served: {error}.") from None


def _member(parent: dict[str, Any], key: str, expected: type) -> Any:
    """A member of a definition, or an empty one if it has none."""
    value = parent.get(key)
    if value is None:
        return expected()
    if not isinstance(value, expected):
        raise BadValue((key,), f"must be {'text' if expected is str else 'an object'}.")
    return value


def _tags(annotations: dict[str, Any], server: Manifest) -> tuple[str, ...]:
    """The manifest's tags, and the server's hints. Only a hint that asks for more care is believed outright."""
    assert server.server
    tags = list(server.tags)
    is_read_only = annotations.get("readOnlyHint") is True
    if server.server.trust_annotations and "destructive" not in tags:
        if is_read_only:
            tags.append("read_only")
        if annotations.get("idempotentHint") is True:
            tags.append("idempotent")
    if annotations.get("destructiveHint") is True and not is_read_only:  # MCP gives it no meaning beside that hint.
        tags = [tag for tag in tags if tag != "read_only"] + ["destructive"]
    return tuple(dict.fromkeys(tags))


def _returns(definition: dict[str, Any]) -> Schema | None:
    """The schema of the tool's structured content. The tool works without one that cannot be served."""
    try:
        written = _member(definition, "outputSchema", dict)
        return prepare_returns(written, warnings=[]) if written else None
    except BadValue:
        return None
