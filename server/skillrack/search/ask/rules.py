"""Takes arguments from a message by rules drawn from the schema. What has two readings is left out, to be asked."""

import functools
import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any

from skillrack import jsontext, limits
from skillrack.schema.mend import Effort, TooMuchWork
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, declared_types
from skillrack.search.ask import mentions
from skillrack.search.ask.mentions import Mention
from skillrack.search.terms import name_words

_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
_MOST_MENTIONS = 50
_CUE_CHARS = 60
_SHAPED = ("date-time", "time", "email", "uri", "uuid", "ipv4", "ipv6")
_NEGATED = re.compile(
    r"(\b(not|no|without|except|exclud\w+|never|than|instead of)|n['’]t)\b[^,;.]{0,24}$"
    r"|\b(non|un)-$|[不别別非除没沒未][^,;.。]{0,4}$"
)
_NEGATED_AFTER = re.compile(r"[^,;.。]{0,3}(以外|之外|除外)|( \w+)? (excluded|aside)")
_SIDES_OF_NAMES = {
    "from": {"from", "start", "begin", "since", "source", "origin", "base", "min", "after"},
    "to": {"to", "end", "until", "target", "destination", "max", "before"},
}
_SIDES_OF_WORDS = {
    "from": re.compile(r"(\b(from|since|between|after|starting)|[从從自]) ?$"),
    "to": re.compile(r"(\b(to|into|until|till|through|before)|[到至成~]) ?$"),
}


class Parameter:
    def __init__(self, name: str, node: Node, *, is_required: bool) -> None:
        self.name, self.is_required, self._schema = name, is_required, Schema(node)
        real = [branch for branch in node.get("anyOf", ()) if declared_types(branch) != ["null"]]
        self.node = {**real[0], **node} if len(real) == 1 else node
        self.types = set(declared_types(self.node)) - {"null"}
        self.options = [each for each in self.node.get("enum", ()) if isinstance(each, str)]
        self.is_free_text = self.types == {"string"} and not self.node.keys() & {"enum", "pattern", "format", "const"}
        words = name_words(name)
        self.side = next((side for side, known in _SIDES_OF_NAMES.items() if known & set(words)), None)
        spellings = filter(None, ["[ _.-]?".join(words), re.escape(node.get("title", "").lower())])
        self.called = f"(?<![a-z0-9_])(?:{'|'.join(spellings) or re.escape(name)})"

    def take(self, value: Any) -> Any:
        """The value as the skill would get it. None if it does not fit, or would be slow to check."""
        try:
            value = self._schema.mender.mend(value, Effort(10_000))
            return value if self._schema.is_cheap(jsontext.encode(value)) and self._schema.accepts(value) else None
        except (TooMuchWork, ValueError, RecursionError):
            return None


def parameters_of(schema: Schema) -> list[Parameter]:
    required = schema.json.get("required", ())
    return [Parameter(name, node, is_required=name in required) for name, node in schema.json["properties"].items()]


def extract(schema: Schema, message: str, today: date) -> dict[str, Any]:
    return _Reading(parameters_of(schema), message[: limits.QUERY_CHARS]).arguments(today)


def unplaced(schema: Schema, message: str, today: date) -> list[str]:
    """What looks like a value, and went to no parameter."""
    reading = _Reading(parameters_of(schema), message[: limits.QUERY_CHARS])
    reading.arguments(today)
    rest = functools.reduce(mentions.without, reading.given, message[: limits.QUERY_CHARS])
    coded = (each for each in mentions.codes(rest.translate(_HALF_WIDTH)) if re.search(r"[\d*@/]", each.value))
    options = (each for one in parameters_of(schema) for each in mentions.options(rest, one.options))
    return [
        rest[each.start : each.end]
        for each in (*mentions.quotations(rest), *coded, *mentions.in_words(rest), *options)
        if "\0" not in each.value
    ]


class _Reading:
    def __init__(self, parameters: list[Parameter], message: str) -> None:
        self.given: list[Mention] = []
        self._open = parameters
        self._message = message
        self._text = message.translate(_HALF_WIDTH)
        self._rest = self._text
        """What no parameter has taken yet."""
        self._found: dict[str, Any] = {}

    def arguments(self, today: date) -> dict[str, Any]:
        for parameter in list(self._open):
            self._named_outright(parameter)
        self._share(lambda each: each.node.get("format") in _SHAPED, mentions.codes(self._rest))
        dates = list(mentions.dates(self._rest, today))
        self._share(lambda each: each.node.get("format") == "date", dates)
        self._share(lambda each: "pattern" in each.node, mentions.codes(self._rest))
        known = {option for each in self._open for option in each.options}
        self._share(lambda each: bool(each.options), mentions.options(self._rest, sorted(known)))
        quoted = [each for each in mentions.quotations(self._message) if "\0" not in self._rest[each.start : each.end]]
        for mention in dates + quoted:  # The digits in these are no quantities.
            self._rest = mentions.without(self._rest, mention)
        self._share(lambda each: bool(each.types & {"integer", "number"}), mentions.numbers(self._rest), is_loose=True)
        self._share(lambda each: each.is_free_text, quoted, is_loose=True)
        return self._found

    def _named_outright(self, parameter: Parameter) -> None:
        """As in city=Paris, or city: "New York"."""
        pattern = rf"{parameter.called} ?[=:] ?(?:{mentions.QUOTED}|([^\s,;。]+))"
        matches = list(re.finditer(pattern, self._rest, re.IGNORECASE))
        if len(matches) != 1:
            return
        [match] = matches
        text = self._message[slice(*match.span(match.lastindex or 0))]
        if match.lastindex == match.re.groups:
            if parameter.is_free_text and not re.match(r"[\s,;]*($|[;。]|[^\s,]+ ?[=:]|\0)", self._rest[match.end() :]):
                return  # Who knows where it ends?
            text = match[match.re.groups].rstrip(".?!")
        if (value := parameter.take(text)) is not None:
            self._give(parameter, Mention(value, *match.span()))

    def _share(self, is_kind: Callable[[Parameter], bool], found: Iterable[Mention], *, is_loose: bool = False) -> None:
        """Any number or quotation fits a loose parameter, so fitting one is no sign of being meant for it."""
        parameters, said = list(filter(is_kind, self._open)), list(found)
        if not parameters or len(said) > _MOST_MENTIONS:
            return
        wanted = [each for each in said if not self._is_negated(each)]
        pairs = [(one, each) for one in parameters for each in wanted if one.take(each.value) is not None]
        pairs = [(one, each) for one, each in pairs if len({one.side, self._side(each)} - {None}) < 2]
        named = [(one, each) for one, each in pairs if self._is_beside_name(one, each)]
        sided = [(one, each) for one, each in pairs if one.side and one.side == self._side(each)]
        if is_loose:
            sided, is_sole = [], len(said) == 1 and len(parameters) == 1
            pairs = [(one, each) for one, each in pairs if one.is_required and is_sole]
        taken: set[Mention] = set()
        while True:
            tiers = (
                [pair for pair in tier if pair[0] in self._open and pair[1] not in taken]
                for tier in (named, sided, pairs)
            )
            if not (pair := next(filter(None, map(_undisputed, tiers)), None)):
                return
            parameter, mention = pair
            taken.add(mention)
            self._give(parameter, Mention(parameter.take(mention.value), mention.start, mention.end))

    def _give(self, parameter: Parameter, mention: Mention) -> None:
        self._found[parameter.name] = mention.value
        self._open.remove(parameter)
        self.given.append(mention)
        self._rest = mentions.without(self._rest, mention)

    def _before(self, mention: Mention) -> str:
        return self._text[max(0, mention.start - _CUE_CHARS) : mention.start].lower()

    def _is_negated(self, mention: Mention) -> bool:
        return bool(_NEGATED.search(self._before(mention)) or _NEGATED_AFTER.match(self._text, mention.end))

    def _side(self, mention: Mention) -> str | None:
        return next((side for side, cue in _SIDES_OF_WORDS.items() if cue.search(self._before(mention))), None)

    def _is_beside_name(self, parameter: Parameter, mention: Mention) -> bool:
        if len(parameter.name) == 1:  # In "a 5", the letter is an article.
            return False
        before = re.search(rf"{parameter.called} ?(of|is|to|at|[为為是])? ?[$¥€£]?$", self._before(mention))
        return bool(before or re.match(rf" ?{parameter.called}s?(?![a-z])", self._text[mention.end :].lower()))


def _undisputed(pairs: list[tuple[Parameter, Mention]]) -> tuple[Parameter, Mention] | None:
    """A mention that only one parameter could take, unless another such mention says otherwise."""
    owned = [(one, each) for one, each in pairs if sum(each is other for _, other in pairs) == 1]
    for parameter, mention in owned:
        if all(each.value == mention.value for one, each in owned if one is parameter):
            return parameter, mention
    return None
