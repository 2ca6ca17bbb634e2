"""Chooses among the routed skills and fills in arguments: by the model if there is one, else by rules."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from skillrack.load.skill import Skill
from skillrack.route import rules
from skillrack.route.model import Model, Unusable
from skillrack.search.terms import name_words


@dataclass(frozen=True)
class Decision:
    skill: Skill | None
    """None if the user has to choose."""
    arguments: dict[str, Any]
    by: Literal["model", "rules"]
    trouble: str | None = None
    """Why the model's word was not taken."""


async def decide(message: str, offered: Sequence[Skill], clear: Skill | None, model: Model | None) -> Decision:
    """`clear` is the skill that the search leaves no doubt about."""
    today, trouble = date.today(), None
    if model and offered:
        try:
            skill, proposed = await model.choose(message, offered, today)
        except Unusable as unusable:
            trouble = str(unusable)
        else:
            if skill is None:
                return Decision(None, {}, "model")
            by_rules = rules.extract(skill.parameters, message, today)
            return Decision(skill, by_rules | _believed(skill, proposed, message), "model")
    return Decision(clear, rules.extract(clear.parameters, message, today) if clear else {}, "rules", trouble)


def _believed(skill: Skill, proposed: dict[str, Any], message: str) -> dict[str, Any]:
    """Models make up ids, and copy them from descriptions. One counts only if it is in the message."""
    said, believed = unicodedata.normalize("NFKC", message), {}
    for parameter in rules.parameters_of(skill.parameters):
        if (value := parameter.take(proposed.get(parameter.name))) is None:
            continue
        is_id = (
            name_words(parameter.name)[-1:] == ["id"]
            or parameter.node.get("format") in ("email", "uri", "uuid")
            or "pattern" in parameter.node
        )
        if not is_id or re.search(rf"(?<![a-z0-9]){re.escape(str(value))}(?![a-z0-9])", said, re.IGNORECASE):
            believed[parameter.name] = value
    return believed
