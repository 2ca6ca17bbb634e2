"""Holds back the skills whose steps do not fit the other skills of a catalog.

A workflow is unfit if a step calls a skill that is not served, or gives it arguments that it cannot take.
"""

from collections.abc import Callable, Mapping

from skillrack.problems import Problem
from skillrack.skills.skill import Skill


def hold_back_unfit(
    skills: dict[str, Skill], serving_before: Mapping[str, Skill], fit_problem: Callable[[Skill], Problem | None]
) -> dict[str, Problem]:
    """Take each skill with a `fit_problem` out of `skills`, and give those problems by name.

    An edit that does not fit gives way to the version that served before it, if that still fits.
    `fit_problem` must look callees up in `skills` itself, so that it sees what has been taken out.
    """
    problems: dict[str, Problem] = {}
    while True:  # Holding one skill back can break another that calls it.
        found = {}
        for name, skill in skills.items():
            problem = fit_problem(skill)
            if problem:
                found[name] = problem
        if not found:
            return problems

        for name, problem in found.items():
            before = serving_before.get(name)
            is_first_failure = name not in problems
            if is_first_failure and before and before.location == skills[name].location:
                skills[name] = before
            else:
                del skills[name]
            problems.setdefault(name, problem)
