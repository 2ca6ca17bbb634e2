"""Chooses among the routed skills and fills in arguments: by the model if there is one, else by rules."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from skillrack.schema.shape import Node
from skillrack.search.ask import rules
from skillrack.search.ask.model import Model, Unusable
from skillrack.search.terms import name_words
from skillrack.skills.skill import Skill

_IDS = ("id", "uuid", "email", "uri", "url")


@dataclass(frozen=True)
class Decision:
    skill: Skill | None
    """None if the user has to choose."""
    arguments: dict[str, Any]
    by: Literal["model", "rules"]
    trouble: str | None = None
    """Why the model's word was not taken."""
    doubts: tuple[str, ...] = ()
    """The parameters for which it proposed something that could not be used."""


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
            return _checked(skill, proposed, message, today)
    return Decision(clear, rules.extract(clear.parameters, message, today) if clear else {}, "rules", trouble)


def _checked(skill: Skill, proposed: dict[str, Any], message: str, today: date) -> Decision:
    """Rules mend what the model got wrong. They add nothing optional that it chose to leave out."""
    said, by_rules = unicodedata.normalize("NFKC", message), rules.extract(skill.parameters, message, today)
    arguments, doubts = {}, []
    for parameter in rules.parameters_of(skill.parameters):
        name, is_proposed = parameter.name, proposed.get(parameter.name) is not None
        value = parameter.take(proposed[name]) if is_proposed else None
        if value is not None and _is_grounded(name, parameter.node, value, said):
            arguments[name] = value
        elif name in by_rules and (is_proposed or parameter.is_required):
            arguments[name] = by_rules[name]
        elif is_proposed:
            doubts.append(name)
    return Decision(skill, arguments, "model", doubts=tuple(doubts))


def _is_grounded(name: str, node: Node, value: Any, said: str) -> bool:
    """Models make up ids and addresses, and copy them from descriptions. One counts only if it is in the message."""
    if isinstance(value, list):
        return all(_is_grounded(name, node.get("items") or {}, each, said) for each in value)
    if isinstance(value, dict):
        return all(
            _is_grounded(key, node.get("properties", {}).get(key, {}), each, said) for key, each in value.items()
        )
    is_id = "".join(name_words(name)[-1:]).removesuffix("s") in _IDS or node.get("format") in _IDS or "pattern" in node
    whole = rf"(?<![a-z0-9_@+])(?<![a-z0-9][.'-]){re.escape(str(value))}(?![a-z0-9_@]|[.-][a-z0-9])"
    return not is_id or value in (None, node.get("default")) or bool(re.search(whole, said, re.IGNORECASE))
