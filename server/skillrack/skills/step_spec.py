"""The keys of one entry under `steps` in a skill.yaml. The workflow kind gives them their meaning."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from skillrack.models import Listed, Model, SkillName


class Fallback(Model):
    """A step's `on_error`: the skill to call in its place, or the word "continue" to go on without a result."""

    skill: SkillName
    arguments: dict[str, Any] | None = Field(None, alias="with")


def _normalize_on_error(value: Any) -> Any:
    """Bring each way of writing `on_error` into the shape of a `Fallback`. "fail" is the default, so it is None."""
    if isinstance(value, str):
        word = value.strip().lower()
        if word == "fail":
            return None
        if word == "continue":
            return {"skill": "continue"}
        return {"skill": value}
    if isinstance(value, dict) and "fallback" in value:
        return {"skill" if key == "fallback" else key: item for key, item in value.items()}
    return value


class StepSpec(Model):
    """One step as it is written, with its `${...}` expressions not yet parsed."""

    id: SkillName | None = None
    skill: str
    """The name of the skill to call, or an expression that gives it."""
    choices: Annotated[tuple[SkillName, ...], Listed] = ()
    """The names that such an expression may give."""
    arguments: dict[str, Any] | str | None = Field(None, alias="with")
    after: Annotated[tuple[SkillName, ...], Listed] = ()
    """The ids of steps to wait for, besides those that its expressions read."""
    when: str | bool = True
    for_each: str | list[Any] | None = None
    concurrency: int = Field(default=4, ge=1, le=64)
    """How many items of `for_each` run at a time."""
    on_error: Annotated[Fallback | None, BeforeValidator(_normalize_on_error)] = None
