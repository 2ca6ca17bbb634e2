"""Takes arguments from a message by rules drawn from the schema. What is ambiguous is left for the user to supply.

The message is a user's request to `skillrack ask`, and the schema is that of the chosen skill's parameters. A mention
is a stretch of the message that could be a value: a date, a number, an option, a quotation, or a code such as A-1001.
"""

import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any

from skillrack import limits
from skillrack.schema.schema import Schema
from skillrack.search.ask import mentions
from skillrack.search.ask.mentions import MASK, Mention
from skillrack.search.ask.pairing import pair_up
from skillrack.search.ask.parameter import Parameter

# Chinese keyboards type full-width letters, digits and spaces. Each becomes one ASCII character, so positions hold.
_TO_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
# The formats whose values are one word with no spaces. Here such a word is called a code.
_CODE_FORMATS = ("date-time", "time", "email", "uri", "uuid", "ipv4", "ipv6")
# What shows that unquoted text has ended: the message's end, a break, the next `name=`, or a value already taken.
_END_OF_TEXT = re.compile(rf"[\s,;]*($|[;。]|[^\s,]+ ?[=:]|{MASK})")
# A leftover code counts as a value only if it has one of these, so A-1001 does and USD does not.
_SIGN_OF_VALUE = re.compile(r"[\d*@/]")


def parameters_of(schema: Schema) -> list[Parameter]:
    """Return a `Parameter` for each property of a skill's schema of parameters."""
    required = schema.json.get("required", ())
    parameters = []
    for name, node in schema.json["properties"].items():
        parameters.append(Parameter(name, node, is_required=name in required))
    return parameters


def extract(schema: Schema, message: str, today: date) -> dict[str, Any]:
    """Return the arguments that a message gives beyond doubt. Each one fits its parameter's schema."""
    extraction = _Extraction(parameters_of(schema), message[: limits.QUERY_CHARS])
    extraction.run(today)
    return extraction.arguments


def leftover_values(schema: Schema, message: str, today: date) -> list[str]:
    """Return the parts of a message that look like values, but that `extract` gives to no parameter."""
    parameters = parameters_of(schema)
    message = message[: limits.QUERY_CHARS]
    extraction = _Extraction(parameters, message)
    extraction.run(today)
    rest = message
    for mention in extraction.used:
        rest = mentions.mask(rest, mention)

    left_over = list(mentions.quotations(rest))
    for code in mentions.codes(rest.translate(_TO_HALF_WIDTH)):
        if _SIGN_OF_VALUE.search(code.value):
            left_over.append(code)
    left_over.extend(mentions.in_words(rest))
    for parameter in parameters:
        left_over.extend(mentions.options(rest, parameter.options))

    texts = []
    for mention in left_over:
        if MASK not in mention.value:  # A quotation may have a value in it that was taken.
            texts.append(rest[mention.start : mention.end])
    return texts


class _Extraction:
    """One pass over a message, in which each value that goes to a parameter is masked out for the later rules."""

    def __init__(self, parameters: list[Parameter], message: str) -> None:
        self.arguments: dict[str, Any] = {}
        self.used: list[Mention] = []
        """The mentions that the arguments came from."""
        self._unfilled = list(parameters)
        self._original = message
        self._text = message.translate(_TO_HALF_WIDTH)
        """The whole message, with ASCII in place of full-width characters."""
        self._rest = self._text
        """The same, with what parameters have taken masked out."""

    def run(self, today: date) -> None:
        """Apply the rules, from those that leave the least doubt to those that leave the most."""
        for parameter in list(self._unfilled):
            self._fill_if_assigned(parameter)

        self._fill(_takes_formatted_code, mentions.codes(self._rest))
        dates = list(mentions.dates(self._rest, today))
        self._fill(_takes_date, dates)
        self._fill(_takes_pattern, mentions.codes(self._rest))
        self._fill(_takes_option, mentions.options(self._rest, self._unfilled_options()))

        quotations = self._untouched_quotations()
        for mention in dates + quotations:  # The digits in these are no quantities.
            self._rest = mentions.mask(self._rest, mention)
        self._fill(_takes_number, mentions.numbers(self._rest), is_loose=True)
        self._fill(_takes_free_text, quotations, is_loose=True)

    def _fill_if_assigned(self, parameter: Parameter) -> None:
        """Fill a parameter that the message assigns exactly once, as in city=Paris or city: "New York"."""
        pattern = rf"{parameter.name_pattern} ?[=:] ?(?:{mentions.QUOTED}|(?P<unquoted>[^\s,;。]+))"
        matches = list(re.finditer(pattern, self._rest, re.IGNORECASE))
        if len(matches) != 1:
            return
        [match] = matches

        if match["unquoted"] is None:
            start, end = match.span(match.lastindex or 0)
            text = self._original[start:end]  # A quotation keeps its full-width characters.
        elif parameter.is_free_text and not _END_OF_TEXT.match(self._rest, match.end()):
            return  # In "subject: lunch is late", there is no telling where the value ends.
        else:
            text = match["unquoted"].rstrip(".?!")

        value = parameter.coerce(text)
        if value is not None:
            mention = Mention(text, match.start(), match.end())
            self._assign(parameter, value, mention)

    def _fill(self, takes: Callable[[Parameter], bool], found: Iterable[Mention], *, is_loose: bool = False) -> None:
        """Share mentions of one kind among the unfilled parameters that take that kind.

        A mention goes to the parameter whose name stands beside it or, failing that, to the one that it fits.
        With `is_loose`, nearly any mention fits, so only the name counts, unless there is no other choice.
        """
        parameters = [parameter for parameter in self._unfilled if takes(parameter)]
        for pair in pair_up(self._text, parameters, list(found), is_loose=is_loose):
            self._assign(pair.parameter, pair.value, pair.mention)

    def _assign(self, parameter: Parameter, value: Any, mention: Mention) -> None:
        self.arguments[parameter.name] = value
        self._unfilled.remove(parameter)
        self.used.append(mention)
        self._rest = mentions.mask(self._rest, mention)

    def _unfilled_options(self) -> list[str]:
        options: set[str] = set()
        for parameter in self._unfilled:
            options.update(parameter.options)
        return sorted(options)

    def _untouched_quotations(self) -> list[Mention]:
        """Return the quotations, as they were typed, of which no part has gone to a parameter."""
        untouched = []
        for quotation in mentions.quotations(self._original):
            if MASK not in self._rest[quotation.start : quotation.end]:
                untouched.append(quotation)
        return untouched


def _takes_formatted_code(parameter: Parameter) -> bool:
    return parameter.node.get("format") in _CODE_FORMATS


def _takes_date(parameter: Parameter) -> bool:
    return parameter.node.get("format") == "date"


def _takes_pattern(parameter: Parameter) -> bool:
    return "pattern" in parameter.node


def _takes_option(parameter: Parameter) -> bool:
    return bool(parameter.options)


def _takes_number(parameter: Parameter) -> bool:
    return "integer" in parameter.types or "number" in parameter.types


def _takes_free_text(parameter: Parameter) -> bool:
    return parameter.is_free_text
