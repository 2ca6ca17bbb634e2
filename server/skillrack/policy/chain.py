"""The rules for one skill calling another. The server holds the chain, so no skill can misreport it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import anyio

from skillrack.api.errors import SkillError
from skillrack.config.settings import Limits
from skillrack.skills.skill import Skill

Ending = Literal["unknown", "completed", "refused"]


@dataclass(slots=True)
class Budget:
    """Shared by every call below one top-level call."""

    spent: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    """By name, the version that this tree has called."""


@dataclass(slots=True)
class Effect:
    """A call to a skill that is not read_only, from the moment that its handler could begin."""

    skill: Skill
    depth: int
    ending: Ending = "unknown"


@dataclass(slots=True)
class Link:
    """One call on a chain. When its timer runs out, every call below it is cancelled with it."""

    skill: Skill
    timer: anyio.CancelScope
    _pauses: int = 0
    _seconds_left: float = 0

    def pause(self) -> None:
        if not self._pauses:
            self._seconds_left, self.timer.deadline = self.timer.deadline - anyio.current_time(), math.inf
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self.timer.deadline = anyio.current_time() + self._seconds_left


@dataclass(frozen=True, slots=True)
class Chain:
    """The calls that wait for a nested one, outermost first."""

    links: tuple[Link, ...]
    call_id: str
    budget: Budget
    witnesses: tuple[list[Effect], ...]
    """Each is told of every effect below it."""

    def witnessed(self, effects: list[Effect]) -> "Chain":
        return Chain(self.links, self.call_id, self.budget, (*self.witnesses, effects))

    @property
    def skills(self) -> list[Skill]:
        return [link.skill for link in self.links]

    @property
    def is_out_of_time(self) -> bool:
        return any(anyio.current_time() >= link.timer.deadline for link in self.links)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A person's time to answer is not the skills' to spend."""
        for link in self.links:
            link.pause()
        try:
            yield
        finally:
            for link in self.links:
                link.resume()

    def check_listed(self, name: str) -> None:
        caller = self.skills[-1]
        if name not in caller.manifest.permissions.calls:
            message = f"{caller.name} may not call {name}. Its author must list that under permissions.calls."
            raise self.refusal(message, "permission_denied", name)

    def admit(self, callee: Skill, limits: Limits) -> None:
        name, top = callee.name, self.skills[0].name
        if any(skill.name == name for skill in self.skills):
            path = " -> ".join([*(skill.name for skill in self.skills), name])
            raise self.refusal(f"These skills call each other in a loop: {path}. Tell their author.", "call_loop", name)
        if len(self.skills) >= limits.max_depth:
            message = f"Calling {name} would make a chain of more than {limits.max_depth} skills (limits.max_depth)."
            raise self.refusal(f"{message} Call the later skills directly.", "depth_exceeded", name)
        if self.budget.spent >= limits.max_calls:
            message = f"{top} has used its {limits.max_calls} nested calls (limits.max_calls). Ask for less at a time."
            raise self.refusal(message, "budget_exceeded", name)
        self.budget.spent += 1
        self.check_tags(callee)

    def check_tags(self, callee: Skill) -> None:
        name = callee.name
        for above in self.skills:
            if above.manifest.read_only and not callee.manifest.read_only:
                message = f"{above.name} is read_only, so nothing below it may call {name}, which is not."
                raise self.refusal(f"{message} Call {name} directly.", "permission_denied", name)
            ours, theirs = above.manifest.domains, callee.manifest.domains
            if ours and theirs and not ours & theirs:
                message = (
                    f"{above.name} keeps to data_domain {', '.join(sorted(ours))}, so nothing below it may call "
                    f"{name}, which is in {', '.join(sorted(theirs))}. Call {name} directly."
                )
                raise self.refusal(message, "permission_denied", name)

    def refusal(self, message: str, code: str, callee: str) -> SkillError:
        return SkillError(message, code=code, chain=[*(skill.name for skill in self.skills), callee])
