"""Chooses among the skills that a search found and fills in arguments: by the model if there is one, else by rules.

The message is the user's request to `skillrack ask`. The model is a language model, if the config names one. The rules
need none: they match dates, codes, numbers and the like in the message to the schema of the skill's parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from skillrack.search import texts
from skillrack.search.ask import rules
from skillrack.search.ask.endpoint import Unusable
from skillrack.search.ask.grounding import GroundingCheck
from skillrack.search.ask.model import Model
from skillrack.search.history import History
from skillrack.skills.skill import Skill


@dataclass(frozen=True)
class Decision:
    """The skill to call for a request, and the arguments that could be taken from the request."""

    skill: Skill | None
    """None if the user has to choose."""
    arguments: dict[str, Any]
    by: Literal["model", "rules"]
    trouble: str | None = None
    """Why the model's answer was not used."""
    doubts: tuple[str, ...] = ()
    """The parameters for which the model proposed something that could not be used."""


async def decide(
    message: str, offered: Sequence[Skill], clear: Skill | None, model: Model | None, turns: History = ()
) -> Decision:
    """Choose one of the offered skills, and take its arguments from the message.

    `clear` is the search's undoubted winner, if it has one. Rules can choose only that one, while the model may choose
    any that is offered. `turns` are the earlier ones that bear on the message, which help the model choose.
    """
    today = date.today()
    if model is None or not offered:
        return _decide_by_rules(clear, message, today)
    try:
        skill, proposed = await model.choose(message, turns, offered, today)
    except Unusable as unusable:
        return _decide_by_rules(clear, message, today, trouble=str(unusable))
    if skill is None:
        return Decision(skill=None, arguments={}, by="model")
    return check_proposal(skill, proposed, message, turns, today)


def _decide_by_rules(skill: Skill | None, message: str, today: date, trouble: str | None = None) -> Decision:
    arguments = {}
    if skill:
        arguments = rules.extract(skill.parameters, message, today, texts.purpose(skill))
    return Decision(skill, arguments, by="rules", trouble=trouble)


def check_proposal(skill: Skill, proposed: dict[str, Any], message: str, turns: History, today: date) -> Decision:
    """Keep the model's arguments that are usable, and let rules supply the rest.

    Rules add nothing optional that the model chose to leave out.
    """
    grounding = GroundingCheck(message, is_strict=bool(turns))
    by_rules = rules.extract(skill.parameters, message, today, texts.purpose(skill))
    arguments = {}
    doubts = []
    for parameter in rules.parameters_of(skill.parameters):
        name = parameter.name
        if proposed.get(name) is None:
            if parameter.is_required and name in by_rules:
                arguments[name] = by_rules[name]
            continue

        value = parameter.coerce(proposed[name])
        if value is not None and grounding.passes(parameter, value):
            arguments[name] = value
        elif name in by_rules:
            arguments[name] = by_rules[name]
        else:
            doubts.append(name)
    return Decision(skill, arguments, by="model", doubts=tuple(doubts))
