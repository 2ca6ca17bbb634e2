"""Finds the skills that a source offers, and those that the user has named. None of their code runs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skillrack.catalog.snapshot import take_snapshot
from skillrack.config.source import Config
from skillrack.paths import is_within
from skillrack.problems import Problem, SourceError, did_you_mean
from skillrack.skills.code import syntax_problem
from skillrack.skills.skill import Skill


@dataclass(frozen=True)
class Offer:
    """A skill's folder in a source."""

    name: str
    folder: str
    path: str
    """The folder's path in the source, with forward slashes."""
    skill: Skill | None
    problem: Problem | None
    """Why it does not load."""


def offers_in(root: str, config: Config) -> list[Offer]:
    """The skill folders below a folder, by name. Of several with one name, the one that is least hidden comes first."""
    from skillrack.kinds.registry import built_in_kinds

    snapshot = take_snapshot(replace(config.source, skills=(root,)), built_in_kinds())
    offers = []
    for location, result in snapshot.results.items():
        skill = result.skill or result.stand_in
        if not os.path.isdir(location) or not (skill or result.problem):
            continue
        path = os.path.relpath(location, root).replace(os.sep, "/")
        problem = syntax_problem(skill.code) if skill else result.problem
        offers.append(Offer(result.name, location, path, skill, problem))
    return sorted(offers, key=_rank)


def _rank(offer: Offer) -> tuple[str, bool, int, str]:
    is_in_dot_folder = "/." in f"/{offer.path}"
    depth = offer.path.count("/")
    return offer.name, is_in_dot_folder, depth, offer.path


def named_offers(names: Sequence[str], offers: list[Offer]) -> list[Offer]:
    """The offer for each name. That may also be its folder's name or path, in any letter case. Raises `SourceError`."""
    chosen = {}
    for name in names:
        wanted = name.replace("\\", "/").strip("/").casefold()
        matches = [offer for offer in offers if offer.name.casefold() == wanted]
        matches += [offer for offer in offers if f"/{offer.path}".casefold().endswith(f"/{wanted}")]
        if not matches:
            known = dict.fromkeys(offer.name for offer in offers)
            raise SourceError(f'The source has no skill "{name}". {did_you_mean(name, known)}')
        chosen[matches[0].name] = matches[0]
    return list(chosen.values())


def distinct_offers(offers: list[Offer]) -> list[Offer]:
    """One offer for each name. A skill in another's folder comes with that. A collection's index is left out."""
    members = [offer for offer in offers if offer.path != "."] or offers
    distinct: dict[str, Offer] = {}
    for offer in members:
        if not any(other is not offer and is_within(offer.folder, other.folder) for other in members):
            distinct.setdefault(offer.name, offer)
    return list(distinct.values())
