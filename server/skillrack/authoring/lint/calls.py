"""Lint rules for `permissions.calls`, the skills that a skill may call."""

from collections import deque
from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault, manifest_fault
from skillrack.catalog.catalog import Catalog
from skillrack.problems import closest_names
from skillrack.skills.skill import Skill


def missing_callee(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find skills that this one may call, but that are missing, disabled or broken."""
    # Only a workflow has `planned_calls`: the skills that its steps call. If one of those is missing, the workflow
    # fails to load, which another rule reports.
    if skill.planned_calls:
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
    next_in_cycle = cycle[1]
    # Point at the entry for the next skill in the cycle. If that is listed under an alias, point at the first entry.
    index = 0
    if next_in_cycle in callees:
        index = callees.index(next_in_cycle)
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
            # An alias is a second name, ending in a hash, that some skills answer to.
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
