"""Turns the `steps` of a manifest into a `Workflow`: a graph of steps whose expressions are parsed and checked.

A `Template` is JSON data in which a string may be one `${...}` `Expression`, or a `Text` that mixes words with them.
"""

import graphlib
from dataclasses import dataclass, replace
from typing import Any

from skillrack.expressions.expression import Expression
from skillrack.expressions.template import Template, Text, expressions, parse
from skillrack.kinds.workflow.references import Scope, check_references
from skillrack.models import NAME
from skillrack.problems import BadValue, KeyPath, did_you_mean, format_key_path, show_value
from skillrack.skills.step_spec import StepSpec


@dataclass(frozen=True)
class Step:
    """One step of a workflow: a call of another skill, perhaps conditional or repeated."""

    id: str
    key_path: KeyPath
    """Its key path in the manifest."""
    skill: Template
    """The name of the skill to call, or an expression that gives it."""
    choices: tuple[str, ...]
    """Every name that `skill` can give."""
    arguments: Template
    when: Template
    """The condition for running it: True if it has none."""
    for_each: Template
    """The list to repeat it over, or None if it runs once."""
    concurrency: int
    """How many items of `for_each` run at a time."""
    continues: bool
    """Whether the workflow goes on if it fails."""
    fallback: str | None
    """The skill to call if it fails."""
    fallback_arguments: Template
    needs: tuple[str, ...]
    """The ids of the steps that it waits for: those under `after`, and those that its expressions read."""

    @property
    def is_certain(self) -> bool:
        """Whether the workflow cannot succeed without it."""
        runs_exactly_once = self.when is True and self.for_each is None
        return runs_exactly_once and not self.continues and not self.fallback

    @property
    def filters_items(self) -> bool:
        """Whether `when` reads `item`, and so decides for each item rather than for the whole step."""
        for _, expression in expressions(self.when):
            if any(path[:1] == ("item",) for path in expression.refers_to):
                return True
        return False


@dataclass(frozen=True)
class Workflow:
    """A workflow's steps in the order that they are written, and the template of its result."""

    steps: tuple[Step, ...]
    output: Template

    @property
    def callees(self) -> tuple[str, ...]:
        """The name of each skill that it may call, once."""
        names: list[str] = []
        for step in self.steps:
            names.extend(step.choices)
            if step.fallback:
                names.append(step.fallback)
        return tuple(dict.fromkeys(names))


def read_workflow(specs: tuple[StepSpec, ...], output: Any, inputs: list[str]) -> Workflow:
    """Build a workflow from a manifest's `steps` and `output`. `inputs` are the names of its parameters.

    Raises `BadValue` for whatever is wrong without regard to other skills. `fit.py` checks the rest.
    """
    step_ids = _read_ids(specs)
    scope = Scope(inputs, step_ids)
    steps = []
    for index, spec in enumerate(specs):
        steps.append(_read_step(spec, step_ids[index], ("steps", index), scope))
    _check_no_cycle(steps, step_ids)

    if output is None:
        last_id = step_ids[-1]
        output_template = Expression(f'steps."{last_id}"')
    else:
        output_template = parse(output, ("output",))
    check_references(output_template, ("output",), replace(scope, allows_all_steps=True))
    return Workflow(tuple(steps), output_template)


def _read_ids(specs: tuple[StepSpec, ...]) -> list[str]:
    """Return the id of each step, which defaults to the name of its skill."""
    step_ids = []
    for index, spec in enumerate(specs):
        step_id = spec.id or spec.skill
        if not NAME.fullmatch(step_id) or step_id in step_ids:
            raise BadValue(("steps", index, "id"), f"steps[{index}] needs an id of its own, got {show_value(step_id)}.")
        step_ids.append(step_id)
    return step_ids


def _check_no_cycle(steps: list[Step], step_ids: list[str]) -> None:
    needs_by_id = {step.id: step.needs for step in steps}
    try:
        graphlib.TopologicalSorter(needs_by_id).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        reason = f"the steps wait for each other in a cycle: {' -> '.join(cycle)}. Remove one of these references."
        raise BadValue(("steps", step_ids.index(cycle[0])), reason) from None


def _read_step(spec: StepSpec, step_id: str, key_path: KeyPath, scope: Scope) -> Step:
    """Parse a step's expressions, and work out from them which steps it waits for."""
    skill = _parse_skill(spec, (*key_path, "skill"))
    arguments = _parse_non_text(spec.arguments or {}, (*key_path, "with"))

    continues = False
    fallback = None
    fallback_arguments = arguments
    if spec.on_error:
        continues = spec.on_error.skill == "continue"
        if not continues:
            fallback = spec.on_error.skill
        if spec.on_error.arguments is not None:
            fallback_arguments = parse(spec.on_error.arguments, (*key_path, "on_error", "with"))

    when = _parse_non_text(spec.when, (*key_path, "when"))
    for_each = _parse_non_text(spec.for_each, (*key_path, "for_each"))

    _check_after(spec.after, (*key_path, "after"), scope.step_ids)
    needs = list(spec.after)
    needs += check_references(for_each, (*key_path, "for_each"), scope)
    item_scope = replace(scope, has_item=for_each is not None)
    needs += check_references(skill, (*key_path, "skill"), item_scope)
    needs += check_references(arguments, (*key_path, "with"), item_scope)
    needs += check_references(when, (*key_path, "when"), item_scope)
    needs += check_references(fallback_arguments, (*key_path, "on_error", "with"), item_scope)

    return Step(
        id=step_id,
        key_path=key_path,
        skill=skill,
        choices=spec.choices or (skill,),
        arguments=arguments,
        when=when,
        for_each=for_each,
        concurrency=spec.concurrency,
        continues=continues,
        fallback=fallback,
        fallback_arguments=fallback_arguments,
        needs=tuple(dict.fromkeys(needs)),
    )


def _parse_skill(spec: StepSpec, key_path: KeyPath) -> Template:
    """Parse a step's `skill`, which is a name without `choices` or an expression with them."""
    skill = parse(spec.skill, key_path)
    if isinstance(skill, str):
        if NAME.fullmatch(skill) and not spec.choices:
            return skill
    elif spec.choices:
        return skill
    reason = (
        "must be a skill's name, as `skillrack list` shows it, "
        "or an expression with `choices` listing the names that it may come to."
    )
    raise BadValue(key_path, f"{format_key_path(key_path)} {reason}")


def _parse_non_text(value: Any, key_path: KeyPath) -> Template:
    """Parse the value of a key where text makes no sense. A string there is one expression, with or without `${}`.

    As text, "${a} == 1" would always count as true, so it is refused.
    """
    if isinstance(value, str) and "${" in value:
        value = value.strip()
    elif isinstance(value, str):
        value = "${" + value + "}"
    template = parse(value, key_path)
    if isinstance(template, Text | str):
        example = "${steps.order.state == 'paid'}"
        raise BadValue(key_path, f'{format_key_path(key_path)} must be one expression, such as "{example}".')
    return template


def _check_after(after: tuple[str, ...], key_path: KeyPath, step_ids: list[str]) -> None:
    for index, step_id in enumerate(after):
        if step_id not in step_ids:
            raise BadValue((*key_path, index), f'there is no step "{step_id}". {did_you_mean(step_id, step_ids)}')
