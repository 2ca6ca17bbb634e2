"""Works out what a numeric parameter measures, from its name, title and description."""

import re
from dataclasses import dataclass
from typing import Literal

from skillrack.search.ask.parameter import Parameter
from skillrack.search.ask.units import UNIT_PATTERN, UNITS, Unit
from skillrack.search.terms import name_words, terms

Kind = Literal["money", "unit", "count", "identifier", "unknown"]
"""A sum of money; an amount in some other unit; how many of something; an id; or nothing that its words tell."""

_MONEY = re.compile(
    r"\b(amount(?! of)|price|cost|fee|budget|salary|balance|payment|money)\b"
    r"|金[额額]|[价價]格|[费費]用|[预預]算|[钱錢]"
)
_COUNT = re.compile(r"\b(count|quantity|qty|num|limit|number of|how many)\b|数量|數量|[个個件条條][数數]")
_PLAIN_COUNT_WORDS = frozenset({"count", "quantity", "qty", "num", "number", "n", "limit", "max", "top"})
_IDENTIFIER = re.compile(r"\b(id|no|code)$|\w (number)$|[编編单單账帳][号號]")
# A description gives a unit as in "in days", "(kg)", "number of nights", 单位：元 or 天数. A mere "per day" is none.
_STATED_UNIT = re.compile(
    rf"(?:^(?=[a-z]{{3}})|\b(?:in|number of|how many) (?:\w+ )??|[(（]"
    rf"|[单單]位[为為是:： ]*|多少|[几幾])({UNIT_PATTERN})"
    rf"(?![\u4e00-\u9fff](?<![为為计計]))|以({UNIT_PATTERN})[为為计計]|({UNIT_PATTERN})[数數](?![量据據])"
)
_STATED_NOUN = re.compile(r"\b(?:number of|how many) (\w+)")
_SCALED = re.compile(
    r"\bin (thousand|[mb]illion)s?\b|(?<![\d一二两三四五六七八九十])[千万萬亿億](?:元|美元|[)）])"
    r"|([单單]位[为為是:： ]*|[(（以])分(?![钟鐘\u4e00-\u9fff](?<![为為]))"
)
_PAST = re.compile(r"\b(ago|back|past|last|earlier|before|older|age)\b|前|[过過]去|最近")
# The verbs for moving money. Those in one group ask for the same thing.
_PAYING = (
    ("refund", "reimburse", "退款", "退", "退回", "退还", "退還", "退钱", "退费", "返还", "赔"),
    ("pay", "transfer", "send", "wire", "支付", "付款", "转账", "轉帳", "转"),
    ("charge", "bill", "收款", "扣款"),
    ("deposit", "top up", "充值", "存"),
    ("withdraw", "提现", "取"),
    ("donate", "捐"),
    ("convert", "exchange", "兑换", "换"),
)


@dataclass(frozen=True)
class Measure:
    """What a parameter's number stands for."""

    kind: Kind
    units: frozenset[Unit]
    """The units that it says it is in."""
    nouns: frozenset[str]
    """The English words for what it is or counts, in the singular."""
    label: str
    """What it names, if it is such as `room`, `ticket_id` or `amendment_year`: "room", "ticket", "year"."""
    counts_anything: bool
    """Whether it is a count that does not say of what, as `quantity` is."""
    is_scaled: bool
    """Whether it is in thousands, 万元, 分 or the like."""
    looks_back: bool
    """Whether it may say how long ago something was."""

    @property
    def dimensions(self) -> set[str]:
        """The dimensions of the units that a number for it can be in."""
        dimensions = {unit.dimension for unit in self.units}
        if self.kind == "money":
            dimensions.add("money")
        if self.kind == "count":
            dimensions.update(("things", "people", "repeats"))
        return dimensions


def measure_of(parameter: Parameter) -> Measure:
    """Read a parameter's name, title and description for what its number stands for."""
    words = name_words(parameter.name)
    name = " ".join(words)
    text = parameter.wording

    units = set()
    for word in [*words, parameter.title]:
        if word in UNITS and word not in ("min", "m", "g", "h", "second"):  # As in min_price and second_number.
            units.add(UNITS[word])
    for part in (parameter.title, parameter.description.lower()):
        for match in _STATED_UNIT.finditer(part):
            units.add(UNITS[match[match.lastindex or 0]])

    nouns = {singular(word) for word in [*words, *_STATED_NOUN.findall(text)]}
    kind = _kind(name, text, units)
    return Measure(
        kind,
        frozenset(units),
        frozenset(nouns),
        label=_label(words),
        counts_anything=kind == "count" and _PLAIN_COUNT_WORDS.issuperset(words),
        is_scaled=_SCALED.search(text) is not None,
        looks_back=_PAST.search(text) is not None,
    )


def paying_words(purpose: str) -> tuple[str, ...]:
    """Return the verbs with which a user would name a skill's sum of money.

    To a skill that refunds, "I had to pay $5" names another sum. If its purpose has no such verb, all of them count.
    """
    purpose_terms = set(terms(purpose))
    groups = [group for group in _PAYING if not purpose_terms.isdisjoint(group)]
    return tuple(word for group in groups or _PAYING for word in group)


def singular(word: str) -> str:
    """Return a form that an English noun shares with its plural. It need not be a word."""
    return re.sub("(ies|es|s|e|y)$", "", word)


def is_plural(word: str) -> bool:
    """Return whether a word looks like an English noun in the plural."""
    return re.fullmatch("[a-z]{2,}[^isu]s", word) is not None and word not in ("thanks", "does", "perhaps", "towards")


def _label(words: list[str]) -> str:
    if words[-1:] == ["year"]:
        return "year"
    return " ".join(word for word in words if word not in ("id", "no", "num", "number"))


def _kind(name: str, text: str, units: set[Unit]) -> Kind:
    dimensions = {unit.dimension for unit in units}
    if _IDENTIFIER.search(name):
        return "identifier"
    if "money" in dimensions:
        return "money"
    if dimensions - {"things"}:
        return "unit"
    if _COUNT.search(text) or dimensions:
        return "count"
    if _MONEY.search(text):
        return "money"
    if _IDENTIFIER.search(text):
        return "identifier"
    return "unknown"
