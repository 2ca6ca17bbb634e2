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
from skillrack.search.ask.measure import measure_of
from skillrack.search.ask.mentions import MASK, Mention
from skillrack.search.ask.number_fit import NumberJudge
from skillrack.search.ask.number_pairing import pair_numbers
from skillrack.search.ask.pairing import pair_up
from skillrack.search.ask.parameter import Parameter
from skillrack.search.ask.quantities import quantities
from skillrack.search.ask.shapes import example_shapes, shape_of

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


def extract(schema: Schema, message: str, today: date, purpose: str = "") -> dict[str, Any]:
    """Return the arguments that a message gives beyond doubt. Each one fits its parameter's schema.

    `purpose` is what the skill says that it does. Its words tell the request itself from what else the message says.
    """
    extraction = _Extraction(parameters_of(schema), message[: limits.QUERY_CHARS], purpose)
    extraction.run(today)
    return extraction.arguments


def leftover_values(schema: Schema, message: str, today: date, purpose: str = "") -> list[str]:
    """Return the parts of a message that look like values, but that `extract` gives to no parameter."""
    parameters = parameters_of(schema)
    message = message[: limits.QUERY_CHARS]
    extraction = _Extraction(parameters, message, purpose)
    extraction.run(today)
    rest = message
    for mention in extraction.used:
        rest = mentions.mask(rest, mention)

    left_over = list(mentions.quotations(rest))
    for code in mentions.codes(mentions.to_half_width(rest)):
        if _SIGN_OF_VALUE.search(code.value):
            left_over.append(code)
    left_over.extend(mentions.times_in_words(rest))
    for quantity in quantities(mentions.to_half_width(rest)):
        if not re.search(r"\d", quantity.written):  # Figures are among the codes.
            left_over.append(quantity.mention)
    for parameter in parameters:
        left_over.extend(mentions.options(rest, parameter.options))

    texts = []
    for mention in left_over:
        text = rest[mention.start : mention.end]
        if MASK not in text:  # A quotation may have a value in it that was taken.
            texts.append(text)
    return texts


class _Extraction:
    """One pass over a message, in which each value that goes to a parameter is masked out for the later rules."""

    def __init__(self, parameters: list[Parameter], message: str, purpose: str) -> None:
        self.arguments: dict[str, Any] = {}
        self.used: list[Mention] = []
        """The mentions that the arguments came from."""
        self._unfilled = list(parameters)
        self._purpose = purpose
        self._original = message
        self._text = mentions.to_half_width(message)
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
        self._fill_like_examples()

        quotations = self._untouched_quotations()
        for mention in dates + quotations:  # The digits in these are no quantities.
            self._rest = mentions.mask(self._rest, mention)
        self._fill_numbers()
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
        elif _takes_number(parameter) and self._number_goes_on(*match.span("unquoted")):
            return  # It is read with the other numbers.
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
        if not parameters:
            return
        candidates = list(found)
        if not is_loose:
            candidates = self._without_other_numbers(candidates, parameters)
        for pair in pair_up(self._text, parameters, candidates, is_loose=is_loose):
            self._assign(pair.parameter, pair.value, pair.mention)

    def _without_other_numbers(self, found: list[Mention], parameters: list[Parameter]) -> list[Mention]:
        """Leave out figures that count something else, or only begin a number.

        A pattern for digits fits the 3 of "3 days ago" and of 3千 too.
        """
        judges = [NumberJudge(self._text, parameter, self._purpose) for parameter in parameters]
        kept = found
        for quantity in quantities(self._rest):
            is_in_words = re.search(r"[^\d.,-]", quantity.written) is not None
            if is_in_words or all(judge.rules_out_code(quantity) for judge in judges):
                kept = [mention for mention in kept if not _is_figures_of(mention, quantity.mention)]
        return kept

    def _fill_like_examples(self) -> None:
        """Give text parameters the codes that are shaped like their examples."""
        takers_by_shape: dict[str, list[Parameter]] = {}
        for parameter in filter(_takes_free_text, self._unfilled):
            for shape in sorted(example_shapes(parameter)):
                takers_by_shape.setdefault(shape, []).append(parameter)

        # Codes for the same parameters are rivals, whichever of the examples they are like.
        codes_by_takers: dict[tuple[Parameter, ...], list[Mention]] = {}
        for code in mentions.codes(self._rest):
            takers = tuple(takers_by_shape.get(shape_of(code.value), ()))
            codes_by_takers.setdefault(takers, []).append(code)
        for takers, codes in codes_by_takers.items():
            self._fill(takers.__contains__, codes)

    def _fill_numbers(self) -> None:
        parameters = filter(_takes_number, self._unfilled)
        judges = [NumberJudge(self._text, parameter, self._purpose) for parameter in parameters]
        if not judges:
            return
        # In "refund 1002", the number may as well be the order's id.
        lacks_identifier = any(each.is_required and each.is_free_text and each.is_identifier for each in self._unfilled)
        for pair in pair_numbers(judges, list(quantities(self._rest)), takes_bare=not lacks_identifier):
            self._assign(pair.parameter, pair.value, pair.mention)

    def _number_goes_on(self, start: int, end: int) -> bool:
        """Return whether a stretch is only the start of a number, as in 1,200, "3 million" and "3 days"."""
        for quantity in quantities(self._rest):
            if quantity.mention.start == start:
                return quantity.mention.end > end or quantity.mention.value is None or quantity.unit is not None
        return False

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


def _is_figures_of(mention: Mention, number: Mention) -> bool:
    is_within = number.start <= mention.start and mention.end <= number.end
    return is_within and re.search(r"\d", str(mention.value)) is not None


def _takes_formatted_code(parameter: Parameter) -> bool:
    return parameter.node.get("format") in _CODE_FORMATS


def _takes_date(parameter: Parameter) -> bool:
    return parameter.node.get("format") == "date"


def _takes_pattern(parameter: Parameter) -> bool:
    return "pattern" in parameter.node and not _takes_sum_as_text(parameter)


def _takes_option(parameter: Parameter) -> bool:
    return bool(parameter.options)


def _takes_number(parameter: Parameter) -> bool:
    return "integer" in parameter.types or "number" in parameter.types or _takes_sum_as_text(parameter)


def _takes_sum_as_text(parameter: Parameter) -> bool:
    """Return whether a parameter is a sum of money in a string of figures, as payment APIs often have it."""
    if "pattern" not in parameter.node or parameter.coerce("10") is None:
        return False
    return measure_of(parameter).kind == "money"


def _takes_free_text(parameter: Parameter) -> bool:
    return parameter.is_free_text
