"""Decides which number in a message goes to which parameter, once `number_fit` has judged each for each."""

from dataclasses import dataclass

from skillrack.search.ask.number_fit import Fit, NumberJudge
from skillrack.search.ask.pairing import MAX_MENTIONS, Pair, choose
from skillrack.search.ask.quantities import Quantity


@dataclass(frozen=True)
class _Candidate:
    """A number that may be meant for the judge's parameter."""

    judge: NumberJudge
    quantity: Quantity
    fit: Fit

    def as_pair(self) -> Pair:
        """A doubtful number has no value, and only disputes the others."""
        parameter = self.judge.parameter
        mention = self.quantity.mention
        if self.fit == Fit.DOUBT:
            return Pair(parameter, mention, value=None)
        return Pair(parameter, mention, parameter.coerce_number(mention.value))


def pair_numbers(judges: list[NumberJudge], found: list[Quantity], *, takes_bare: bool) -> list[Pair]:
    """Pair numeric parameters with numbers: first by name, and then where a number has no rival.

    With `takes_bare`, a number's place is reason enough, if there is only one parameter and it is required.
    """
    if len(found) > MAX_MENTIONS:
        return []
    candidates = []
    for judge in judges:
        for quantity in found:
            fit = judge.fit(quantity)
            if fit != Fit.NONE:
                candidates.append(_Candidate(judge, quantity, fit))

    enough = {Fit.UNIT}
    if takes_bare and len(judges) == 1 and judges[0].parameter.is_required:
        enough.add(Fit.PLACE)
    by_name = choose([_pairs_by_name(candidates)])
    unrivalled = [each.as_pair() for each in _unrivalled(candidates, by_name) if each.fit in enough]
    pairs = by_name + choose([unrivalled])
    return [pair for pair in pairs if pair.value is not None]


def _pairs_by_name(candidates: list[_Candidate]) -> list[Pair]:
    """Return the pairs that a name speaks for, and those that dispute them, as "1 hour" does "30 minutes"."""
    named = [each for each in candidates if each.fit == Fit.NAME]
    named_quantities = [each.quantity for each in named]
    pairs = [each.as_pair() for each in named]
    for each in candidates:
        if each.fit != Fit.DOUBT or each.quantity in named_quantities:
            continue
        if each.judge.is_counted_by(each.quantity) or each.judge.is_in_other_unit(each.quantity):
            pairs.append(each.as_pair())
    return pairs


def _unrivalled(candidates: list[_Candidate], chosen: list[Pair]) -> list[_Candidate]:
    """Return each candidate that is the only one left for its parameter."""
    used_mentions = [pair.mention for pair in chosen]
    used_parameters = [pair.parameter for pair in chosen]
    by_judge: dict[NumberJudge, list[_Candidate]] = {}
    for each in candidates:
        if each.judge.parameter not in used_parameters and each.quantity.mention not in used_mentions:
            by_judge.setdefault(each.judge, []).append(each)
    return [left[0] for left in by_judge.values() if len(left) == 1]
