"""A workflow's steps as they are written, and the graph that they make."""

import graphlib
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from skillrack.expressions.expression import Expression
from skillrack.expressions.template import Template, Text, expressions, parse
from skillrack.models import NAME, Listed, Model, SkillName
from skillrack.problems import BadValue, KeyPath, did_you_mean, format_key_path, show_value


class Fallback(Model):
    skill: SkillName
    arguments: dict[str, Any] | None = Field(None, alias="with")


def _on_error(value: Any) -> Any:
    if isinstance(value, str):
        return {"fail": None, "continue": {"skill": "continue"}}.get(value.strip().lower(), {"skill": value})
    if isinstance(value, dict) and "fallback" in value:
        return {"skill" if key == "fallback" else key: item for key, item in value.items()}
    return value


class StepSpec(Model):
    id: SkillName | None = None
    skill: str
    choices: Annotated[tuple[SkillName, ...], Listed] = ()
    arguments: dict[str, Any] | str | None = Field(None, alias="with")
    after: Annotated[tuple[SkillName, ...], Listed] = ()
    when: str | bool = True
    for_each: str | list[Any] | None = None
    concurrency: int = Field(4, ge=1, le=64)
    on_error: Annotated[Fallback | None, BeforeValidator(_on_error)] = None


@dataclass(frozen=True)
class Step:
    id: str
    at: KeyPath
    skill: Template
    choices: tuple[str, ...]
    """Every skill that `skill` can come to."""
    arguments: Template
    when: Template
    for_each: Template
    concurrency: int
    continues: bool
    fallback: str | None
    fallback_arguments: Template
    needs: tuple[str, ...]

    @property
    def is_certain(self) -> bool:
        """Whether the workflow cannot succeed without it."""
        return self.when is True and self.for_each is None and not (self.continues or self.fallback)

    @property
    def filters_items(self) -> bool:
        return any(path[:1] == ("item",) for _, each in expressions(self.when) for path in each.refers_to)


@dataclass(frozen=True)
class Workflow:
    steps: tuple[Step, ...]
    output: Template

    @property
    def callees(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for step in self.steps for name in (*step.choices, step.fallback) if name))


def read_workflow(written: tuple[StepSpec, ...], output: Any, inputs: list[str]) -> Workflow:
    """Raises `BadValue` for whatever is wrong without regard to other skills."""
    ids: list[str] = []
    for index, each in enumerate(written):
        ids.append(each.id or each.skill)
        if not NAME.fullmatch(ids[-1]) or ids[-1] in ids[:-1]:
            raise BadValue(("steps", index, "id"), f"steps[{index}] needs an id of its own, got {show_value(ids[-1])}.")
    known = {"input": inputs, "steps": ids}
    steps = tuple(_step(each, ids[index], ("steps", index), known) for index, each in enumerate(written))
    try:
        graphlib.TopologicalSorter({step.id: step.needs for step in steps}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        reason = f"the steps wait for each other in a cycle: {' -> '.join(cycle)}. Remove one of these references."
        raise BadValue(("steps", ids.index(cycle[0])), reason) from None
    template = Expression(f'steps."{ids[-1]}"') if output is None else parse(output, ("output",))
    _references(template, ("output",), known, may_take_all=True)
    return Workflow(steps, template)


def _step(written: StepSpec, id: str, at: KeyPath, known: dict[str, list[str]]) -> Step:
    skill, fallback = parse(written.skill, (*at, "skill")), written.on_error
    if isinstance(skill, str) == bool(written.choices) or (isinstance(skill, str) and not NAME.fullmatch(skill)):
        reason = "must be a skill's name, or an expression with `choices` listing the names that it may come to."
        raise BadValue((*at, "skill"), f"{format_key_path((*at, 'skill'))} {reason}")
    continues = bool(fallback and fallback.skill == "continue")
    arguments = _whole(written.arguments or {}, (*at, "with"))
    own_arguments = fallback and fallback.arguments is not None
    fallback_arguments = (
        parse(fallback.arguments, (*at, "on_error", "with")) if fallback and own_arguments else arguments
    )
    when, for_each = (_whole(getattr(written, key), (*at, key)) for key in ("when", "for_each"))
    for index, other in enumerate(written.after):
        if other not in known["steps"]:
            raise BadValue((*at, "after", index), f'there is no step "{other}". {did_you_mean(other, known["steps"])}')
    needs = [*written.after, *_references(for_each, (*at, "for_each"), known)]
    parts = {("skill",): skill, ("with",): arguments, ("when",): when, ("on_error", "with"): fallback_arguments}
    for keys, template in parts.items():
        needs += _references(template, (*at, *keys), known, has_item=for_each is not None)
    return Step(
        id,
        at,
        skill,
        written.choices or (skill,),
        arguments,
        when,
        for_each,
        written.concurrency,
        continues,
        fallback.skill if fallback and not continues else None,
        fallback_arguments,
        tuple(dict.fromkeys(needs)),
    )


def _whole(value: Any, at: KeyPath) -> Template:
    """Where text makes no sense, a string is one expression. As text, "${a} == 1" would always count as true."""
    if isinstance(value, str):
        value = value.strip() if "${" in value else f"${{{value}}}"
    if isinstance(template := parse(value, at), Text | str):
        raise BadValue(
            at, f"{format_key_path(at)} must be one expression, such as \"${{steps.order.state == 'paid'}}\"."
        )
    return template


def _references(
    template: Template, at: KeyPath, known: dict[str, list[str]], *, has_item: bool = False, may_take_all: bool = False
) -> list[str]:
    """The steps that a template refers to."""
    found = []
    for location, expression in expressions(template, at):
        for path in expression.filters_by:
            if (path[1:] and path[1] in known.get(path[0], ())) or (has_item and path[:1] == ("item",)):
                told = f"{format_key_path(location)} uses {'.'.join(path)} inside [?...], where only the list's own items are seen"
                raise BadValue(location, f"{told}, so it would be null. Filter with for_each and when.")
        for path in expression.refers_to:
            told = f"{format_key_path(location)} refers to {'.'.join(path) or 'everything'}"
            if path in ((), ("steps",)):
                if not may_take_all:
                    raise BadValue(location, f"{told}. Name a step, as in steps.{known['steps'][0]}.")
            elif path[0] not in known and not (path[0] == "item" and has_item):
                hint = "Only a step with for_each has an item." if path[0] == "item" else "Start with input or steps."
                raise BadValue(location, f"{told}. {hint} Text goes in 'single quotes', and true in `backticks`.")
            elif path[0] in known and path[1:] and path[1] not in known[path[0]]:
                what = "parameter" if path[0] == "input" else "step"
                raise BadValue(
                    location, f"{told}, but there is no such {what}. {did_you_mean(path[1], known[path[0]])}"
                )
            elif path[0] == "steps":
                found.append(path[1])
    return found
