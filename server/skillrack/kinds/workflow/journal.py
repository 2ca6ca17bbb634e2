"""The calls that a workflow's run has made, so that a failure can say what must not be done again.

An effect is a call to a skill that is not read_only. Its `ending` is "completed", "refused" if the skill declined the
work, or "unknown" if it was cut off.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from skillrack.api.errors import SkillError
from skillrack.policy.chain import Effect
from skillrack.workers.result import Result

_MAX_NAMED_STEPS = 100
_HEADLINE_CHARS = 500


@dataclass
class StepCall:
    """One call made for a step."""

    label: str
    """The step's id, with an index for an item of `for_each`."""
    skill: str
    effects: list[Effect] = field(default_factory=list)
    """The calls that may have changed something: this one, and those that it made in turn."""
    result: Result | None = None
    """Set once it has succeeded."""
    error: SkillError | None = None
    """Set once it has failed."""

    def to_json(self) -> dict[str, Any]:
        """For a call that has ended."""
        data = {"label": self.label, "skill": self.skill, "effects": [asdict(effect) for effect in self.effects]}
        if self.result:
            return {**data, "data": self.result.data, "parts": self.result.parts}
        assert self.error
        return {**data, "error": self.error.to_json()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "StepCall":
        call = cls(data["label"], data["skill"], [Effect(**effect) for effect in data["effects"]])
        if "error" in data:
            call.error = SkillError(**data["error"])
        else:
            call.result = Result(data["data"], data["parts"])
        return call


class Journal:
    """The step calls of one run, in the order in which they began."""

    def __init__(self, step_depth: int, earlier: Mapping[str, Any]) -> None:
        """`step_depth` is the depth of the steps' own calls. A deeper effect happened inside a step.

        `earlier` has the calls that a durable run had made before it was cut off, as JSON by their keys.
        """
        self._step_depth = step_depth
        self.calls = {key: StepCall.from_json(data) for key, data in earlier.items()}
        """By a key, which is the label, with more for a fallback."""

    def may_have_had_effect(self, key: str) -> bool:
        """Whether a failed call may have changed something that is not safe to change twice."""
        call = self.calls.get(key)
        if call is None:
            return False
        return any(effect.ending != "refused" and not effect.is_idempotent for effect in call.effects)

    def add_to_error(self, error: SkillError) -> SkillError:
        """The error, with what has already happened put after its first line.

        It comes that early so that no cut of a long message can lose it, and a model does not repeat those steps.
        """
        completed, stopped = self._completed_and_stopped()
        state = f"Completed steps, whose effects stand and must not be repeated: {_listed(completed)}."
        if stopped:
            state += f" Stopped midway, perhaps with part of their work done: {_listed(stopped)}."
        headline, _, detail = error.message.partition("\n")
        message = f"{headline[:_HEADLINE_CHARS]}\n{state}\n{detail}".strip()
        return SkillError(message, error.code, error.fields, error.chain)

    def _completed_and_stopped(self) -> tuple[list[str], list[str]]:
        completed = []
        stopped = []
        for call in self.calls.values():
            step_name = f"{call.label} ({call.skill})"
            if call.result:
                completed.append(step_name)
                continue
            for effect in call.effects:
                name = step_name
                if effect.depth != self._step_depth:
                    name = f"{effect.skill} (inside {call.label})"
                if effect.ending == "completed":
                    completed.append(name)
                elif effect.ending == "unknown":
                    stopped.append(name)
        return completed, stopped


def _listed(names: list[str]) -> str:
    if not names:
        return "none"
    text = ", ".join(names[:_MAX_NAMED_STEPS])
    if len(names) > _MAX_NAMED_STEPS:
        text += f" and {len(names) - _MAX_NAMED_STEPS} more"
    return text
