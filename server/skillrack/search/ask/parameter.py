"""Describes one of a skill's parameters, so that `skillrack ask` can find a value for it in a user's message."""

import re
from typing import Any, Literal

from skillrack import jsontext
from skillrack.schema.normalize import StepBudget, TooMuchWork
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, declared_types
from skillrack.search.terms import name_words

Side = Literal["from", "to"]
"""An end of a range or a conversion, as in "from km to miles"."""

_FROM_WORDS = frozenset({"from", "start", "begin", "since", "source", "origin", "base", "min", "after"})
_TO_WORDS = frozenset({"to", "end", "until", "target", "destination", "max", "before"})
# A parameter holds an identifier if its name ends in one of these, or it has one as its format.
_IDENTIFIER_WORDS = ("id", "uuid", "email", "uri", "url")
_STRING_RESTRICTIONS = frozenset({"enum", "pattern", "format", "const"})
_MAX_DESCRIPTION_CHARS = 1000
_MAX_STEPS = 10_000  # Bounds the work of tidying one value and filling in its defaults.


class Parameter:
    """A parameter, with what its name and schema say about the values that are meant for it."""

    def __init__(self, name: str, node: Node, *, is_required: bool) -> None:
        self.name = name
        self.is_required = is_required
        self.node = _unwrap_nullable(node)
        """Its JSON Schema."""
        self.types = set(declared_types(self.node)) - {"null"}
        self.options = [option for option in self.node.get("enum", ()) if isinstance(option, str)]
        self.is_free_text = self.types == {"string"} and _STRING_RESTRICTIONS.isdisjoint(self.node)
        self.is_identifier = holds_identifier(name, self.node)
        self.side = _side_of_name(name)
        """The end that its name suggests: "from" for `start_date`, "to" for `max_price`, and most often None."""
        self.name_pattern = _name_pattern(name, title=node.get("title", ""))
        """A regular expression for the parameter's name or title in a message. It has no groups."""
        self.title: str = node.get("title", "").lower()
        self.description: str = self.node.get("description", "")[:_MAX_DESCRIPTION_CHARS]
        self.wording = " ".join([*name_words(name), self.title, self.description.lower()]).strip()
        """Its name in words, its title and its description, in lower case."""
        self._schema = Schema(node)

    def coerce(self, value: Any) -> Any:
        """Return the value as the skill would get it, or None if it does not fit or would be slow to check."""
        try:
            value = self._schema.normalizer.normalize(value, StepBudget(_MAX_STEPS))
            if self._schema.is_cheap(jsontext.encode(value)) and self._schema.accepts(value):
                return value
        except (TooMuchWork, ValueError, RecursionError):
            pass
        return None

    def coerce_number(self, number: float | None) -> Any:
        """Do as `coerce` does, with the number written out if the parameter is a string."""
        if number is not None and self.types == {"string"}:
            return self.coerce(str(number))
        return self.coerce(number)


def holds_identifier(name: str, node: Node) -> bool:
    """Return whether a parameter takes an id, an address or a code, as `user_ids` does."""
    if "pattern" in node or node.get("format") in _IDENTIFIER_WORDS:
        return True
    words = name_words(name)
    if not words:
        return False
    return words[-1].removesuffix("s") in _IDENTIFIER_WORDS


def _unwrap_nullable(node: Node) -> Node:
    """Lift the keywords of X out of `anyOf: [X, null]`, which is how an optional parameter is often written."""
    branches = [branch for branch in node.get("anyOf", ()) if declared_types(branch) != ["null"]]
    if len(branches) != 1:
        return node
    return {**branches[0], **node}


def _side_of_name(name: str) -> Side | None:
    words = name_words(name)
    if _FROM_WORDS.intersection(words):
        return "from"
    if _TO_WORDS.intersection(words):
        return "to"
    return None


def _name_pattern(name: str, title: str) -> str:
    """Make a pattern that matches order_id as "order id", "order-id" or "orderid", and the title as well."""
    spellings = []
    words = name_words(name)
    if words:
        spellings.append("[ _.-]?".join(words))
    if title:
        spellings.append(re.escape(title.lower()))
    if not spellings:
        spellings.append(re.escape(name))
    return f"(?<![a-z0-9_])(?:{'|'.join(spellings)})"
