"""Lint rules for `permissions.calls`, the skills that a skill may call."""

from collections import deque
from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault, manifest_fault
from skillrack.catalog.catalog import Catalog
from skillrack.problems import closest_names
from skillrack.skills.skill import Skill


def missing_callee(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find callees that are not served."""
    if skill.planned_calls:  # For a workflow, that is a load error.
        return
    for index, callee in enumerate(skill.manifest.permissions.calls):
        if context.catalog.find(callee):
            continue
        message = f"{skill.name} calls {callee}, which is missing, disabled or broken."
        fix = "Add it, or drop the call."
        close_names = closest_names(callee, context.catalog.skills)
        if close_names:
            fix += f" Did you mean {close_names[0]}?"
        yield manifest_fault(skill, ("permissions", "calls", index), message, fix)


def call_cycle(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a skill that can end up calling itself."""
    cycle = _shortest_cycle(skill, context.catalog)
    if not cycle:
        return
    callees = skill.manifest.permissions.calls
    index = 0
    if cycle[1] in callees:  # It is not, if the manifest calls it by an alias.
        index = callees.index(cycle[1])
    message = f"The calls form a cycle: {' -> '.join(cycle)}."
    fix = "Move what they share into a skill that calls neither."
    yield manifest_fault(skill, ("permissions", "calls", index), message, fix)


def _shortest_cycle(start: Skill, catalog: Catalog) -> list[str] | None:
    """Return the names along the shortest chain of calls from a skill to itself, with its own at both ends."""
    caller_of: dict[str, str] = {}
    queue = deque([start])
    while queue:
        caller = queue.popleft()
        for written_name in caller.manifest.permissions.calls:
            callee = catalog.aliases.get(written_name, written_name)
            if callee == start.name:
                backwards = [caller.name]
                while backwards[-1] != start.name:
                    backwards.append(caller_of[backwards[-1]])
                return [*reversed(backwards), start.name]
            if callee in catalog.skills and callee not in caller_of:
                caller_of[callee] = caller.name
                queue.append(catalog.skills[callee])
    return None
