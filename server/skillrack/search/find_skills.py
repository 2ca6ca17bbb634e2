"""The `find_skills` tool, which shows a catalog in three stages.

With no arguments it gives the categories, with a category the names in it, and with a query the best skills' cards.
A card is all that a client needs to call a skill. The principal is the caller, who may be limited to some skills.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.policy.principal import Principal
from skillrack.policy.remote import for_remote
from skillrack.problems import Problem, closest_names, did_you_mean, show_value
from skillrack.search.index import Index
from skillrack.search.ranking import Ranking
from skillrack.search.terms import terms
from skillrack.skills.names import title_key
from skillrack.skills.skill import Skill

DEFAULT_LIMIT = 5
_UNCATEGORIZED = "uncategorized"
_MAX_NAMES = 200
_MAX_PROBLEMS = 200
_MAX_EXAMPLES = 5
_MAX_NEAR_CATEGORIES = 3
_WORD_START_CHARS = 4


@dataclass(frozen=True)
class Found:
    """The answer of `find_skills`."""

    data: dict[str, Any]
    """What the client is sent."""
    ranking: Ranking | None = None
    """The search behind it, if there was a query."""


async def find_skills(
    catalog: Catalog,
    index: Index,
    problems: list[Problem],
    principal: Principal,
    *,
    query: str = "",
    category: str = "",
    limit: int | None = None,
) -> Found:
    """Browse or search the skills that the principal may use. `problems` are those of skills that failed to load."""
    category = category.strip()
    problems = [each for each in problems if principal.knows_name(each.skill) and not _is_hidden(each.skill, catalog)]

    def is_wanted(skill: Skill) -> bool:
        return principal.may_find(skill) and _is_in_category(skill, category)

    if not query.strip():
        wanted = [skill for skill in catalog.skills.values() if is_wanted(skill)]
        data = _browse(wanted, usable=principal.usable(catalog), category=category, limit=limit)
        data["problems"] = _problems_json(problems, principal, catalog)
        return Found(data)

    limit = limit or DEFAULT_LIMIT
    if category or principal.is_limited:
        ranking = await index.search(catalog, query, is_wanted, limit)
    else:  # Every skill is wanted, so none need be tested.
        ranking = await index.search(catalog, query, is_wanted=None, limit=limit)
    skills = [hit.skill for hit in ranking.hits[:limit]]

    data = _search_result(skills, ranking)
    if not skills:
        usable = principal.usable(catalog)
        data["categories"] = _count_by_category(usable)
        if category and not any(_is_in_category(skill, category) for skill in usable):
            data["ask"] = f"{_no_such_category(category, usable)} Search again with another category, or with none."
    related = _related_problems(problems, query, skills)
    if related:
        data["problems"] = _problems_json(related, principal, catalog)
    return Found(data, ranking)


def _is_hidden(name: str | None, catalog: Catalog) -> bool:
    """Return whether the model is not to know of a skill. It does know of an MCP server, by that server's tools."""
    skill = catalog.skills.get(name or "")
    return skill is not None and skill.is_hidden and skill.tools is None


def _is_in_category(skill: Skill, category: str) -> bool:
    """Return whether a skill is in a category, in any letter case or width. Every skill is in the empty one."""
    if not category:
        return True
    own_category = skill.category or _UNCATEGORIZED
    return title_key(own_category) == title_key(category)


def _no_such_category(category: str, usable: list[Skill]) -> str:
    """Say that a category is unknown, and name those that are spelt like it or share a word with it."""
    known = sorted({skill.category or _UNCATEGORIZED for skill in usable})
    wanted_words = _words(category)
    near = closest_names(category, known, count=_MAX_NEAR_CATEGORIES)
    for name in known:
        if name not in near and not wanted_words.isdisjoint(_words(name)):
            near.append(name)

    opening = f"There is no such category as {show_value(category)}."
    if not near:
        return f"{opening} {did_you_mean(category, known)}"
    choices = " or ".join(f'"{name}"' for name in near[:_MAX_NEAR_CATEGORIES])
    return f"{opening} Did you mean {choices}?"


def _words(category: str) -> set[str]:
    """Return a category's words, cut short so that "orders" meets "order_tracking"."""
    return {term[:_WORD_START_CHARS] for term in terms(category) if len(term) > 1}


def _card(skill: Skill) -> dict[str, Any]:
    """Return all that a client needs to call a skill."""
    return {**skill.summary(), "examples": list(skill.manifest.examples[:_MAX_EXAMPLES])}


def _search_result(skills: list[Skill], ranking: Ranking) -> dict[str, Any]:
    data = {
        "skills": [_card(skill) for skill in skills],
        "confident": ranking.verdict == "clear",
        "ranked_by": "semantic" if ranking.is_semantic else "keywords",
    }
    if ranking.question:
        data["ask"] = ranking.question
    return data


def _related_problems(problems: list[Problem], query: str, found: list[Skill]) -> list[Problem]:
    """Return the problems of the skills that were found, or that the query names.

    Someone who looks for a skill that has failed to load should learn why it is missing or stale.
    """
    found_names = {skill.name for skill in found}
    query_as_name = query.casefold().replace(" ", "_")
    related = []
    for problem in problems:
        if not problem.skill:
            continue
        if problem.skill in found_names or problem.skill.casefold() in query_as_name:
            related.append(problem)
    return related


def _browse(wanted: list[Skill], *, usable: list[Skill], category: str, limit: int | None) -> dict[str, Any]:
    """Answer a call that has no query. `wanted` are those of the `usable` skills that are in the category."""
    by_priority = sorted(wanted, key=lambda skill: -skill.manifest.priority)
    shown = []
    if limit:
        shown = [_card(skill) for skill in by_priority[:limit]]
    elif category:
        for skill in by_priority[:_MAX_NAMES]:
            shown.append({"name": skill.name, "description": skill.headline})

    categories = _count_by_category(usable)
    uncategorized = len(usable) - sum(categories.values())
    if not category:
        advice = "Give a category for its skills' names, or a query for the best matches with their parameters."
        if uncategorized:
            advice += f' Those in no category are under "{_UNCATEGORIZED}".'
    elif not wanted:
        advice = _no_such_category(category, usable)
    else:
        advice = "Give a skill's name as the query for its parameters."
        if len(shown) < len(wanted):
            advice += " Not all are shown: a query searches them all."

    return {
        "skills": shown,
        "confident": False,
        "total": len(wanted),
        "categories": categories,
        _UNCATEGORIZED: uncategorized,
        "next": advice,
    }


def _count_by_category(skills: list[Skill]) -> dict[str, int]:
    counts = Counter(skill.category for skill in skills if skill.category)
    return dict(sorted(counts.items()))


def _problems_json(problems: list[Problem], principal: Principal, catalog: Catalog) -> list[dict[str, Any]]:
    described = [problem.to_json() for problem in problems[:_MAX_PROBLEMS]]
    if principal.name:
        for problem in described:
            problem |= {key: for_remote(problem[key], catalog.config) for key in ("file", "reason")}
    return described
