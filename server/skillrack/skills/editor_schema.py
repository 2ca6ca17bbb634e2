"""Builds the JSON Schema of skill.yaml that editors use for completion and checks.

Its keys come from the manifest's own model, so a new key cannot be forgotten here. The descriptions are also the
manifest's table in docs/reference.md. After changing one, run `python docs/generate.py`.
"""

from typing import Any

from skillrack import limits
from skillrack.models import NAME, Permissions
from skillrack.skills.manifest import Manifest
from skillrack.skills.step_spec import StepSpec

# An unquoted 1.10 is a number to an editor, though skillrack reads it as text.
_TEXT = {"type": ["string", "number"]}
# One item may stand for a list of one.
_TEXT_LIST = {"type": ["array", "string"], "items": _TEXT}
_TEXT_BY_NAME = {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}}
# A list of sentences may stand for a paragraph.
_PROSE = {"type": ["string", "array"], "items": {"type": "string"}}

_PERMISSION_DESCRIPTIONS = {
    "secrets": "Names of secrets, read with ctx.secret().",
    "network": "host:port, such as api.example.com:443 or *.example.com:443.",
    "read": "Paths to read. They may start with ${workspace} or ~.",
    "write": "Paths to read and change.",
    "calls": "The skills that this one may call.",
}


def editor_schema() -> dict[str, Any]:
    """Return the JSON Schema of a whole manifest."""
    key_schemas = _key_schemas()
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "skillrack skill.yaml",
        "type": "object",
        "properties": {key: key_schemas[key] for key in Manifest.model_fields},
        "additionalProperties": False,
    }


def _key_schemas() -> dict[str, dict[str, Any]]:
    """Return the schema of each top-level key, with its description."""
    return {
        "name": {
            **_TEXT,
            "pattern": f"^{NAME.pattern}$|[^ -~]",  # A name that is not in ASCII becomes the title.
            "description": "The tool's name. Default: the folder's.",
        },
        "version": {**_TEXT, "description": "Such as 1.2.0."},
        "title": {**_TEXT, "description": "A display name, in any language."},
        "description": {**_PROSE, "description": "What the skill does. Required, unless a SKILL.md beside it has one."},
        "use_when": {**_PROSE, "description": "The requests that it is for."},
        "avoid_when": {**_PROSE, "description": "The requests that look alike, and what to use for them."},
        "boundaries": {**_PROSE, "description": "What it cannot do."},
        "examples": {**_TEXT_LIST, "description": "Requests in a user's words."},
        "category": {**_TEXT, "description": "Default: the parent folder's name."},
        "tags": {**_TEXT_LIST, "description": "Such as read_only, idempotent, destructive or data_domain:NAME."},
        "priority": {"type": "number", "description": "Decides between skills that match a request about equally."},
        "owner": {**_TEXT, "description": "Who looks after it."},
        "enabled": {"type": "boolean", "description": "false switches it off."},
        "parameters": {"type": "object", "description": "A JSON Schema of the arguments."},
        "returns": {"type": "object", "description": "A JSON Schema of the result."},
        "envelope": {
            "type": "boolean",
            "description": "true if the handler returns {status, data}, or {status: error, message} when it fails.",
        },
        "execute": {"type": "string", "description": "FILE.py:FUNCTION. Default: handler.py:run."},
        "steps": {"type": "array", "items": _step_schema(), "description": "For a workflow, in place of a handler."},
        "output": {"description": "A workflow's result. Default: the last step's."},
        "command": {**_TEXT_LIST, "description": "A program and its arguments, in place of a handler."},
        "stdin": {"description": "What a command reads, such as ${input.text}."},
        "stdout": {"enum": ["text", "json"], "description": "How a command's output is read. Default: text."},
        "server": {**_server_schema(), "description": "An MCP server, whose tools each become a skill."},
        "env": {**_TEXT_BY_NAME, "description": "The environment variables of a command or a server."},
        "dependencies": {**_TEXT_LIST, "description": "Packages, such as httpx>=0.28."},
        "install_on_call": {
            "type": "boolean",
            "description": "true installs its packages at its first call, and not when the server sees it.",
        },
        "timeout": {"type": "number", "exclusiveMinimum": 0, "maximum": 86_400, "description": "Seconds. Default: 30."},
        "retries": {
            "type": "integer",
            "minimum": 0,
            "maximum": 10,
            "description": "For read_only or idempotent skills.",
        },
        "background": {
            "type": "boolean",
            "description": "true lets a call go on after its client has stopped waiting.",
        },
        "durable": {
            "type": "boolean",
            "description": "true lets a workflow go on after a restart. It implies background.",
        },
        "once_per": {
            "type": ["array", "string"],
            "items": {"type": "string"},
            "description": "The parameters that name one effect, such as order_id. A repeat gets the first result.",
        },
        "workers": {
            "type": "integer",
            "minimum": 1,
            "maximum": limits.CALLS_PER_SKILL,
            "description": "The most processes that it gets while its calls compute. Default: 1.",
        },
        "rate_limit": {"type": "string", "description": "Such as 60/minute."},
        "permissions": {
            **_permissions_schema(),
            "description": "What it asks for. The operator grants it with `skillrack grant`.",
        },
        "lint_ignore": {**_TEXT_LIST, "description": "Ids of the warnings that `skillrack check` should not give."},
    }


def _step_schema() -> dict[str, Any]:
    """Return the schema of one workflow step. It checks the names of the keys, and not their values."""
    properties: dict[str, Any] = {}
    for name, field in StepSpec.model_fields.items():
        written_name = field.alias or name
        properties[written_name] = {}
    return {"type": "object", "properties": properties, "required": ["skill"], "additionalProperties": False}


def _server_schema() -> dict[str, Any]:
    properties = {
        "command": {**_TEXT_LIST, "description": "The program that speaks MCP on stdio, and its arguments."},
        "url": {"type": "string", "description": "In place of a command, a Streamable HTTP endpoint."},
        "headers": {**_TEXT_BY_NAME, "description": "What to send to the url, such as Authorization."},
        "tools": {**_TEXT_LIST, "description": "The tools to serve, such as read_*. Default: all."},
        "trust_annotations": {
            "type": "boolean",
            "description": "true believes that a tool is read-only if it says so.",
        },
    }
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _permissions_schema() -> dict[str, Any]:
    properties = {}
    for kind in Permissions.model_fields:
        properties[kind] = {**_TEXT_LIST, "description": _PERMISSION_DESCRIPTIONS[kind]}
    return {"type": "object", "properties": properties, "additionalProperties": False}
