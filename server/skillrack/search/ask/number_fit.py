"""Judges whether a number in a message is meant for a parameter.

A number needs a reason to become an argument: the parameter's name, its unit, or a place right beside the request's own
words, as in "refund 30". So a number among words that the rules do not know leads to a question, and not to a call.
"""

import re
from enum import Enum, auto

from skillrack.search.ask import cues
from skillrack.search.ask.measure import is_plural, measure_of, paying_words, singular
from skillrack.search.ask.mentions import MASK
from skillrack.search.ask.parameter import Parameter
from skillrack.search.ask.quantities import Quantity
from skillrack.search.ask.units import SMALL_CHANGE
from skillrack.search.terms import CJK, terms

# What may stand between a request's own words and its number, as in "refund me 30" and 退款是30.
_LINK_BEFORE = re.compile(
    r"(\b(a|of|for|with|is|it|me|us|back|just|only|exactly|please|about)\b|^and\b"
    r"|一下|[一总總]共|[的是为為给給我那就共把将將请請]|[\s:=])+$"
)
_SET_TO = re.compile(r"(\bto|[到成至]) ?$")
_AHEAD = re.compile(r"(\b(next|coming|upcoming)|未[来來]|接下[来來]的?) ?$")
_RECIPIENT = re.compile(
    rf"(\b(to )?([A-Z][a-z]+|him|her|them|the (customer|buyer|client))|(?<=[给給])[{CJK}]{{1,3}}?) ?$"
)
# After a noun that a preposition leads, a bare number names that noun: "on speaker 2", "to cart 2".
_NAMED_NOUN = re.compile(r"\b(on|in|at|to|from|for) (the |my )?[a-z]+ $")
_FOR_OTHERS = re.compile(r"(\bfor |[给給为為帮幫替])$")  # As in "for 3 customers" and "a hotel for 2".
_WANTING = ("add", "buy", "order", "get", "want", "need", "要", "买", "買", "来", "來", "加")
# Words that leave a clause with nothing of its own to say.
_FILLERS = frozenset(terms("please thanks about just only make set 那 吧 就 共 要 谢"))
_LOOKS_LIKE_IDENTIFIER = re.compile(r"0\d+|\d{7,}|-\d+")
_LOOKS_LIKE_YEAR = re.compile(r"(19|20)\d\d")


class Fit(Enum):
    """What speaks for giving a number to a parameter."""

    NAME = auto()
    """The parameter's name or its own unit is beside it: "height of 10", "3 days"."""
    UNIT = auto()
    """It is of the parameter's kind: "$30" for `amount`."""
    PLACE = auto()
    """It stands where the request's value would: "refund 30"."""
    DOUBT = auto()
    """It may be meant. It is not taken, and neither is another number on weaker grounds than a name."""
    NONE = auto()
    """It counts or names something else."""


class NumberJudge:
    """Judges the numbers in one message for one parameter. `purpose` is what the skill says that it does."""

    def __init__(self, text: str, parameter: Parameter, purpose: str) -> None:
        self.parameter = parameter
        self.measure = measure_of(parameter)
        self._text = text
        self._own_terms = _significant_terms(f"{purpose} {parameter.wording}")
        self._paying = paying_words(purpose)
        if self.measure.kind == "money":
            self._own_terms |= _significant_terms(" ".join(self._paying))

    def fit(self, quantity: Quantity) -> Fit:
        """Return what speaks for giving a number to the parameter."""
        if cues.is_negated(self._text, quantity.mention) or self.is_about_something_else(quantity):
            return Fit.NONE
        if self.measure.is_scaled or self.is_in_other_unit(quantity) or quantity.has_remainder:
            return Fit.DOUBT
        if cues.follows_name(self._text, quantity.mention, self.parameter):
            return Fit.NAME
        if self.is_counted_by(quantity):
            return self._fit_in_own_unit(quantity)
        if quantity.is_inexact or quantity.is_recalled or self._is_aside(quantity):
            return Fit.DOUBT
        if quantity.label == self.measure.label:
            return Fit.NAME
        if self.measure.kind == "money" or self._is_money_for_plain_value(quantity):
            return self._fit_as_money(quantity)
        if quantity.label or self._is_in_place(quantity):
            return Fit.PLACE
        return Fit.DOUBT

    def is_about_something_else(self, quantity: Quantity) -> bool:
        """Return whether a number plainly counts or names something that the parameter does not."""
        measure = self.measure
        if quantity.is_past:
            return not (measure.looks_back and quantity.unit in measure.units)
        if quantity.label:
            return not self._may_have_label(quantity)
        if measure.kind == "unknown" or self.is_counted_by(quantity):
            return False
        if quantity.unit:
            return quantity.unit.dimension not in measure.dimensions
        # A plural tells a noun from the other words that can follow a number.
        return is_plural(quantity.next_word) and measure.kind != "count"

    def rules_out_code(self, quantity: Quantity) -> bool:
        """Return whether figures that fit the parameter's pattern or options are a number about something else."""
        if self.is_counted_by(quantity) or cues.follows_name(self._text, quantity.mention, self.parameter):
            return quantity.is_past
        if self.measure.kind == "unknown":
            return bool(quantity.unit) or is_plural(quantity.next_word)
        return self.is_about_something_else(quantity)

    def is_counted_by(self, quantity: Quantity) -> bool:
        """Return whether the word after a number is the parameter's own, as in "3 days" or 3天 for `days`."""
        if cues.precedes_name(self._text, quantity.mention, self.parameter):
            return True
        if self.measure.kind == "unit":
            return quantity.unit in self.measure.units
        if self.measure.kind != "count" or quantity.unit:
            return False
        return is_plural(quantity.next_word) and singular(quantity.next_word) in self.measure.nouns

    def is_in_other_unit(self, quantity: Quantity) -> bool:
        """Return whether a number would have to be converted, as hours would for a parameter in minutes."""
        if not quantity.unit or quantity.unit in self.measure.units:
            return False
        if quantity.unit in SMALL_CHANGE:
            return True
        return any(unit.dimension == quantity.unit.dimension for unit in self.measure.units)

    def _may_have_label(self, quantity: Quantity) -> bool:
        if quantity.label == self.measure.label:
            return True
        if cues.follows_name(self._text, quantity.mention, self.parameter):
            return quantity.label not in ("date", "hour", "month", "discount")
        if self.measure.kind == "identifier":
            return quantity.label == "id" or singular(quantity.label or "") in self._own_terms
        # In "order 3 pizzas", the word is a verb.
        return self.measure.kind == "count" and quantity.label == "order" and quantity.counts_things

    def _is_money_for_plain_value(self, quantity: Quantity) -> bool:
        """Return whether a number is a sum of money, and the parameter has a name that suits one among much else."""
        is_money = quantity.unit is not None and quantity.unit.dimension == "money"
        return is_money and self.measure.label in ("value", "sum", "total")

    def _fit_in_own_unit(self, quantity: Quantity) -> Fit:
        """Judge a number that the parameter's own word follows, as in "3 days" for `days`."""
        if quantity.is_recalled and not self.measure.looks_back:
            return Fit.DOUBT
        if not quantity.unit:
            return Fit.NAME
        # Hours and days are counted for many reasons, so a unit counts only within the request, or ahead.
        if self._is_aside(quantity) and not _AHEAD.search(quantity.before):
            return Fit.DOUBT
        if quantity.unit.dimension == "repeats":  # Any count can be of "times".
            return Fit.PLACE
        return Fit.NAME

    def _fit_as_money(self, quantity: Quantity) -> Fit:
        """Judge a number as a sum of money. A request may name many: a price, a fee, a coupon."""
        if self._has_option_as_unit(quantity):
            return Fit.PLACE
        is_before_paying = quantity.after.lstrip(" 的").startswith(self._paying)  # As in "a $30 refund".
        is_wanted_back = quantity.next_word == "back" and quantity.before.endswith(("want ", "need ", "like "))
        if quantity.unit and (is_before_paying or is_wanted_back):
            return Fit.UNIT
        if not quantity.ends_phrase:
            return Fit.DOUBT

        lead = _LINK_BEFORE.sub("", quantity.before)
        follows_paying = not lead or lead.endswith((MASK, "金额", "金額", *self._paying))
        if quantity.unit:
            if follows_paying or self._follows_recipient(quantity) or self._follows_own_words(quantity):
                return Fit.UNIT
        elif follows_paying and not self._looks_like_name(quantity) and self.measure.units.isdisjoint(SMALL_CHANGE):
            return Fit.PLACE
        return Fit.DOUBT

    def _follows_recipient(self, quantity: Quantity) -> bool:
        """Return whether only a name stands between a word for paying and the sum, as in "send Bob $50"."""
        before = self._text[: quantity.mention.start].rstrip("$¥€£")
        lead = _RECIPIENT.sub("", before).lower()
        return lead.rstrip(" 给給").endswith((*self._paying, "give me", "give us"))

    def _is_in_place(self, quantity: Quantity) -> bool:
        """Return whether a number that is no sum of money stands where the request's value would."""
        if self._has_option_as_unit(quantity):
            return True
        is_for_others = _FOR_OTHERS.search(quantity.before) is not None
        if self.measure.counts_anything and quantity.counts_things:
            return not is_for_others and not _describes_another_thing(quantity) and self._follows_own_words(quantity)
        if quantity.unit:
            return quantity.unit.dimension == "degrees" and _SET_TO.search(quantity.before) is not None
        if self._looks_like_name(quantity) or _NAMED_NOUN.search(quantity.before):
            return False
        if is_for_others and "time" in self.measure.dimensions:
            return False
        return (quantity.ends_phrase or self._precedes_own_word(quantity)) and self._follows_own_words(quantity)

    def _has_option_as_unit(self, quantity: Quantity) -> bool:
        """Return whether another parameter has taken the word after a number, as `from_unit` does in "5 km"."""
        if quantity.unit or not quantity.after.lstrip().startswith(MASK):
            return False
        following = self._text[quantity.mention.end :]
        return re.match(rf" ?([A-Za-z]+(?![A-Za-z0-9_@-])|[{CJK}])", following) is not None

    def _looks_like_name(self, quantity: Quantity) -> bool:
        """Return whether figures are more likely a phone number, an id or a year than a sum or a count."""
        if self.measure.kind in ("identifier", "unknown"):
            return False
        could_be_date = quantity.before.endswith(("for ", "of ")) or not quantity.before.strip()
        if could_be_date and _LOOKS_LIKE_YEAR.fullmatch(quantity.written):
            return True
        return _LOOKS_LIKE_IDENTIFIER.fullmatch(quantity.written) is not None

    def _follows_own_words(self, quantity: Quantity) -> bool:
        """Return whether a number follows a word of the skill's, a value that was taken, or nothing."""
        lead = _LINK_BEFORE.sub("", _SET_TO.sub("", quantity.before))
        if lead in ("", "what", "how") or lead.endswith(MASK):
            return True
        if self.measure.counts_anything and lead.endswith(_WANTING):
            return True
        last_word = re.search(rf"[a-z]+$|[{CJK}]{{1,2}}$", lead)
        return last_word is not None and self._has_own_term(last_word[0])

    def _precedes_own_word(self, quantity: Quantity) -> bool:
        """Return whether a word of the skill's follows a number, and is not what it counts: "5 factorial"."""
        next_word = re.match(rf"[ 的]?([a-z]+|[{CJK}]{{1,2}})", quantity.after)
        return next_word is not None and not is_plural(next_word[1]) and self._has_own_term(next_word[1])

    def _is_aside(self, quantity: Quantity) -> bool:
        """Return whether a number is in a clause about something else, as in "refund it, shipping was $5"."""
        clause = f"{quantity.before} {quantity.after}"
        if self._has_own_term(clause) or _significant_terms(clause) <= _FILLERS:
            return False
        return self._has_own_term(quantity.elsewhere)

    def _has_own_term(self, text: str) -> bool:
        return not self._own_terms.isdisjoint(_significant_terms(text))


def _describes_another_thing(quantity: Quantity) -> bool:
    """Return whether a count tells what something has, as in "orders with 3 items"."""
    if not quantity.before.endswith(("with ", "of ")):
        return False
    follows_value = quantity.before.endswith(f"{MASK} with ")  # As in "restock S-1 with 3 units".
    return not (quantity.unit and follows_value)


def _significant_terms(text: str) -> set[str]:
    """Return a text's words in the singular. Single Chinese characters count only if it has nothing longer."""
    found = {singular(term) for term in terms(text) if not term.isdigit()}
    longer = {term for term in found if len(term) > 1}
    return longer or found
