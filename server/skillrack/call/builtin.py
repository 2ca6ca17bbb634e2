"""The two tools that are always listed, for clients that ignore tools added while they run."""

from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from skillrack.load.catalog import Catalog
from skillrack.load.skill import Skill
from skillrack.policy.principal import Principal
from skillrack.problems import Problem
from skillrack.schema.prepare import prepare_parameters
from skillrack.schema.schema import Schema
from skillrack.search.index import Index

VERSION = version("skillrack")
_PROBLEMS_TOLD = 200


@dataclass(frozen=True)
class BuiltIn:
    name: str
    description: str
    parameters: Schema


FIND_SKILLS = BuiltIn(
    "find_skills",
    "Search this server's skills, including any added since the tools were listed. Returns the best matches with "
    "their parameters; call one with run_skill. With no query it returns the categories, and the skills that failed "
    "to load with the reason.",
    prepare_parameters(
        {
            "properties": {
                "query": {"type": "string", "description": "What you want done, in English or Chinese."},
                "category": {"type": "string", "description": "Only skills in this category."},
                "limit": {"type": "integer", "minimum": 1, "maximum": 1000, "default": 5},
            }
        },
        [],
    ),
)
RUN_SKILL = BuiltIn(
    "run_skill",
    "Call a skill by name, whether or not it is listed as a tool. Get its name and parameters from find_skills.",
    prepare_parameters(
        {
            "properties": {
                "name": {"type": "string", "description": "The skill's name."},
                "arguments": {
                    "type": "object",
                    "additionalProperties": True,
                    "default": {},
                    "description": "The skill's arguments, as its parameters describe them.",
                },
            },
            "required": ["name"],
        },
        [],
    ),
)
BUILT_INS = {tool.name: tool for tool in (FIND_SKILLS, RUN_SKILL)}


async def find_skills(
    catalog: Catalog,
    index: Index,
    problems: list[Problem],
    principal: Principal,
    *,
    limit: int,
    query: str = "",
    category: str = "",
) -> dict[str, Any]:
    wanted = category.strip().casefold()
    problems = [problem for problem in problems if principal.knows_name(problem.skill)]

    def is_wanted(skill: Skill) -> bool:
        return principal.may_use(skill) and (not wanted or (skill.category or "").casefold() == wanted)

    if query.strip():
        skills, confident = await index.search(catalog, query, is_wanted, limit)
        found: dict[str, Any] = {"skills": [skill.summary() for skill in skills], "confident": confident}
        # Someone who looks for a skill that has failed to load should learn why it is missing or stale.
        names, words = {skill.name for skill in skills}, query.casefold().replace(" ", "_")
        related = [each for each in problems if each.skill and (each.skill in names or each.skill.casefold() in words)]
        return {**found, "problems": [each.to_json() for each in related[:_PROBLEMS_TOLD]]} if related else found
    inside = sorted(filter(is_wanted, catalog.skills.values()), key=lambda skill: -skill.manifest.priority)
    counts = Counter(skill.category for skill in principal.usable(catalog) if skill.category)
    return {
        "skills": [skill.summary() for skill in inside[:limit]],
        "confident": False,
        "total": len(inside),
        "categories": dict(sorted(counts.items())),
        "problems": [problem.to_json() for problem in problems[:_PROBLEMS_TOLD]],
    }
