"""The rules for one skill calling another. The server holds the chain of callers, so no skill can misreport it."""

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
"""What became of a call's work. It is "unknown" while it runs or if it was cut off, and "refused" if it declined."""


@dataclass(slots=True)
class Budget:
    """What all the calls below one top-level call have used."""

    spent: int = 0
    """The number of nested calls."""
    versions: dict[str, str] = field(default_factory=dict)
    """By name, the version that was called. Later calls get the same, even during a rollout."""


@dataclass(slots=True)
class Effect:
    """A call to a skill that is not read_only, from the moment that its handler could begin."""

    skill: str
    is_idempotent: bool
    depth: int
    """How many callers it has above it."""
    ending: Ending = "unknown"
    is_void: bool = False
    """Whether it surely changed nothing: its handler never began, or raised a `SkillError` that declines the work."""


@dataclass(slots=True)
class ChainLink:
    """One call on a chain. When its timer runs out, every call below it is cancelled with it."""

    skill: Skill
    timer: anyio.CancelScope
    _pauses: int = 0
    _seconds_left: float = 0

    def pause(self) -> None:
        """Stop the timer. Calls below it can do so at the same time, and it goes on when all have resumed."""
        if self._pauses == 0:
            self._seconds_left = self.timer.deadline - anyio.current_time()
            self.timer.deadline = math.inf
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self.timer.deadline = anyio.current_time() + self._seconds_left


@dataclass(frozen=True, slots=True)
class Chain:
    """The calls that wait for a nested one."""

    links: tuple[ChainLink, ...]
    """Outermost first."""
    call_id: str
    """The id of the innermost, which makes the nested call."""
    budget: Budget
    effect_lists: tuple[list[Effect], ...]
    """Every effect below the chain is added to each of these, which the callers keep."""

    @property
    def skills(self) -> list[Skill]:
        return [link.skill for link in self.links]

    @property
    def caller(self) -> Skill:
        """The skill that makes the nested call."""
        return self.links[-1].skill

    @property
    def is_out_of_time(self) -> bool:
        return any(anyio.current_time() >= link.timer.deadline for link in self.links)

    def with_effect_list(self, effects: list[Effect]) -> "Chain":
        """The same chain, with the effects below it also added to `effects`."""
        return Chain(self.links, self.call_id, self.budget, (*self.effect_lists, effects))

    def record_effect(self, effect: Effect) -> None:
        for effects in self.effect_lists:
            effects.append(effect)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop every caller's timer, as while the user is asked a question."""
        for link in self.links:
            link.pause()
        try:
            yield
        finally:
            for link in self.links:
                link.resume()

    def check_listed(self, name: str) -> None:
        """Refuse a call to a skill that the caller's manifest does not list."""
        if name not in self.caller.manifest.permissions.calls:
            message = f"{self.caller.name} may not call {name}. Its author must list that under permissions.calls."
            raise self.refusal(message, "permission_denied", name)

    def admit(self, callee: Skill, limits: Limits) -> None:
        """Count a nested call, or refuse it if it loops, goes too deep, is one too many, or goes against a tag."""
        check_position(self.skills, callee, limits)
        if self.budget.spent >= limits.max_calls:
            message = f"{self.skills[0].name} has used its {limits.max_calls} nested calls (limits.max_calls)."
            raise self.refusal(f"{message} Ask for less at a time.", "budget_exceeded", callee.name)
        self.budget.spent += 1
        check_tags(self.skills, callee)

    def refusal(self, message: str, code: str, callee: str) -> SkillError:
        """An error that shows the whole chain, down to the refused callee."""
        return _refusal(self.skills, message, code, callee)


def check_position(callers: list[Skill], callee: Skill, limits: Limits) -> None:
    """Refuse a call that loops or goes too deep. `callers` are the skills above it, outermost first."""
    name = callee.name
    names = [skill.name for skill in callers]
    if name in names:
        loop = " -> ".join([*names, name])
        message = f"These skills call each other in a loop: {loop}. Tell their author."
        raise _refusal(callers, message, "call_loop", name)
    if len(callers) >= limits.max_depth:
        message = f"Calling {name} would make a chain of more than {limits.max_depth} skills (limits.max_depth)."
        raise _refusal(callers, f"{message} Call the later skills directly.", "depth_exceeded", name)


def check_tags(callers: list[Skill], callee: Skill) -> None:
    """Refuse a call that would break a caller's promise to be read_only, or to keep to its data domains."""
    name = callee.name
    callee_domains = callee.manifest.domains
    for caller in callers:
        if caller.manifest.read_only and not callee.manifest.read_only:
            message = f"{caller.name} is read_only, so nothing below it may call {name}, which is not."
            raise _refusal(callers, f"{message} Call {name} directly.", "permission_denied", name)
        domains = caller.manifest.domains
        if domains and callee_domains and domains.isdisjoint(callee_domains):
            message = (
                f"{caller.name} keeps to data_domain {', '.join(sorted(domains))}, so nothing below it may call "
                f"{name}, which is in {', '.join(sorted(callee_domains))}. Call {name} directly."
            )
            raise _refusal(callers, message, "permission_denied", name)


def _refusal(callers: list[Skill], message: str, code: str, callee: str) -> SkillError:
    return SkillError(message, code=code, chain=[*(skill.name for skill in callers), callee])
