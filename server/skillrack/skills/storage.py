"""Turns a skill into JSON data and back, so that it can be served without the files that it was read from."""

import base64
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter

from skillrack.schema.schema import Schema
from skillrack.skills.code import Code
from skillrack.skills.instructions import Instructions
from skillrack.skills.manifest import Manifest
from skillrack.skills.manifest_file import ManifestFile
from skillrack.skills.skill import Skill, Tool, ToolList, Traits

# These turn JSON's lists back into tuples, and its objects into nested dataclasses.
_TRAITS = TypeAdapter(Traits)
_INSTRUCTIONS = TypeAdapter(Instructions)
_CODE = TypeAdapter(Code)


def skill_to_json(skill: Skill) -> dict[str, Any]:
    """Everything in a skill, as values that `json.dumps` takes."""
    data = {
        "kind": skill.kind,
        "traits": asdict(skill.traits),
        "manifest": _manifest_to_json(skill.manifest),
        "manifest_file": asdict(skill.manifest_file),
        "category": skill.category,
        "parameters": skill.parameters.json,
        "fills_nested_defaults": skill.parameters.fills_nested_defaults,
        "code": _code_to_json(skill.code),
        "needs_worker": skill.needs_worker,
        "scripts": skill.scripts,
        "has_shell": skill.has_shell,
        "is_direct": skill.is_direct,
        "planned_calls": skill.planned_calls,
        "own_name": skill.own_name,
    }
    if skill.returns:
        data["returns"] = skill.returns.json
    if skill.tools:
        served = [_tool_to_json(tool) for tool in skill.tools.served]
        data["tools"] = {"served": served, "held_back": skill.tools.held_back, "digest": skill.tools.digest}
    if skill.instructions:
        data["instructions"] = asdict(skill.instructions)
    return data


def skill_from_json(data: dict[str, Any]) -> Skill:
    """The skill that `skill_to_json` gave this data for."""
    optional: dict[str, Any] = {"returns": None}
    if "returns" in data:
        optional["returns"] = Schema(data["returns"])
    if "tools" in data:
        tools = data["tools"]
        optional["tools"] = ToolList(tuple(map(_tool_from_json, tools["served"])), tools["held_back"], tools["digest"])
    if "instructions" in data:
        optional["instructions"] = _INSTRUCTIONS.validate_python(data["instructions"])
    return Skill(
        kind=data["kind"],
        traits=_TRAITS.validate_python(data["traits"]),
        manifest=Manifest.model_validate(data["manifest"]),
        manifest_file=ManifestFile(**data["manifest_file"]),
        category=data["category"],
        parameters=Schema(data["parameters"], fills_nested_defaults=data.get("fills_nested_defaults", True)),
        code=_code_from_json(data["code"]),
        needs_worker=data["needs_worker"],
        scripts=tuple(data["scripts"]),
        has_shell=data["has_shell"],
        is_direct=data["is_direct"],
        planned_calls=data["planned_calls"],
        own_name=data.get("own_name"),
        **optional,
    )


def _tool_to_json(tool: Tool) -> dict[str, Any]:
    return {
        "remote_name": tool.remote_name,
        "manifest": _manifest_to_json(tool.manifest),
        "parameters": tool.parameters.json,
        "returns": tool.returns.json if tool.returns else None,
    }


def _tool_from_json(data: dict[str, Any]) -> Tool:
    returns = None if data["returns"] is None else Schema(data["returns"])
    return Tool(data["remote_name"], Manifest.model_validate(data["manifest"]), Schema(data["parameters"]), returns)


def _manifest_to_json(manifest: Manifest) -> dict[str, Any]:
    """The manifest's keys as an author would write them, so that the same model reads them back."""
    left_out = {name for name, field in Manifest.model_fields.items() if getattr(manifest, name) is field.default}
    data = manifest.model_dump(mode="json", by_alias=True, exclude=left_out)
    if "timeout" in data:
        data["timeout"] = f"{Decimal(repr(manifest.timeout)):f}"  # A manifest takes no exponent.
    if manifest.rate_limit:
        data["rate_limit"] = f"{manifest.rate_limit.calls}/{manifest.rate_limit.period}"
    return data


def _code_to_json(code: Code) -> dict[str, Any]:
    data = asdict(code)
    data["sources"] = {name: base64.b64encode(source).decode() for name, source in code.sources.items()}
    return data


def _code_from_json(data: dict[str, Any]) -> Code:
    sources = {name: base64.b64decode(text) for name, text in data["sources"].items()}
    return _CODE.validate_python({**data, "sources": sources})
