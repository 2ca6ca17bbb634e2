"""The lint rule that finds skills whose descriptions are so alike that a model will confuse them.

Skills are compared by the terms of their `description` and `use_when`: the words as the search splits them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault, manifest_fault
from skillrack.catalog.catalog import Catalog
from skillrack.search.terms import terms
from skillrack.skills.skill import Skill

_MIN_SIMILARITY = 0.6
"""The share of their terms that two skills must have in common."""
_MIN_SHARED_TERMS = 3
_MAX_CANDIDATES_PER_TERM = 50
_BOILERPLATE = frozenset({"user", "ask", "want", "skill", "use", "tool", "用户", "使用", "询问"})

TermsBySkill = dict[Skill, frozenset[str]]


def similar_skills(catalog: Catalog, context: Context) -> Iterator[Fault]:
    """For each served skill, find the one that a model is most likely to take it for."""
    terms_of = {skill: _meaningful_terms(skill) for skill in catalog.holders.values() if skill.tools is None}
    for skill, candidates in _candidates(terms_of):
        scores = {}
        for other in candidates:
            score = _similarity(terms_of[skill], terms_of[other])
            if score >= _MIN_SIMILARITY and not _name_each_other(skill, other):
                scores[other] = score
        if not scores:
            continue
        closest = max(scores, key=lambda other: scores[other])
        share = f"{scores[closest]:.0%}"
        message = f"{skill.name} and {closest.name} share {share} of their words, so a model will confuse them."
        fix = f"Say what differs, or have each `avoid_when` name the other: `avoid_when: ...; use {closest.name}.`"
        yield manifest_fault(skill, ("description",), message, fix)


def _meaningful_terms(skill: Skill) -> frozenset[str]:
    found = terms(f"{skill.manifest.description} {skill.manifest.use_when}")
    # Single Chinese characters are shared by chance, and an English plural means the same as its singular.
    singulars = frozenset(term.removesuffix("s") for term in found if len(term) > 1)
    return singulars - _BOILERPLATE


def _candidates(terms_of: TermsBySkill) -> Iterator[tuple[Skill, list[Skill]]]:
    """Yield each skill with the others that are worth comparing it to: those that share one of its rarest terms.

    Comparing every pair would be slow for thousands of skills.
    """
    rarest_terms = _rarest_terms(terms_of)
    skills_by_term: defaultdict[str, list[Skill]] = defaultdict(list)
    for skill, rarest in rarest_terms.items():
        for term in rarest:
            skills_by_term[term].append(skill)
    for skill, rarest in rarest_terms.items():
        sharing = []
        for term in rarest:
            sharing += skills_by_term[term][:_MAX_CANDIDATES_PER_TERM]
        yield skill, [other for other in dict.fromkeys(sharing) if other.name != skill.name]


def _rarest_terms(terms_of: TermsBySkill) -> dict[Skill, list[str]]:
    """Return so many of each skill's rarest terms that two skills which are alike enough must share one of them."""
    frequency: Counter[str] = Counter()
    for skill_terms in terms_of.values():
        frequency.update(skill_terms)
    rarest_terms = {}
    for skill, skill_terms in terms_of.items():
        rarest_first = sorted(skill_terms, key=lambda term: (frequency[term], term))
        most_unshared = int(len(skill_terms) * (1 - _MIN_SIMILARITY))
        rarest_terms[skill] = rarest_first[: most_unshared + 1]
    return rarest_terms


def _similarity(first: frozenset[str], second: frozenset[str]) -> float:
    """Return the share of two sets' terms that both have (their Jaccard index), or 0 if those are too few to tell."""
    shared = first & second
    if len(shared) < _MIN_SHARED_TERMS:
        return 0
    return len(shared) / len(first | second)


def _name_each_other(first: Skill, second: Skill) -> bool:
    return _avoid_when_names(first, second) and _avoid_when_names(second, first)


def _avoid_when_names(skill: Skill, other: Skill) -> bool:
    """Tell whether a skill's `avoid_when` has another's name as a whole word, or its title."""
    avoid_when = skill.manifest.avoid_when
    # With re.ASCII, a name that stands between Chinese characters is a whole word too.
    if re.search(rf"(?<![\w-]){re.escape(other.name)}(?![\w-])", avoid_when, re.ASCII):
        return True
    title = other.manifest.title
    return bool(title and title in avoid_when)
