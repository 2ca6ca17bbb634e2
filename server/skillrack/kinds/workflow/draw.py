"""A workflow's graph, for people."""

import graphlib

from skillrack.expressions.expression import Expression
from skillrack.kinds.workflow.steps import Step, Workflow


def _notes(step: Step) -> list[str]:
    each = step.for_each.text if isinstance(step.for_each, Expression) else "a fixed list"
    notes = {
        f"for each of {each}": step.for_each is not None,
        f"when {getattr(step.when, 'text', step.when)}": step.when is not True,
        f"on error {step.fallback or 'continue'}": step.continues or step.fallback,
    }
    return [note for note, applies in notes.items() if applies]


def as_text(workflow: Workflow) -> str:
    """Steps with the same number can run at the same time."""
    steps = {step.id: step for step in workflow.steps}
    order, lines, stage = graphlib.TopologicalSorter({step.id: step.needs for step in workflow.steps}), [], 0
    order.prepare()
    while ready := order.get_ready():
        stage += 1
        for step in (step for id, step in steps.items() if id in ready):
            after = [f"after {', '.join(step.needs)}"] if step.needs else []
            details = "; ".join(after + _notes(step))
            lines.append(f"{stage}. {step.id}: {' | '.join(step.choices)}" + (f"  ({details})" if details else ""))
        order.done(*ready)
    return "\n".join(lines)


def as_mermaid(workflow: Workflow) -> str:
    # Numbered, since an id such as `end` means something to Mermaid.
    nodes = {step.id: f"s{number}" for number, step in enumerate(workflow.steps)}
    lines = ["flowchart TD"]
    for step in workflow.steps:
        label = "<br>".join(map(_escaped, [f"{step.id}: {' | '.join(step.choices)}", *_notes(step)]))
        lines.append(f'    {nodes[step.id]}["{label}"]')
    return "\n".join(
        lines + [f"    {nodes[need]} --> {nodes[step.id]}" for step in workflow.steps for need in step.needs]
    )


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() or each in " _.:-" else f"#{ord(each)};" for each in text)
