"""Names the effect of a call, if that must not happen twice."""

from typing import Any

from skillrack.calls.state import CallState, digest_of
from skillrack.skills.skill import Skill
from skillrack.store.run import EffectKey


def once_key_of(state: CallState, skill: Skill, arguments: dict[str, Any]) -> EffectKey | None:
    """The key that a call must hold to run, if its skill has `once_per`."""
    once_per = skill.manifest.once_per
    if not once_per or state.origin.purpose:  # A replay or a test neither uses a key up nor is held back by one.
        return None
    values = with_whole_numbers(arguments)
    named = {name: values.get(name) for name in once_per}
    return EffectKey(digest_of("once_per", skill.name, named), digest_of(state.origin.principal.name, values))


def step_key_of(state: CallState, skill: Skill) -> EffectKey | None:
    """The key that shows a step of a durable run to have begun, unless that step can simply be run again."""
    manifest = skill.manifest
    is_safe_to_repeat = manifest.read_only or "idempotent" in manifest.tags
    # A durable step goes on by itself. One with `once_per` must be told from another call that has its key.
    is_found_again = manifest.durable or manifest.once_per
    if state.durable_step is None or (is_safe_to_repeat and not is_found_again):
        return None
    return EffectKey(state.durable_step, request_hash="", workflow_call_id=state.callers[-1])


def step_digest(workflow_call_id: str, step_key: str) -> str:
    return digest_of("step", workflow_call_id, step_key)


def with_whole_numbers(value: Any) -> Any:
    """A JSON value with each 7.0 as 7. They are the same number, and a model may send either."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [with_whole_numbers(item) for item in value]
    if isinstance(value, dict):
        return {key: with_whole_numbers(item) for key, item in value.items()}
    return value
