"""Makes a manifest's data from what a worker said of one `@skill` function: its docstring, hints and options."""

import re
from typing import TYPE_CHECKING, Any

from skillrack.problems import BadValue
from skillrack.schema.prepare import prepare_returns

if TYPE_CHECKING:
    from docstring_parser import Docstring

_CAUTION = re.compile(r"^(?:Warning|Caution|Note|Important|注意|警告)s?[:：].*(?:\n[ \t]+.*)*", re.MULTILINE)


def manifest_data(function: dict[str, Any]) -> dict[str, Any]:
    """The keys of skill.yaml for a described function. Its options win over what is derived. Raises `BadValue`.

    `function` has its name under `function`, its `docstring`, the `options` given to `@skill`, the JSON Schemas
    `parameters` and `returns`, and a `fault` that is empty unless it cannot be a skill.
    """
    import docstring_parser  # Not at the top: a launch with no decorated skill need not load it.

    if function["fault"]:
        raise BadValue((), f"{function['function']}: {function['fault']}")
    options: dict[str, Any] = function["options"]
    if "execute" in options:
        raise BadValue((), "@skill takes no execute: that comes from the function.")

    docstring = docstring_parser.parse(function["docstring"])
    derived = {
        "description": _description(docstring, function["docstring"]),
        "parameters": _with_descriptions(function["parameters"], docstring),
    }
    if not options.get("envelope"):  # The return hint would describe the envelope, and not the data in it.
        derived["returns"] = _if_servable(function["returns"])
    return derived | options


def _description(docstring: "Docstring", text: str) -> str | None:
    """The docstring's prose, followed by its warnings and notes, which the parser would drop."""
    prose = (docstring.description or "").strip()
    lines = [prose]
    for caution in _CAUTION.findall(text):
        if caution.strip() not in prose:
            lines.append(_on_one_line(caution))
    return "\n".join(lines).strip() or None


def _with_descriptions(schema: dict[str, Any], docstring: "Docstring") -> dict[str, Any]:
    """Give each parameter the docstring's description of it, unless its type hint has one."""
    properties = dict(schema.get("properties", {}))
    for parameter in docstring.params:
        name = parameter.arg_name
        if name in properties and parameter.description:
            properties[name] = {"description": _on_one_line(parameter.description), **properties[name]}
    return {**schema, "properties": properties}


def _if_servable(returns: dict[str, Any] | None) -> dict[str, Any] | None:
    """The schema of the return type. None if it cannot be served, or is recursive and so slow to check."""
    if not returns:
        return None
    try:
        schema = prepare_returns(returns, warnings=[])
    except BadValue:
        return None
    if "$defs" in schema.json:
        return None
    return returns


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
