"""Reads the words around each number in a message, to tell what the number counts or names.

The message is a user's request to `skillrack ask`. Nothing here depends on the skill: `number_fit` compares the two.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from skillrack.search.ask.measure import is_plural
from skillrack.search.ask.mentions import MASK, MONTH_NAME, Mention
from skillrack.search.ask.numerals import numbers
from skillrack.search.ask.units import UNIT_PATTERN, UNITS, Unit
from skillrack.search.terms import CJK

_CONTEXT_CHARS = 200
_LABEL_CHARS = 40
_UNIT_BEFORE = re.compile(r"([$¥€£]|\b(?:usd|eur|gbp|rmb|cny)|人民[币幣]) ?$")
_UNIT_AFTER = re.compile(rf"(?:[ -]|多| (?:more|extra|business|working|us) )?({UNIT_PATTERN})")
_PAST_AFTER = re.compile(r" (ago|back|earlier|prior|before|late|old)\b|多?[之以]?前")
_CLAUSE_BREAK = re.compile(
    r"[,;!?。、\n)]|\.(?!\d)| [-–—] "
    r"|(?=\(|\b(?:but|because|since|though|although|which|that|where|when|after|as|(?<!time )(?:i|we))\b"
    r"|因[为為]|但是)"
)

# A number can name a thing rather than count it, as in "room 12", "March 3" or 第3个. The label says which thing.
_LABELS_BEFORE = {
    "order": "order|订单|訂單",
    "invoice": "invoice|receipt|发票|發票",
    "ticket": "ticket|case|issue|工单|工單",
    "account": "account|card|账户|帳戶|账|帳|卡|尾",
    "user": "user|customer|member|employee|用户|用戶|客户|会员|工(?=号)",
    "phone": "phone|tel|电话|電話|手机|手機",
    "room": "room|apartment|房间|房間",
    "item": "item|product|sku|model|商品|型(?=[号號])",
    "version": "version|版本",
    "size": "size|尺码|尺碼",
    "page": "page",
    "floor": "floor",
    "place": "table|seat|gate|flight|line|row|step|chapter|zip|航班|座位|邮编",
    "date": rf"{MONTH_NAME}|周|週|星期|礼拜|双|雙",
    "position": "第",
    "id": "#|id|no\\.|number|code|ref|[编編单單]?[号號]",
}
_IN_YEAR = re.compile(r"\bin [12]\d{3}$")
_LABEL_ENDING = r"(?: ?(?:id|no\.?|number|[编編]?[号號][码碼]?))?(?: is|[是为為])?[ :#]*$"
_LABELS_AFTER = {
    "year": r"(?<=(?:19|20)\d\d) ?年",
    "month": " ?月",
    "date": rf" ?[日号號](?![元圓])|(?:st|nd|rd|th)?(?: of)? {MONTH_NAME}(?![a-z])",
    "hour": r" ?(?:[点點时時]|[ap]\.?m\b|o['’]clock)",
    "page": " ?[页頁]",
    "floor": " ?[楼樓层層]",
    "size": " ?[码碼]",
    "position": r"(?:st|nd|rd|th)\b|(?<=^\d)[.)、] ?(?=\D)",  # The second is a list's "1." or "2)".
    "discount": " ?折",
}

# The words that may follow a number without saying what it counts.
_ENGLISH_LINKS = """
    for to from on in into at with via against due if and please back instead too then thanks
    now today tomorrow asap immediately right
"""
_LINKS_AFTER = frozenset([*_ENGLISH_LINKS.split(), *"给給到至吧呢吗嗎啊呀了就整和换換转轉兑谢謝即可行原", ""])
# A bound, a guess or a rate is not the value itself: "under $30", 300元左右, "$5 each".
_INEXACT_BEFORE = re.compile(
    r"(\b(under|over|above|below|around|(?<!what )(?<!how )about|roughly|least|most|up to|less|plus|off)"
    r"|大[约約概]|至少|最[多少]|超[过過]|[低高少多][于於]|扣[除掉]?|[减減]去?) ?$"
)
_EARLIER_OCCASION = re.compile(r"\b(already|last time|previous\w*|got|received)\b|已经|已經|已退|已付|上次")
_INEXACT_AFTER = re.compile(r" ?(以[上下内內]|左右|上下|多)")
_RATE = re.compile(r"\b(each|per|every|apiece)\b|每|各")
_REMAINDER_AFTER = re.compile(r"( and)? ?\d+( ?cents?)? *$|[零一二两三四五六七八九\d]")


@dataclass(frozen=True)
class Quantity:
    """A number in a message, with what the words around it say. All text is in lower case."""

    mention: Mention
    written: str
    unit: Unit | None
    end: int
    """Where it ends, with any unit after it."""
    label: str | None
    """What it names, such as "room" or "date", if it is no amount."""
    is_past: bool
    """Whether it says how long ago something was."""
    before: str
    """The text of its clause, up to the number and any currency sign."""
    after: str
    """The rest of its clause, after the number and any unit."""
    elsewhere: str
    """The message's other clauses."""

    @property
    def next_word(self) -> str:
        """The English word or the Chinese character after it, its unit and any value that was taken, or else ""."""
        match = re.match(rf"[ {MASK}-]*([a-z]+|[{CJK}])", self.after)
        return match[1] if match else ""

    @property
    def ends_phrase(self) -> bool:
        """Whether no noun follows it and its unit, as one does in "the $80 jacket" and 80元的外套."""
        return self.next_word in _LINKS_AFTER

    @property
    def counts_things(self) -> bool:
        """Whether it says how many there are of something: "3 mugs", "3 of them", 3件."""
        if self.unit:
            return self.unit.dimension == "things"
        if self.ends_phrase:
            return False
        if self.next_word == "of" or self.written == "1":
            return True
        return any(is_plural(word) for word in self.after.split()[:2])  # As in "2 large pizzas".

    @property
    def has_remainder(self) -> bool:
        """Whether a smaller part follows its unit, as in 3块5 and "5 dollars 50"."""
        return self.unit is not None and _REMAINDER_AFTER.match(self.after) is not None

    @property
    def is_inexact(self) -> bool:
        """Whether it is a bound, a guess or a rate."""
        if self.written.startswith("a ") and not self.unit:  # "A hundred" often means only "many".
            return True
        if _INEXACT_BEFORE.search(self.before) or _INEXACT_AFTER.match(self.after):
            return True
        return _RATE.search(f"{self.before} {self.after}") is not None

    @property
    def is_recalled(self) -> bool:
        """Whether it is about an earlier occasion, as in "last time we stayed 4 nights"."""
        return _EARLIER_OCCASION.search(self.before) is not None


def quantities(text: str) -> Iterator[Quantity]:
    """Find the numbers in a text, leaving out those that are only part of a word, as in 张三, 一下 and "this one"."""
    # Each character stays one character, so that positions hold.
    text = re.sub("[A-Z]", lambda capital: capital[0].lower(), text)
    for mention in numbers(text):
        quantity = _read(text, mention)
        if _is_number(quantity):
            yield quantity


def _read(text: str, mention: Mention) -> Quantity:
    before = text[: mention.start][-_CONTEXT_CHARS:]
    end = mention.end
    unit = None
    label = _label_after(text, end)

    unit_before = _UNIT_BEFORE.search(before)
    if unit_before:
        unit = UNITS[unit_before[1]]
        before = before[: unit_before.start()]
    unit_after = _UNIT_AFTER.match(text, end)
    if unit_after and not label:
        unit = UNITS[unit_after[1]]
        end = unit_after.end()
    # "Order 3 items" has an amount, though "order 3" alone has a name.
    if not label and (not unit or before.endswith("第")):
        label = _label_before(before)
    if not unit and _IN_YEAR.search(f"{before}{text[mention.start : end]}"):
        label = "year"

    is_time = unit is not None and unit.dimension == "time"
    *earlier_clauses, clause_before = _CLAUSE_BREAK.split(before)
    clause_after, *later_clauses = _CLAUSE_BREAK.split(text[end:][:_CONTEXT_CHARS])
    return Quantity(
        mention,
        written=text[mention.start : mention.end],
        unit=unit,
        end=end,
        label=label,
        is_past=is_time and _PAST_AFTER.match(text, end) is not None,
        before=clause_before,
        after=clause_after,
        elsewhere=" ".join([*earlier_clauses, *later_clauses]),
    )


def _label_before(before: str) -> str | None:
    for label, words in _LABELS_BEFORE.items():
        if re.search(rf"(?:(?<![a-z])|(?![a-z]))(?:{words}){_LABEL_ENDING}", before[-_LABEL_CHARS:]):
            return label
    return None


def _label_after(text: str, end: int) -> str | None:
    for label, pattern in _LABELS_AFTER.items():
        if re.compile(pattern).match(text, end):
            return label
    return None


def _is_number(quantity: Quantity) -> bool:
    written = quantity.written
    if written[-1].isdigit():
        # Letters right after figures make a code, such as 4xl, unless they are a unit or a label.
        return bool(quantity.unit or quantity.label) or not re.match("[a-zµμ]", quantity.after)
    if written in ("一", "one"):
        # Mostly an article, as in 一个问题, or part of a word, as in 一块儿 and 一点.
        if not quantity.unit:
            return False
        return quantity.unit.dimension in ("time", "people") or not quantity.after.strip()
    if len(written) == 1:
        return bool(quantity.unit or quantity.label)
    return written not in ("千万", "千萬", "万一", "萬一")
