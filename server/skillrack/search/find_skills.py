"""`find_skills`, in three stages: the categories, the names in one of them, and the best cards for a query."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.policy.principal import Principal
from skillrack.problems import Problem, did_you_mean
from skillrack.search.index import Index
from skillrack.search.ranking import Ranking
from skillrack.skills.skill import Skill

CARDS = 5
_UNCATEGORIZED = "uncategorized"
_NAMES_TOLD = 200
_PROBLEMS_TOLD = 200
_EXAMPLES_TOLD = 5


@dataclass(frozen=True)
class Found:
    data: dict[str, Any]
    ranking: Ranking | None = None


def card(skill: Skill) -> dict[str, Any]:
    return {**skill.summary(), "examples": list(skill.manifest.examples[:_EXAMPLES_TOLD])}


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
    wanted = category.strip().casefold()
    problems = [problem for problem in problems if principal.knows_name(problem.skill)]

    def is_wanted(skill: Skill) -> bool:
        return principal.may_use(skill) and (not wanted or (skill.category or _UNCATEGORIZED).casefold() == wanted)

    if not query.strip():
        inside = sorted(filter(is_wanted, catalog.skills.values()), key=lambda skill: -skill.manifest.priority)
        return Found(_browse(inside, principal.usable(catalog), category.strip(), limit) | _told(problems))
    limit = limit or CARDS
    ranking = await index.search(catalog, query, is_wanted if wanted or principal.is_limited else None, limit)
    skills = [hit.skill for hit in ranking.hits[:limit]]
    data = {
        "skills": list(map(card, skills)),
        "confident": ranking.verdict == "clear",
        "ranked_by": "semantic" if ranking.is_semantic else "keywords",
        **({"ask": ranking.question} if ranking.question else {}),
        **({} if skills else {"categories": _categories(principal.usable(catalog))}),
    }
    # Someone who looks for a skill that has failed to load should learn why it is missing or stale.
    names, words = {skill.name for skill in skills}, query.casefold().replace(" ", "_")
    related = [each for each in problems if each.skill and (each.skill in names or each.skill.casefold() in words)]
    return Found(data | _told(related) if related else data, ranking)


def _browse(inside: list[Skill], usable: list[Skill], category: str, limit: int | None) -> dict[str, Any]:
    categories, loose = _categories(usable), sum(not skill.category for skill in usable)
    if limit:
        skills = list(map(card, inside[:limit]))
    else:
        skills = [{"name": skill.name, "description": skill.headline} for skill in inside[:_NAMES_TOLD] if category]
    if not category:
        advice = "Give a category for its skills' names, or a query for the best matches with their parameters."
        advice += f' Those in no category are under "{_UNCATEGORIZED}".' if loose else ""
    elif not inside:
        advice = f"There is no such category. {did_you_mean(category, categories)}"
    else:
        advice = "Give a skill's name as the query for its parameters."
        advice += " Not all are shown: a query searches them all." if len(skills) < len(inside) else ""
    counts = {"total": len(inside), "categories": categories, _UNCATEGORIZED: loose}
    return {"skills": skills, "confident": False, **counts, "next": advice}


def _categories(skills: list[Skill]) -> dict[str, int]:
    return dict(sorted(Counter(skill.category for skill in skills if skill.category).items()))


def _told(problems: list[Problem]) -> dict[str, Any]:
    return {"problems": [problem.to_json() for problem in problems[:_PROBLEMS_TOLD]]}
