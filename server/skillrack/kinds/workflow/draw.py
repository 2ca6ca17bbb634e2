"""Draws a workflow's graph for people, as a numbered list or as a Mermaid flowchart."""

import graphlib

from skillrack.expressions.expression import Expression
from skillrack.kinds.workflow.steps import Step, Workflow


def as_text(workflow: Workflow) -> str:
    """Write one numbered line for each step. Steps with the same number can run at the same time."""
    lines = []
    for number, stage in enumerate(_stages(workflow), 1):
        for step in stage:
            notes = _notes(step)
            if step.needs:
                notes.insert(0, f"after {', '.join(step.needs)}")
            line = f"{number}. {_title(step)}"
            if notes:
                line += f"  ({'; '.join(notes)})"
            lines.append(line)
    return "\n".join(lines)


def as_mermaid(workflow: Workflow) -> str:
    """Write a flowchart with a box for each step, and an arrow to it from each step that it waits for."""
    # The boxes are numbered, since an id such as `end` means something to Mermaid.
    boxes = {step.id: f"s{number}" for number, step in enumerate(workflow.steps)}
    lines = ["flowchart TD"]
    for step in workflow.steps:
        label_lines = [_title(step), *_notes(step)]
        label = "<br>".join(map(_escape_for_mermaid, label_lines))
        lines.append(f'    {boxes[step.id]}["{label}"]')
    for step in workflow.steps:
        for needed_id in step.needs:
            lines.append(f"    {boxes[needed_id]} --> {boxes[step.id]}")
    return "\n".join(lines)


def _stages(workflow: Workflow) -> list[list[Step]]:
    """Group the steps so that each waits only for steps in earlier groups."""
    sorter = graphlib.TopologicalSorter({step.id: step.needs for step in workflow.steps})
    sorter.prepare()
    stages = []
    while sorter.is_active():
        ready_ids = sorter.get_ready()
        stages.append([step for step in workflow.steps if step.id in ready_ids])
        sorter.done(*ready_ids)
    return stages


def _title(step: Step) -> str:
    return f"{step.id}: {' | '.join(step.choices)}"


def _notes(step: Step) -> list[str]:
    """Describe a step's `for_each`, `when` and `on_error`, for those that it has."""
    notes = []
    if isinstance(step.for_each, Expression):
        notes.append(f"for each of {step.for_each.text}")
    elif step.for_each is not None:
        notes.append("for each of a fixed list")

    if isinstance(step.when, Expression):
        notes.append(f"when {step.when.text}")
    elif step.when is not True:
        notes.append(f"when {step.when}")

    if step.fallback:
        notes.append(f"on error {step.fallback}")
    elif step.continues:
        notes.append("on error continue")
    return notes


def _escape_for_mermaid(text: str) -> str:
    """Write as a numbered entity each character that could mean something to Mermaid."""
    escaped = ""
    for character in text:
        if character.isalnum() or character in " _.:-":
            escaped += character
        else:
            escaped += f"#{ord(character)};"
    return escaped
