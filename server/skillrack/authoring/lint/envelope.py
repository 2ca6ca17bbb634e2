"""The lint rule that finds a handler which reports a failure by returning it, although nothing will read that."""

import ast
from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault
from skillrack.authoring.lint.source import Function, handler_name, parsed_handler, top_level_functions
from skillrack.runtime.envelope import FAILURE_STATUSES
from skillrack.skills.skill import Skill


def returned_error(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a handler that can return `{"status": "error"}` without `envelope: true`."""
    module = parsed_handler(skill)
    if module is None or skill.manifest.envelope:
        return
    for value in _possible_results(handler_name(skill), top_level_functions(module)):
        if any(_is_failure_word(status) for status in _statuses(value)):
            message = "The handler returns an error status, which clients and the log take for a success."
            fix = "Add `envelope: true` to the manifest, or raise SkillError."
            yield Fault(skill.name, skill.code.path(skill.code.entry), value.lineno, message, fix)
            return


def _possible_results(name: str, functions: dict[str, Function]) -> list[ast.expr]:
    """Return the expressions that a function may return, also by way of its variables and of other functions."""
    results = []
    names = [name]
    for function_name in names:  # The list grows as it is walked.
        if function_name not in functions:
            continue
        for value in _returned(functions[function_name]):
            results.append(value)
            if isinstance(value, ast.Call) and isinstance(value.func, ast.Name) and value.func.id not in names:
                names.append(value.func.id)
    return results


def _returned(function: Function) -> list[ast.expr]:
    """Return the expressions in a function's `return` statements, and those that they lead to."""
    values = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
    assigned = _assigned_values(function)
    for value in values:  # The list grows as it is walked.
        match value:
            case ast.Await():
                values.append(value.value)
            case ast.IfExp():
                values += [value.body, value.orelse]
            case ast.Name():
                values += assigned.pop(value.id, [])
    return values


def _assigned_values(function: Function) -> dict[str, list[ast.expr]]:
    """Return, by variable, the expressions that a function assigns to it."""
    assigned: dict[str, list[ast.expr]] = {}
    for node in ast.walk(function):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if node.value:
                assigned.setdefault(name, []).append(node.value)
    return assigned


def _statuses(value: ast.expr) -> Iterator[ast.expr]:
    """Yield what `{"status": ...}` or a call such as `dict(status=...)` gives as the status."""
    if isinstance(value, ast.Dict):
        for key, member in zip(value.keys, value.values, strict=True):
            if isinstance(key, ast.Constant) and key.value == "status":
                yield member
    elif isinstance(value, ast.Call):
        for keyword in value.keywords:
            if keyword.arg == "status":
                yield keyword.value


def _is_failure_word(status: ast.expr) -> bool:
    if isinstance(status, ast.IfExp):
        return _is_failure_word(status.body) or _is_failure_word(status.orelse)
    return isinstance(status, ast.Constant) and str(status.value).lower() in FAILURE_STATUSES
