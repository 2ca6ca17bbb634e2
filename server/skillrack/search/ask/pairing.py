"""Decides which mention in a message goes to which parameter. Where there is doubt, neither is paired.

The message is a user's request, and the parameters are a skill's. A mention is a stretch of the message that could be a
value, such as a date or a code. Each pair that is chosen becomes an argument of the call.
"""

from dataclasses import dataclass
from typing import Any

from skillrack.search.ask import cues
from skillrack.search.ask.mentions import Mention
from skillrack.search.ask.parameter import Parameter

MAX_MENTIONS = 50  # With more, none is paired: each pair is compared with every other, which would be slow.


@dataclass(frozen=True)
class Pair:
    """A mention that fits a parameter."""

    parameter: Parameter
    mention: Mention
    value: Any
    """The mention's value, as the skill would get it."""


def pair_up(text: str, parameters: list[Parameter], mentions: list[Mention], *, is_loose: bool) -> list[Pair]:
    """Pair parameters of one kind, such as dates, with the mentions of that kind, each at most once.

    The strongest evidence goes first: the parameter's name beside the mention, then a word such as "from" or "to",
    then the mere fact that the mention fits. With `is_loose`, nearly any mention fits, as any quotation
    does. Then only the name counts, unless there is just one mention and one parameter, which is required.
    """
    if not parameters or len(mentions) > MAX_MENTIONS:
        return []
    possible = _possible_pairs(text, parameters, mentions)
    by_name = [pair for pair in possible if cues.is_beside_name(text, pair.mention, pair.parameter)]

    if not is_loose:
        by_side = [pair for pair in possible if _is_on_same_side(text, pair)]
        return choose([by_name, by_side, possible])
    if len(mentions) == 1 and len(parameters) == 1 and parameters[0].is_required:
        return choose([by_name, possible])
    return choose([by_name])


def _possible_pairs(text: str, parameters: list[Parameter], mentions: list[Mention]) -> list[Pair]:
    """Return every pair in which the mention fits the parameter, and the words around it do not rule that out."""
    affirmed = [mention for mention in mentions if not cues.is_negated(text, mention)]
    pairs = []
    for parameter in parameters:
        for mention in affirmed:
            value = parameter.coerce(mention.value)
            if value is None:
                continue
            side = cues.side_of(text, mention)
            is_on_other_side = side is not None and parameter.side not in (None, side)
            if not is_on_other_side:
                pairs.append(Pair(parameter, mention, value))
    return pairs


def _is_on_same_side(text: str, pair: Pair) -> bool:
    """Return whether the words agree with the parameter's name, as "until Monday" does with `end_date`."""
    side = pair.parameter.side
    return side is not None and side == cues.side_of(text, pair.mention)


def choose(tiers: list[list[Pair]]) -> list[Pair]:
    """Choose pairs one at a time, each from the first tier that has an undisputed one.

    A tier is the pairs that have one kind of evidence, and the strongest kind comes first.
    Each choice uses up a parameter and a mention, which can settle a dispute over another.
    """
    chosen: list[Pair] = []
    while True:
        pair = _first_undisputed(tiers)
        if pair is None:
            return chosen
        chosen.append(pair)
        tiers = [_still_free(tier, used=pair) for tier in tiers]


def _still_free(pairs: list[Pair], used: Pair) -> list[Pair]:
    """Return the pairs that share neither their parameter nor their mention with the one that was used."""
    free = []
    for pair in pairs:
        if pair.parameter is not used.parameter and pair.mention != used.mention:
            free.append(pair)
    return free


def _first_undisputed(tiers: list[list[Pair]]) -> Pair | None:
    """Return the first pair that is beyond dispute in its tier.

    Its mention fits no other parameter, and no other such mention gives its parameter a different value.
    """
    for tier in tiers:
        exclusive = [pair for pair in tier if not _mention_is_contested(pair, tier)]
        for pair in exclusive:
            if not _value_is_contested(pair, exclusive):
                return pair
    return None


def _mention_is_contested(pair: Pair, pairs: list[Pair]) -> bool:
    """Return whether another of the pairs has the same mention."""
    return any(other is not pair and other.mention is pair.mention for other in pairs)


def _value_is_contested(pair: Pair, pairs: list[Pair]) -> bool:
    """Return whether another of the pairs gives the same parameter a different value."""
    values = [other.mention.value for other in pairs if other.parameter is pair.parameter]
    return any(value != pair.mention.value for value in values)
