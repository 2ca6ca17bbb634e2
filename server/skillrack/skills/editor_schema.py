"""A JSON Schema of skill.yaml, for editors. It is made from the manifest's own model, so it has every key."""

from typing import Any

from skillrack.kinds.workflow.steps import StepSpec
from skillrack.models import NAME, Permissions
from skillrack.skills.manifest import Manifest

_TEXT = {"type": ["string", "number"]}
_TEXTS = {"type": ["array", "string"], "items": _TEXT}
_PROSE = {"type": ["string", "array"], "items": {"type": "string"}}
_SCHEMA = {"type": "object"}
_PERMISSIONS = {
    "secrets": "Names of secrets, read with ctx.secret().",
    "network": "host:port, such as api.example.com:443 or *.example.com:443.",
    "read": "Paths to read. They may start with ${workspace} or ~.",
    "write": "Paths to read and change.",
    "calls": "The skills that this one may call.",
}
_STEP = {
    "type": "object",
    "properties": {field.alias or key: {} for key, field in StepSpec.model_fields.items()},
    "required": ["skill"],
    "additionalProperties": False,
}
_KEYS: dict[str, tuple[dict[str, Any], str]] = {
    "name": ({**_TEXT, "pattern": f"^{NAME.pattern}$"}, "The tool's name. Default: the folder's."),
    "version": (_TEXT, "Such as 1.2.0."),
    "title": (_TEXT, "A display name, in any language."),
    "description": (_PROSE, "What the skill does. Required, unless a SKILL.md beside it has one."),
    "use_when": (_PROSE, "The requests that it is for."),
    "avoid_when": (_PROSE, "The requests that look alike, and what to use for them."),
    "boundaries": (_PROSE, "What it cannot do."),
    "examples": (_TEXTS, "Requests in a user's words."),
    "category": (_TEXT, "Default: the parent folder's name."),
    "tags": (_TEXTS, "Such as read_only, idempotent, destructive or data_domain:NAME."),
    "priority": ({"type": "number"}, "The higher wins a tie in search."),
    "owner": (_TEXT, "Who looks after it."),
    "enabled": ({"type": "boolean"}, "false switches it off."),
    "parameters": (_SCHEMA, "A JSON Schema of the arguments."),
    "returns": (_SCHEMA, "A JSON Schema of the result."),
    "execute": ({"type": "string"}, "FILE.py:FUNCTION. Default: handler.py:run."),
    "steps": ({"type": "array", "items": _STEP}, "For a workflow, in place of a handler."),
    "output": ({}, "A workflow's result. Default: the last step's."),
    "dependencies": (_TEXTS, "Packages, such as httpx>=0.28."),
    "timeout": ({"type": "number", "exclusiveMinimum": 0, "maximum": 86_400}, "Seconds. Default: 30."),
    "retries": ({"type": "integer", "minimum": 0, "maximum": 10}, "For read_only or idempotent skills."),
    "rate_limit": ({"type": "string"}, "Such as 60/minute."),
    "permissions": (
        {
            "type": "object",
            "properties": {kind: {**_TEXTS, "description": _PERMISSIONS[kind]} for kind in Permissions.model_fields},
            "additionalProperties": False,
        },
        "What it asks for. The operator grants it with `skillrack grant`.",
    ),
    "lint_ignore": (_TEXTS, "Ids of the warnings that `skillrack check` should not give."),
}


def editor_schema() -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "skillrack skill.yaml",
        "type": "object",
        "properties": {key: {**_KEYS[key][0], "description": _KEYS[key][1]} for key in Manifest.model_fields},
        "additionalProperties": False,
    }
