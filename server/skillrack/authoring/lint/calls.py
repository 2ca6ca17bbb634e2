"""The graph of `permissions.calls`."""

from collections import deque
from collections.abc import Iterator

from skillrack.authoring.lint.finding import Finding, at
from skillrack.catalog.catalog import Catalog
from skillrack.problems import closest_names
from skillrack.skills.skill import Skill


def check_calls(skill: Skill, catalog: Catalog) -> Iterator[Finding]:
    calls = skill.manifest.permissions.calls
    for index, callee in enumerate(calls):
        if not catalog.find(callee) and not skill.planned_calls:  # For a workflow, that is a load error.
            close = "".join(f" Did you mean {name}?" for name in closest_names(callee, catalog.skills))
            message = f"{skill.name} calls {callee}, which is missing, disabled or broken."
            yield at(
                skill, ("permissions", "calls", index), "missing-callee", message, f"Add it, or drop the call.{close}"
            )
    if cycle := _way_back(skill, catalog):
        location = ("permissions", "calls", calls.index(cycle[1]) if cycle[1] in calls else 0)
        fix = "Move what they share into a skill that calls neither."
        yield at(skill, location, "call-cycle", f"The calls form a cycle: {' -> '.join(cycle)}.", fix)


def _way_back(start: Skill, catalog: Catalog) -> list[str] | None:
    """The shortest chain of calls from a skill to itself."""
    callers: dict[str, str] = {}
    queue = deque([start])
    while queue:
        skill = queue.popleft()
        for callee in (catalog.aliases.get(name, name) for name in skill.manifest.permissions.calls):
            if callee == start.name:
                chain = [skill.name]
                while chain[-1] != start.name:
                    chain.append(callers[chain[-1]])
                return [*reversed(chain), start.name]
            if callee in catalog.skills and callee not in callers:
                callers[callee] = skill.name
                queue.append(catalog.skills[callee])
    return None
