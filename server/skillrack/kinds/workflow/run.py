"""Runs a workflow's steps, each as soon as those that it needs are done. Every step is a nested call.

A step's fields are templates: JSON data with `${...}` expressions in it, which are evaluated when the step is ready.
"""

from typing import Any

import anyio
import anyio.from_thread
import anyio.to_thread

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.expressions.expression import Expression
from skillrack.expressions.template import Template, expressions, render
from skillrack.kinds.kind import RunningCall
from skillrack.kinds.workflow.journal import Journal, StepCall
from skillrack.kinds.workflow.steps import Step, Workflow
from skillrack.problems import show_value
from skillrack.workers.result import Result

Scope = dict[str, Any]
"""What a step's expressions can refer to: `input`, `steps` and, under `for_each`, `item`."""


class WorkflowRun:
    """One call to a workflow. The first step that fails ends it, and stops the steps beside it."""

    def __init__(self, workflow: Workflow, call: RunningCall) -> None:
        self._workflow = workflow
        self._call = call
        self._journal = Journal(call.nested_depth, call.checkpoints.earlier if call.checkpoints else {})
        self._ended = {step.id: anyio.Event() for step in workflow.steps}
        self._results: dict[str, Any] = {}
        self._media_results: list[Any] = []
        """The results that are lists of media. If the output is one of them, it is sent as media too."""
        self._failure: SkillError | None = None
        self._all_steps = anyio.CancelScope()

    async def run(self) -> Result:
        """The workflow's output. Raises `SkillError`, which names the steps that had their effects."""
        self._call.rewrite_failures(self._journal.add_to_error)
        with self._call.time_limit():
            with self._all_steps:
                async with anyio.create_task_group() as tasks:
                    for step in self._workflow.steps:
                        tasks.start_soon(self._run_when_ready, step)
            if self._failure:
                raise self._failure
            output = await _evaluate(self._workflow.output, {"input": self._call.arguments, "steps": self._results})
        if any(output is parts for parts in self._media_results):
            return Result(parts=output)
        return Result(output)

    async def _run_when_ready(self, step: Step) -> None:
        for needed in step.needs:
            await self._ended[needed].wait()
        if self._failure:
            self._ended[step.id].set()
            return

        scope = {"input": self._call.arguments, "steps": {needed: self._results[needed] for needed in step.needs}}
        data = None
        status = "skipped"
        try:
            # A condition on `item` picks among the items, and does not skip the step.
            if step.filters_items or _is_true(await _evaluate(step.when, scope)):
                status = "done"
                data = await self._run_step(step, scope)
        except SkillError as error:
            self._fail(step, step.id, error)

        self._ended[step.id].set()
        if self._failure:
            return
        self._results[step.id] = data
        await self._call.report_progress(len(self._results), len(self._ended), f"{step.id} {status}")

    async def _run_step(self, step: Step, scope: Scope) -> Any:
        if step.for_each is None:
            return await self._call_or_fall_back(step, step.id, scope)

        item_scopes = await self._item_scopes(step, scope)
        results: list[Any] = [None] * len(item_scopes)
        waiting = enumerate(item_scopes)  # The tasks below share it, so each item is taken once.

        async def take_items() -> None:
            for index, item_scope in waiting:
                label = f"{step.id}[{index}]"
                try:
                    results[index] = await self._call_or_fall_back(step, label, item_scope)
                except SkillError as error:
                    self._fail(step, label, error)
                    return

        async with anyio.create_task_group() as tasks:
            for _ in range(min(step.concurrency, len(item_scopes))):
                tasks.start_soon(take_items)
        return results

    async def _item_scopes(self, step: Step, scope: Scope) -> list[Scope]:
        """A scope for each item of `for_each` that passes the step's condition."""
        items = await _evaluate(step.for_each, scope)
        if items is None:
            items = []
        if not isinstance(items, list):
            raise SkillError(f"for_each must be a list, got {show_value(items)}.")
        if len(items) > limits.FOR_EACH_ITEMS:
            message = f"for_each has {len(items)} items; the limit is {limits.FOR_EACH_ITEMS}."
            raise SkillError(message, code="too_large")

        scopes = [{**scope, "item": item} for item in items]
        if step.filters_items:
            scopes = await anyio.to_thread.run_sync(_passing, step.when, scopes, abandon_on_cancel=True)
        calls_left = self._call.calls_left
        if len(scopes) > calls_left:  # Better to fail now than halfway through.
            message = f"for_each has {len(scopes)} items, and {calls_left} calls are left (limits.max_calls)."
            raise SkillError(message, code="budget_exceeded")
        return scopes

    async def _call_or_fall_back(self, step: Step, label: str, scope: Scope) -> Any:
        """Call the step's skill, and apply its `on_error` if that fails."""
        try:
            name = await _evaluate(step.skill, scope)
            if name not in step.choices:
                message = f"Its skill came to {show_value(name)}, which is not one of {', '.join(step.choices)}."
                raise SkillError(message, code="permission_denied")
            return await self._call_skill(label, label, name, await _evaluate(step.arguments, scope))
        except SkillError as error:
            if self._failure or self._is_halted_by(error):
                raise
            if step.continues:
                return None
            if not step.fallback:
                raise
            if self._journal.may_have_had_effect(label):
                message = f"{error.message}\nIts fallback was not run, since the step may have had its effect."
                raise SkillError(message, error.code, error.fields, error.chain) from None
        arguments = await _evaluate(step.fallback_arguments, scope)
        return await self._call_skill(f"{label} fallback", label, step.fallback, arguments)

    async def _call_skill(self, key: str, label: str, name: str, arguments: Any) -> Any:
        """Make a step's call, unless it ended before the run was cut off. Returns its data."""
        if self._failure:  # Nothing starts after another step has failed.
            raise self._failure
        if key not in self._journal.calls:
            self._journal.calls[key] = StepCall(label, name)
            await self._make_call(key, self._journal.calls[key], arguments)
        step_call = self._journal.calls[key]
        if step_call.error:
            raise step_call.error
        result = step_call.result
        assert result
        if result.parts is None:
            return result.data
        self._media_results.append(result.parts)
        return result.parts

    async def _make_call(self, key: str, step_call: StepCall, arguments: Any) -> None:
        name = step_call.skill
        try:
            step_call.result = await self._call.call_skill(
                name, arguments, step=step_call.label, key=key, effects=step_call.effects
            )
        except SkillError as error:
            step_call.error = SkillError(f"{name}: {error.message}", error.code, error.fields, error.chain)
            if self._is_halted_by(error):  # If the run is resumed, it must stop here again or be given leave.
                return
        if self._call.checkpoints:
            await self._call.checkpoints.record(key, step_call.to_json())

    def _fail(self, step: Step, label: str, error: SkillError) -> None:
        """Keep the first failure, and stop the other steps."""
        if self._failure:
            return
        fields = _workflow_fields(step, list(error.fields))
        self._failure = SkillError(f'Step "{label}" failed.\n{error.message}', error.code, fields, error.chain)
        if not self._is_halted_by(error):
            self._all_steps.cancel()

    def _is_halted_by(self, error: SkillError) -> bool:
        """Whether it is now for a person to decide: the user has said no, or a durable run waits to be resumed.

        No way round the step is tried then, and the steps beside it may finish.
        """
        return self._call.was_refused or (error.code == "interrupted" and self._call.checkpoints is not None)


async def _evaluate(template: Template, scope: Scope) -> Any:
    """A template's value. Anything but plain paths can be slow over a large result, so it gets a thread."""
    if all(expression.path for _, expression in expressions(template)):
        return render(template, scope)
    return await anyio.to_thread.run_sync(render, template, scope, abandon_on_cancel=True)


def _passing(condition: Template, scopes: list[Scope]) -> list[Scope]:
    """The scopes in which the condition is true. It runs in a thread."""
    passing = []
    for scope in scopes:
        anyio.from_thread.check_cancelled()
        if _is_true(render(condition, scope)):
            passing.append(scope)
    return passing


def _is_true(value: Any) -> bool:
    """Truth as JMESPath has it, where 0 is true."""
    return not (value is None or value is False or value in ("", [], {}))


def _workflow_fields(step: Step, step_fields: list[str]) -> list[str]:
    """The workflow's parameters that were passed as these arguments of a step.

    A step's error names the step's arguments, but the caller knows only the workflow's parameters.
    """
    if not isinstance(step.arguments, dict):
        return []
    fields = []
    for name in step_fields:
        given = step.arguments.get(name)
        if not isinstance(given, Expression) or not given.path or given.path[0] != "input":
            continue
        parameter = ".".join(given.path[1:])
        if parameter:
            fields.append(parameter)
    return fields
