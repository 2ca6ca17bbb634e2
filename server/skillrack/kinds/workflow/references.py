"""Checks the names that a workflow's expressions use, and finds which steps they depend on.

An expression can read `input.PARAMETER` and `steps.ID`. In a step with `for_each` it can also read `item`.
A `Path` is the first names of such a reference, as in `("steps", "order")`. An empty one reads the whole scope.
"""

from dataclasses import dataclass

from skillrack.expressions.syntax_tree import Path
from skillrack.expressions.template import Template, expressions
from skillrack.problems import BadValue, KeyPath, did_you_mean, format_key_path


@dataclass(frozen=True)
class Scope:
    """The names that the expressions in one part of a workflow may use."""

    inputs: list[str]
    step_ids: list[str]
    has_item: bool = False
    allows_all_steps: bool = False
    """Whether `steps` may be read as a whole. Only the output may, since a step would have to wait for itself."""

    def names_under(self, root: str) -> list[str]:
        """Return the names that may follow `input` or `steps`. Any other root has none."""
        if root == "input":
            return self.inputs
        if root == "steps":
            return self.step_ids
        return []


def check_references(template: Template, key_path: KeyPath, scope: Scope) -> list[str]:
    """Raise `BadValue` if a template uses a name that is not in scope. Return the ids of the steps that it reads."""
    step_ids = []
    for expression_key_path, expression in expressions(template, key_path):
        for path in expression.filters_by:
            _check_filter_path(path, expression_key_path, scope)
        for path in expression.refers_to:
            mistake = _mistake_in_path(path, scope)
            if mistake:
                target = ".".join(path) or "everything"
                reason = f"{format_key_path(expression_key_path)} refers to {target}{mistake}"
                raise BadValue(expression_key_path, reason)
            if len(path) > 1 and path[0] == "steps":
                step_ids.append(path[1])
    return step_ids


def _check_filter_path(path: Path, key_path: KeyPath, scope: Scope) -> None:
    """Refuse a name from the scope inside `[?...]`. JMESPath would look for it in the list's items, and find null."""
    names_input_or_step = len(path) > 1 and path[1] in scope.names_under(path[0])
    names_item = scope.has_item and path[:1] == ("item",)
    if names_input_or_step or names_item:
        reason = (
            f"{format_key_path(key_path)} uses {'.'.join(path)} inside [?...], where only the list's own items are "
            "seen, so it would be null. Filter with for_each and when."
        )
        raise BadValue(key_path, reason)


def _mistake_in_path(path: Path, scope: Scope) -> str | None:
    """Say what is wrong with a path, in words that follow "refers to PATH", or return None if it is in scope."""
    if path in ((), ("steps",)):
        if scope.allows_all_steps:
            return None
        return f". Name a step, as in steps.{scope.step_ids[0]}."

    root = path[0]
    quoting_hint = "Text goes in 'single quotes', and true in `backticks`."
    if root == "item":
        if scope.has_item:
            return None
        return f". Only a step with for_each has an item. {quoting_hint}"
    if root not in ("input", "steps"):
        return f". Start with input or steps. {quoting_hint}"

    known = scope.names_under(root)
    if len(path) == 1 or path[1] in known:
        return None
    noun = "parameter" if root == "input" else "step"
    return f", but there is no such {noun}. {did_you_mean(path[1], known)}"
