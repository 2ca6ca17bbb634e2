"""Checks that an argument which a language model proposes comes from the user's message."""

import re
import unicodedata
from typing import Any

from skillrack.schema.shape import Node
from skillrack.search.ask import mentions
from skillrack.search.ask.number_fit import NumberJudge
from skillrack.search.ask.parameter import Parameter, holds_identifier
from skillrack.search.ask.quantities import quantities

# An identifier must stand whole in the message: U9 is not in "U9.5" or in "X-U9".
_IDENTIFIER_START = r"(?<![a-z0-9_@+])(?<![a-z0-9][.'-])"
_IDENTIFIER_END = r"(?![a-z0-9_@]|[.-][a-z0-9])"


class GroundingCheck:
    """Checks proposed arguments against one message.

    Models make up ids and addresses, and copy them from descriptions, so these must be in the message. With
    `is_strict`, every value must be: that is for a model that has seen earlier turns, and could copy from them.
    """

    def __init__(self, message: str, *, is_strict: bool) -> None:
        self._message = unicodedata.normalize("NFKC", message)
        self._text = mentions.to_half_width(message)
        self._quantities = list(quantities(self._text))
        self._is_strict = is_strict

    def passes(self, parameter: Parameter, value: Any) -> bool:
        """Return whether the value can be trusted to be what the message gives for the parameter."""
        if self._counts_something_else(parameter, value):
            return False
        return self._has(parameter.name, parameter.node, value)

    def _counts_something_else(self, parameter: Parameter, value: Any) -> bool:
        """Return whether a number can only have come from something else in the message, such as "3 days ago".

        A model may work a sum of money out, but only from a number that could be one.
        """
        if isinstance(value, bool) or value == parameter.node.get("default"):
            return False
        judge = NumberJudge(self._text, parameter, purpose="")
        kind = judge.measure.kind
        sources = [each for each in self._quantities if parameter.coerce_number(each.mention.value) == value]
        if not sources and kind == "money" and isinstance(value, int | float):
            return all(judge.is_about_something_else(quantity) for quantity in self._quantities)
        if not sources or kind in ("unit", "identifier"):
            return False
        if kind == "unknown":
            return all(quantity.is_past for quantity in sources)
        return all(judge.is_about_something_else(quantity) for quantity in sources)

    def _has(self, name: str, node: Node, value: Any) -> bool:
        if isinstance(value, list):
            item_node = node.get("items") or {}
            return all(self._has(name, item_node, item) for item in value)
        if isinstance(value, dict):
            properties = node.get("properties", {})
            return all(self._has(key, properties.get(key, {}), item) for key, item in value.items())

        if value in (None, node.get("default")):
            return True
        if holds_identifier(name, node):
            pattern = _IDENTIFIER_START + re.escape(str(value)) + _IDENTIFIER_END
            return re.search(pattern, self._message, re.IGNORECASE) is not None
        return not self._is_strict or self._spells_out(value)

    def _spells_out(self, value: Any) -> bool:
        if isinstance(value, bool):
            return False
        if isinstance(value, str):
            return unicodedata.normalize("NFKC", value).casefold() in self._message.casefold()
        return any(quantity.mention.value == value for quantity in self._quantities)
