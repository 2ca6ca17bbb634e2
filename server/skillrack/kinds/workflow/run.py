"""Runs a workflow's steps, each as soon as those that it needs are done. Every step is a nested call."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio
import anyio.from_thread
import anyio.to_thread

from skillrack import limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.calls.outcome import Outcome
from skillrack.expressions.expression import Expression
from skillrack.expressions.template import Template, expressions, render
from skillrack.kinds.workflow.steps import Step, Workflow
from skillrack.policy.chain import Effect, Ending
from skillrack.problems import show_value
from skillrack.workers.runner import Progress

_NAMED_STEPS = 100


@dataclass
class _Made:
    """A step's call."""

    label: str
    skill: str
    effects: list[Effect] = field(default_factory=list)
    succeeded: bool = False


@dataclass
class Run:
    workflow: Workflow
    arguments: dict[str, Any]
    call: Callable[[str, str, Any, list[Effect]], Awaitable[Outcome]]
    depth: int
    """Of its steps' own calls."""
    calls_left: Callable[[], int]
    was_declined: Callable[[], bool]
    progress: Progress | None
    _results: dict[str, Any] = field(default_factory=dict)
    _media: list[list[Frame]] = field(default_factory=list)
    _made: list[_Made] = field(default_factory=list)
    _failure: SkillError | None = None

    async def result(self) -> Frame:
        """In the form of a worker's `done` frame."""
        ended = {step.id: asyncio.Event() for step in self.workflow.steps}
        async with anyio.create_task_group() as tasks:
            self._stop = tasks.cancel_scope
            for step in self.workflow.steps:
                tasks.start_soon(self._step, step, ended)
        if self._failure:
            raise self._failure
        output = await _rendered(self.workflow.output, {"input": self.arguments, "steps": self._results})
        return {"parts": output} if any(output is parts for parts in self._media) else {"data": output}

    def told_with_state(self, error: SkillError) -> SkillError:
        """What has happened comes first, where no cut can reach it, so that a model does not repeat it."""
        named: dict[Ending, list[str]] = {"completed": [], "unknown": [], "refused": []}
        for made in self._made:
            own = f"{made.label} ({made.skill})"
            named["completed"] += [own] * made.succeeded
            for effect in () if made.succeeded else made.effects:
                named[effect.ending].append(
                    own if effect.depth == self.depth else f"{effect.skill.name} (inside {made.label})"
                )
        state = f"Completed steps, whose effects stand and must not be repeated: {_named(named['completed'])}."
        if named["unknown"]:
            state += f" Stopped midway, perhaps with part of their work done: {_named(named['unknown'])}."
        headline, _, detail = error.message.partition("\n")
        return SkillError(f"{headline[:500]}\n{state}\n{detail}".strip(), error.code, error.fields, error.chain)

    async def _step(self, step: Step, ended: dict[str, asyncio.Event]) -> None:
        for need in step.needs:
            await ended[need].wait()
        if self._failure:
            ended[step.id].set()
            return
        scope = {"input": self.arguments, "steps": {need: self._results[need] for need in step.needs}}
        try:
            is_skipped = not step.filters_items and not _is_true(await _rendered(step.when, scope))
            if is_skipped:
                data = None
            elif step.for_each is None:
                data = await self._attempt(step, step.id, scope)
            else:
                data = await self._for_each(step, scope)
        except SkillError as error:
            self._fail(step, step.id, error)
        ended[step.id].set()
        if self._failure:
            return
        self._results[step.id] = data
        if self.progress:
            await self.progress(len(self._results), len(ended), f"{step.id} {'skipped' if is_skipped else 'done'}")

    async def _for_each(self, step: Step, scope: dict[str, Any]) -> list[Any]:
        items = await _rendered(step.for_each, scope)
        items = [] if items is None else items
        if not isinstance(items, list):
            raise SkillError(f"for_each must be a list, got {show_value(items)}.")
        if len(items) > limits.FOR_EACH_ITEMS:
            raise SkillError(
                f"for_each has {len(items)} items; the limit is {limits.FOR_EACH_ITEMS}.", code="too_large"
            )
        scopes = [{**scope, "item": item} for item in items]
        if step.filters_items:
            scopes = await anyio.to_thread.run_sync(_passing, step.when, scopes, abandon_on_cancel=True)
        if len(scopes) > self.calls_left():  # Better now than halfway through.
            message = f"for_each has {len(scopes)} items, and {self.calls_left()} calls are left (limits.max_calls)."
            raise SkillError(message, code="budget_exceeded")
        results: list[Any] = [None] * len(scopes)
        waiting = enumerate(scopes)

        async def work() -> None:
            for index, its_scope in waiting:
                try:
                    results[index] = await self._attempt(step, f"{step.id}[{index}]", its_scope)
                except SkillError as error:
                    self._fail(step, f"{step.id}[{index}]", error)
                    return

        async with anyio.create_task_group() as tasks:
            for _ in range(min(step.concurrency, len(scopes))):
                tasks.start_soon(work)
        return results

    async def _attempt(self, step: Step, label: str, scope: dict[str, Any]) -> Any:
        try:
            name = await _rendered(step.skill, scope)
            if name not in step.choices:
                message = f"Its skill came to {show_value(name)}, which is not one of {', '.join(step.choices)}."
                raise SkillError(message, code="permission_denied")
            return await self._call(label, name, await _rendered(step.arguments, scope))
        except SkillError as error:
            # No other way round is tried once a confirmation has been refused.
            if self._failure or self.was_declined() or not (step.continues or step.fallback):
                raise
            effects = (effect for made in self._made if made.label == label for effect in made.effects)
            if step.fallback and any(
                each.ending != "refused" and "idempotent" not in each.skill.manifest.tags for each in effects
            ):
                message = f"{error.message}\nIts fallback was not run, since the step may have had its effect."
                raise SkillError(message, error.code, error.fields, error.chain) from None
        return step.fallback and await self._call(label, step.fallback, await _rendered(step.fallback_arguments, scope))

    async def _call(self, label: str, name: str, arguments: Any) -> Any:
        if self._failure:  # Nothing starts after a sibling has failed.
            raise self._failure
        self._made.append(made := _Made(label, name))
        outcome = await self.call(label, name, arguments, made.effects)
        if error := outcome.error:
            raise SkillError(f"{name}: {error.message}", error.code, error.fields, error.chain)
        made.succeeded = True
        if outcome.parts is not None:
            self._media.append(outcome.parts)
        return outcome.data if outcome.parts is None else outcome.parts

    def _fail(self, step: Step, label: str, error: SkillError) -> None:
        if self._failure is None:
            fields = filter(None, (_input_behind(step, name) for name in error.fields))
            self._failure = SkillError(f'Step "{label}" failed.\n{error.message}', error.code, fields, error.chain)
            if not self.was_declined():  # A no to one step must not cut off another that had a yes.
                self._stop.cancel()


async def _rendered(template: Template, scope: dict[str, Any]) -> Any:
    """Plain paths take no time. Anything else can, over a large result."""
    if all(expression.path for _, expression in expressions(template)):
        return render(template, scope)
    return await anyio.to_thread.run_sync(render, template, scope, abandon_on_cancel=True)


def _passing(when: Template, scopes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    for scope in scopes:
        anyio.from_thread.check_cancelled()
        kept += [scope] * _is_true(render(when, scope))
    return kept


def _is_true(value: Any) -> bool:
    """As in JMESPath, where 0 is true."""
    return not (value is None or value is False or value in ("", [], {}))


def _input_behind(step: Step, field: str) -> str | None:
    """The caller knows the workflow's parameters, and not the step's."""
    given = step.arguments.get(field) if isinstance(step.arguments, dict) else None
    path = given.path if isinstance(given, Expression) else None
    return ".".join(path[1:]) if path and path[0] == "input" else None


def _named(steps: list[str]) -> str:
    more = f" and {len(steps) - _NAMED_STEPS} more" if len(steps) > _NAMED_STEPS else ""
    return (", ".join(steps[:_NAMED_STEPS]) or "none") + more
