"""Chooses among the skills that a search found and fills in arguments: by the model if there is one, else by rules.

The message is the user's request to `skillrack ask`. The model is a language model, if the config names one. The rules
need none: they match dates, codes, numbers and the like in the message to the schema of the skill's parameters.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from skillrack.schema.shape import Node
from skillrack.search.ask import rules
from skillrack.search.ask.endpoint import Unusable
from skillrack.search.ask.model import Model
from skillrack.search.terms import name_words
from skillrack.skills.skill import Skill

# A parameter holds an identifier if its name ends in one of these, or it has one as its format.
_IDENTIFIER_WORDS = ("id", "uuid", "email", "uri", "url")
# An identifier must stand whole in the message: U9 is not in "U9.5" or in "X-U9".
_IDENTIFIER_START = r"(?<![a-z0-9_@+])(?<![a-z0-9][.'-])"
_IDENTIFIER_END = r"(?![a-z0-9_@]|[.-][a-z0-9])"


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


async def decide(message: str, offered: Sequence[Skill], clear: Skill | None, model: Model | None) -> Decision:
    """Choose one of the offered skills, and take its arguments from the message.

    `clear` is the search's undoubted winner, if it has one. Rules can choose only that one, while the model may choose
    any that is offered.
    """
    today = date.today()
    if model is None or not offered:
        return _decide_by_rules(clear, message, today)
    try:
        skill, proposed = await model.choose(message, offered, today)
    except Unusable as unusable:
        return _decide_by_rules(clear, message, today, trouble=str(unusable))
    if skill is None:
        return Decision(skill=None, arguments={}, by="model")
    return _check_proposal(skill, proposed, message, today)


def _decide_by_rules(skill: Skill | None, message: str, today: date, trouble: str | None = None) -> Decision:
    arguments = {}
    if skill:
        arguments = rules.extract(skill.parameters, message, today)
    return Decision(skill, arguments, by="rules", trouble=trouble)


def _check_proposal(skill: Skill, proposed: dict[str, Any], message: str, today: date) -> Decision:
    """Keep the model's arguments that are usable, and let rules supply the rest.

    Rules add nothing optional that the model chose to leave out.
    """
    normalized_message = unicodedata.normalize("NFKC", message)
    by_rules = rules.extract(skill.parameters, message, today)
    arguments = {}
    doubts = []
    for parameter in rules.parameters_of(skill.parameters):
        name = parameter.name
        if proposed.get(name) is None:
            if parameter.is_required and name in by_rules:
                arguments[name] = by_rules[name]
            continue

        value = parameter.coerce(proposed[name])
        if value is not None and _is_grounded(name, parameter.node, value, normalized_message):
            arguments[name] = value
        elif name in by_rules:
            arguments[name] = by_rules[name]
        else:
            doubts.append(name)
    return Decision(skill, arguments, by="model", doubts=tuple(doubts))


def _is_grounded(name: str, node: Node, value: Any, message: str) -> bool:
    """Return whether every identifier in a value is in the message, or else is the default.

    Models make up ids and addresses, and copy them from descriptions.
    """
    if isinstance(value, list):
        item_node = node.get("items") or {}
        return all(_is_grounded(name, item_node, item, message) for item in value)
    if isinstance(value, dict):
        properties = node.get("properties", {})
        return all(_is_grounded(key, properties.get(key, {}), item, message) for key, item in value.items())

    if not _holds_identifier(name, node) or value in (None, node.get("default")):
        return True
    pattern = _IDENTIFIER_START + re.escape(str(value)) + _IDENTIFIER_END
    return re.search(pattern, message, re.IGNORECASE) is not None


def _holds_identifier(name: str, node: Node) -> bool:
    """Return whether a parameter takes an id, an address or a code, as `user_ids` does."""
    if "pattern" in node or node.get("format") in _IDENTIFIER_WORDS:
        return True
    words = name_words(name)
    if not words:
        return False
    return words[-1].removesuffix("s") in _IDENTIFIER_WORDS
