"""Whether a workflow's steps fit the skills that they call. Only what could never work is refused."""

from collections.abc import Callable
from typing import Any

from skillrack import jsontext
from skillrack.expressions.expression import Expression
from skillrack.expressions.template import Template, Text, expressions
from skillrack.kinds.workflow.steps import Workflow
from skillrack.problems import BadValue, KeyPath, closest_names, did_you_mean
from skillrack.schema.faults import describe, find_faults
from skillrack.schema.mend import Effort, Mender, TooMuchWork
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, allows, declared_types

Contract = tuple[Node, Node | None]
"""A skill's parameters, and what it returns."""


def check_fit(workflow: Workflow, inputs: Node, contract_of: Callable[[str], Contract | None]) -> None:
    """Raises `BadValue`."""
    results = {}
    for step in workflow.steps:
        contract = contract_of(step.choices[0]) if len(step.choices) == 1 else None
        if contract and contract[1] and step.for_each is None and not step.fallback:
            results[step.id] = contract[1]
    scope = {"properties": {"input": inputs, "steps": {"properties": results}}}
    _check_paths(workflow.output, ("output",), results)
    for step in workflow.steps:
        for key, template in (("with", step.arguments), ("when", step.when), ("for_each", step.for_each)):
            _check_paths(template, (*step.at, key), results)
        calls = [(name, step.arguments, (*step.at, "skill"), (*step.at, "with")) for name in step.choices]
        if step.fallback:
            calls.append(
                (step.fallback, step.fallback_arguments, (*step.at, "on_error"), (*step.at, "on_error", "with"))
            )
        for name, arguments, named_at, at in calls:
            if (contract := contract_of(name)) is None:
                reason = f'step "{step.id}" calls {name}, which is missing, disabled or broken. Add or mend that skill.'
                raise BadValue(named_at, reason)
            try:
                _fit(arguments, contract[0], scope, at, "")
            except BadValue as bad:
                raise BadValue(bad.key_path, f'step "{step.id}" does not fit {name}: {bad.reason}') from None


def _check_paths(template: Template, at: KeyPath, results: dict[str, Node]) -> None:
    """A result may have keys that its schema does not list, so only a near miss counts, unless the schema is closed."""
    for location, expression in expressions(template, at):
        root, step, key = (*(expression.path or ()), "", "", "")[:3]
        returns = results.get(step, {}) if root == "steps" and key else {}
        known = returns.get("properties", {})
        if key not in known and (
            returns.get("additionalProperties") is False or closest_names(key, known, cutoff=0.85)
        ):
            raise BadValue(location, f'step "{step}" returns no {key}. {did_you_mean(key, known)}')


def _fit(template: Template, node: Node, scope: Node, at: KeyPath, field: str) -> None:
    if isinstance(template, Expression):
        given = [kind for kind in declared_types(_described(template, scope)) if kind != "null"]
        if given and not any(allows(node, "number" if kind == "integer" else kind) for kind in given):
            told = f"${{{template.text}}} is {' or '.join(given)}"
            raise BadValue(
                at, f"{field or 'with'} must be {describe(node)}, and {told}. Convert it, as with to_string()."
            )
    elif isinstance(template, Text):
        return  # Text may be JSON, which is decoded where no string is allowed.
    elif not any(expressions(template)):
        _fit_value(template, node, at, field)
    elif not allows(node, kind := "object" if isinstance(template, dict) else "array"):
        raise BadValue(at, f"{field} must be {describe(node)}, and is an {kind}.")
    elif isinstance(template, dict):
        _fit_keys(template, node, scope, at, f"{field}." if field else "")
    elif "prefixItems" not in node:
        for index, item in enumerate(template):
            _fit(item, node.get("items", {}), scope, (*at, index), f"{field}[{index}]")


def _fit_keys(template: dict[str, Template], node: Node, scope: Node, at: KeyPath, prefix: str) -> None:
    known = node.get("properties", {})
    for key, item in template.items():
        if key not in known and node.get("additionalProperties") is False and "patternProperties" not in node:
            raise BadValue((*at, key), f"{prefix}{key} is not a known key. {did_you_mean(key, known)}")
        if key in known and (item is not None or key in node.get("required", ())):
            _fit(item, known[key], scope, (*at, key), prefix + key)
    for key in node.get("required", ()):
        if key not in template and "default" not in known.get(key, {}):
            raise BadValue(at, f"{prefix}{key} is required. Add it under `with`.")


def _fit_value(value: Any, node: Node, at: KeyPath, field: str) -> None:
    try:
        schema, mended = Schema(node), Mender(node).mend(value, Effort(10_000))
        is_cheap = schema.is_cheap(jsontext.encode(mended), explaining=True)
    except (TooMuchWork, ValueError):
        return  # The call will judge it.
    for path, fault in find_faults(schema, mended)[:1] if is_cheap else ():
        name = ".".join(filter(None, (field, path)))
        raise BadValue(
            (*at, path.partition(".")[0].partition("[")[0]), f"{name}: {fault.rstrip('.')}.".replace("?.", "?")
        )


def _described(expression: Expression, scope: Node) -> Node:
    node = scope if expression.path else {}
    for name in expression.path or ():
        node = node.get("properties", {}).get(name, {})
    return node
