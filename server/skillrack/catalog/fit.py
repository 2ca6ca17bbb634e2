"""Holds back the workflows that do not fit the other skills of a catalog."""

from collections.abc import Callable, Mapping

from skillrack.kinds.workflow.fit import Contract, check_fit
from skillrack.problems import BadValue, Problem
from skillrack.skills.skill import Skill


def settle_workflows(
    skills: dict[str, Skill], last: Mapping[str, Skill], find: Callable[[str], Skill | None]
) -> dict[str, Problem]:
    """Changes `skills`. An edit that does not fit gives way to the last version, if that still does."""

    def contract_of(name: str) -> Contract | None:
        callee = find(name)
        return (callee.parameters.json, callee.returns.json if callee.returns else None) if callee else None

    def fault(skill: Skill) -> Problem | None:
        try:
            if skill.workflow:
                check_fit(skill.workflow, skill.parameters.json, contract_of)
        except BadValue as bad:
            return Problem(
                skill.manifest_file.file, skill.manifest_file.line_of(bad.key_path) or 1, bad.reason, skill.name
            )
        return None

    problems: dict[str, Problem] = {}
    # Holding one back can break another that calls it.
    while found := {name: each for name, skill in skills.items() if skill.workflow and (each := fault(skill))}:
        for name, problem in found.items():
            before = last.get(name)
            if name not in problems and before and before.location == skills[name].location:
                skills[name] = before
            else:
                del skills[name]
            problems.setdefault(name, problem)
    return problems
