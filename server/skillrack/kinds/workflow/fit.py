"""Checks that a workflow's steps fit the schemas of the skills that they call, before any call is made.

Only what could never work is refused. Whatever is in doubt is left for the call to judge.

A template is JSON data in which a string may be one `${...}` `Expression`, or a `Text` that mixes words with them.
An expression has a `path` if it is no more than `a.b.c`. A key path says where a value is written in the manifest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from skillrack import jsontext
from skillrack.expressions.expression import Expression
from skillrack.expressions.template import Template, Text, expressions
from skillrack.kinds.workflow.steps import Step, Workflow
from skillrack.problems import BadValue, KeyPath, closest_names, did_you_mean
from skillrack.schema.faults import describe, find_faults
from skillrack.schema.normalize import Normalizer, StepBudget, TooMuchWork
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, allows, declared_types

# How alike two names must be, from 0 to 1, for one to count as a misspelling of the other.
_MISSPELLING_CUTOFF = 0.85
_MAX_CONVERSION_STEPS = 10_000


class Contract(NamedTuple):
    """The JSON Schemas of a skill's parameters and, if it declares one, of its result."""

    parameters: Node
    returns: Node | None


@dataclass(frozen=True)
class _PossibleCall:
    """A call that a step may make, with the key paths at which it is written."""

    skill: str
    skill_key_path: KeyPath
    arguments: Template
    arguments_key_path: KeyPath


def check_fit(workflow: Workflow, inputs: Node, contract_of: Callable[[str], Contract | None]) -> None:
    """Raise `BadValue` for the first step that cannot work.

    `inputs` is the schema of the workflow's own parameters. `contract_of` gives None for a skill that is not served.
    """
    results = _result_schemas(workflow, contract_of)
    # The schema of the value that expressions are evaluated on.
    scope = {"properties": {"input": inputs, "steps": {"properties": results}}}
    _check_result_keys(workflow.output, ("output",), results)
    for step in workflow.steps:
        _check_result_keys(step.arguments, (*step.key_path, "with"), results)
        _check_result_keys(step.when, (*step.key_path, "when"), results)
        _check_result_keys(step.for_each, (*step.key_path, "for_each"), results)
        for call in _possible_calls(step):
            _check_call(step, call, contract_of(call.skill), scope)


def _result_schemas(workflow: Workflow, contract_of: Callable[[str], Contract | None]) -> dict[str, Node]:
    """Return the schema of each step's result, by its id, for the steps where that is known."""
    results = {}
    for step in workflow.steps:
        if len(step.choices) != 1:
            continue
        contract = contract_of(step.choices[0])
        if contract is None or step.for_each is not None or step.fallback:
            continue
        if contract.returns:
            results[step.id] = contract.returns
    return results


def _check_result_keys(template: Template, key_path: KeyPath, results: dict[str, Node]) -> None:
    """Refuse `steps.ID.KEY` if that step's result has no such key.

    A result may have keys that its schema does not list. So unless the schema is closed, only a near miss counts.
    """
    for expression_key_path, expression in expressions(template, key_path):
        if expression.path is None or len(expression.path) < 3:
            continue
        root, step_id, key = expression.path[:3]
        if root != "steps" or step_id not in results or not key:
            continue
        known = results[step_id].get("properties", {})
        if key in known:
            continue
        is_closed = results[step_id].get("additionalProperties") is False
        if is_closed or closest_names(key, known, cutoff=_MISSPELLING_CUTOFF):
            raise BadValue(expression_key_path, f'step "{step_id}" returns no {key}. {did_you_mean(key, known)}')


def _possible_calls(step: Step) -> list[_PossibleCall]:
    calls = [
        _PossibleCall(name, (*step.key_path, "skill"), step.arguments, (*step.key_path, "with"))
        for name in step.choices
    ]
    if step.fallback:
        on_error = (*step.key_path, "on_error")
        calls.append(_PossibleCall(step.fallback, on_error, step.fallback_arguments, (*on_error, "with")))
    return calls


def _check_call(step: Step, call: _PossibleCall, contract: Contract | None, scope: Node) -> None:
    """Check that the skill is served, and that the arguments fit its parameters."""
    if contract is None:
        reason = f'step "{step.id}" calls {call.skill}, which is missing, disabled or broken. Add or mend that skill.'
        raise BadValue(call.skill_key_path, reason)
    try:
        _check_argument(call.arguments, contract.parameters, scope, call.arguments_key_path, field="")
    except BadValue as bad:
        raise BadValue(bad.key_path, f'step "{step.id}" does not fit {call.skill}: {bad.reason}') from None


def _check_argument(template: Template, expected: Node, scope: Node, key_path: KeyPath, field: str) -> None:
    """Check any part of a step's arguments against the schema that is expected there.

    `field` is its name in messages, such as `order.items[0]`. It is "" for the arguments as a whole.
    """
    if isinstance(template, Text):
        return  # Text may be JSON, which is decoded where no string is allowed.
    if isinstance(template, Expression):
        _check_expression(template, expected, scope, key_path, field)
        return
    if not any(expressions(template)):
        _check_constant(template, expected, key_path, field)
        return

    json_type = "object" if isinstance(template, dict) else "array"
    if not allows(expected, json_type):
        raise BadValue(key_path, f"{field} must be {describe(expected)}, and is an {json_type}.")
    if isinstance(template, dict):
        _check_object(template, expected, scope, key_path, field)
    elif "prefixItems" not in expected:
        for index, item in enumerate(template):
            _check_argument(item, expected.get("items", {}), scope, (*key_path, index), f"{field}[{index}]")


def _check_expression(expression: Expression, expected: Node, scope: Node, key_path: KeyPath, field: str) -> None:
    """Refuse a plain path whose declared types, leaving null aside, are all wrong here."""
    if not expression.path:
        return
    declared = scope
    for name in expression.path:
        declared = declared.get("properties", {}).get(name, {})
    types = [json_type for json_type in declared_types(declared) if json_type != "null"]
    if not types:
        return
    for json_type in types:
        if allows(expected, "number" if json_type == "integer" else json_type):
            return
    given = f"${{{expression.text}}} is {' or '.join(types)}"
    reason = f"{field or 'with'} must be {describe(expected)}, and {given}. Convert it, as with to_string()."
    raise BadValue(key_path, reason)


def _check_object(template: dict[str, Template], expected: Node, scope: Node, key_path: KeyPath, field: str) -> None:
    """Check an object that holds expressions: its keys are known, their values fit, and none is missing."""
    known = expected.get("properties", {})
    required = expected.get("required", ())
    is_closed = expected.get("additionalProperties") is False and "patternProperties" not in expected
    for key, item in template.items():
        key_field = _join_fields(field, key)
        if key in known:
            if item not in (None, "") or key in required:  # For an optional key, these may mean leaving it out.
                _check_argument(item, known[key], scope, (*key_path, key), key_field)
        elif is_closed:
            raise BadValue((*key_path, key), f"{key_field} is not a known key. {did_you_mean(key, known)}")
    for key in required:
        if key not in template and "default" not in known.get(key, {}):
            raise BadValue(key_path, f"{_join_fields(field, key)} is required. Add it under `with`.")


def _check_constant(value: Any, expected: Node, key_path: KeyPath, field: str) -> None:
    """Convert and validate a value that holds no expression, as the call would, unless that is too much work."""
    try:
        schema = Schema(expected)
        converted = Normalizer(expected).normalize(value, StepBudget(_MAX_CONVERSION_STEPS))
        is_cheap = schema.is_cheap(jsontext.encode(converted), explaining=True)
    except (TooMuchWork, ValueError):
        return
    if not is_cheap:
        return
    faults = find_faults(schema, converted)
    if not faults:
        return
    inner_field, message = faults[0]
    if inner_field:
        field = _join_fields(field, inner_field)
    first_key = inner_field.partition(".")[0].partition("[")[0]
    reason = f"{field}: {message.rstrip('.')}."
    raise BadValue((*key_path, first_key), reason.replace("?.", "?"))


def _join_fields(outer: str, inner: str) -> str:
    if not outer:
        return inner
    return f"{outer}.{inner}"
