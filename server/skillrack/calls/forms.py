"""Words the questions that are put to the user, and makes the forms that go with them.

A form is a JSON Schema of an object with plain values, as MCP's elicitation takes. A control is one of its fields.
"""

from typing import Any

from skillrack import jsontext
from skillrack.policy.chain import Chain
from skillrack.policy.redact import Redactor
from skillrack.schema.faults import describe
from skillrack.schema.shape import Node, allows, declared_types
from skillrack.skills.skill import Skill

CONFIRM_FORM = {"type": "object", "properties": {"confirm": {"type": "boolean", "title": "Go ahead", "default": False}}}

_DESCRIPTION_CHARS = 300
_ARGUMENT_CHARS = 4000
_FIELD_CHARS = 200
# The formats that MCP's forms know.
_FORMATS = ("email", "uri", "date", "date-time")


def confirmation_message(skill: Skill, arguments_json: str, chain: Chain | None, redactor: Redactor) -> str:
    """Asks whether a skill may run with these arguments."""
    risk = "change something"
    if "destructive" in skill.manifest.tags:
        risk = "do what cannot be undone"
    description = skill.manifest.description.partition("\n")[0][:_DESCRIPTION_CHARS]
    arguments = arguments_to_show(*redactor.json(jsontext.decode(arguments_json), arguments_json))
    question = f"Run {skill.name} {skill.version}{_for_callers(chain)}? It may {risk}."
    return f"{question}\n{description}\nArguments: {arguments}"


def missing_input_message(skill: Skill, detail: str, chain: Chain | None) -> str:
    return f"{skill.name} needs more from you{_for_callers(chain)}. {detail}"


def form_for(skill: Skill, fields: list[str]) -> Node:
    """A flat form for some of a skill's parameters."""
    properties = skill.parameters.json["properties"]
    controls = {name: _with_default(_control(name, properties[name]), properties[name]) for name in fields}
    return {"type": "object", "properties": controls, "required": list(controls)}


def question_for_model(skill: Skill, fields: list[str]) -> str:
    """Tells a model to ask for these parameters itself, where its client cannot show a form."""
    properties = skill.parameters.json["properties"]
    wanted = []
    for name in fields:
        description = str(properties[name].get("description") or describe(properties[name]))
        wanted.append(f"{name} ({description[:_FIELD_CHARS]})")
    return f"Do not guess. Ask the user: what should these be? {'; '.join(wanted)}"


def _for_callers(chain: Chain | None) -> str:
    if chain is None:
        return ""
    return f", for {' -> '.join(skill.name for skill in chain.skills)}"


def arguments_to_show(arguments: dict[str, Any], text: str) -> str:
    """The arguments' JSON `text`. If that is too long, each is cut by itself, so that one cannot hide the next."""
    if len(text) <= _ARGUMENT_CHARS:
        return text
    room = _ARGUMENT_CHARS // len(arguments)
    lines = ["SHOWN ONLY IN PART. Your answer covers all of it."]
    for name, value in arguments.items():
        value_json = jsontext.encode(value)
        if len(value_json) <= room:
            lines.append(f"{name}: {value_json}")
        elif isinstance(value, list | dict):
            lines.append(f"{name}: {value_json[:room]}… ({len(value)} items in all)")
        else:
            lines.append(f"{name}: {value_json[:room]}… ({len(str(value))} characters in all)")
    return "\n".join(lines)


def _control(name: str, schema: Node) -> Node:
    """The field for one parameter. A form takes only plain values, so anything else is typed in as JSON."""
    schema = _without_null_branch(schema)
    control: Node = {"type": "string", "title": schema.get("title", name), "description": schema.get("description", "")}
    choices = [jsontext.unquoted(choice) for choice in schema.get("enum", ()) if choice is not None]
    if choices:
        return {**control, "enum": choices}

    types = [json_type for json_type in declared_types(schema) if json_type != "null"]
    if types in (["integer"], ["number"], ["boolean"]):
        bounds: Node = {key: schema[key] for key in ("minimum", "maximum") if key in schema}
        return {**control, "type": types[0], **bounds}
    if not allows(schema, "string"):
        return {**control, "description": f"{control['description']} As JSON: {describe(schema)}.".strip()}
    return control | _text_rules(schema)


def _text_rules(schema: Node) -> Node:
    rules: Node = {key: int(schema[key]) for key in ("minLength", "maxLength") if key in schema}
    if schema.get("format") in _FORMATS:
        rules["format"] = schema["format"]
    return rules


def _without_null_branch(schema: Node) -> Node:
    """For an optional value, written as `anyOf` a type and null, the schema of that type."""
    branches = [branch for branch in schema.get("anyOf", ()) if declared_types(branch) != ["null"]]
    if len(branches) == 1:
        return {**branches[0], **schema}
    return schema


def _with_default(control: Node, schema: Node) -> Node:
    default = schema.get("default")
    if default is None:
        return control
    if control["type"] == "string":
        default = jsontext.unquoted(default)
    return {**control, "default": default}
