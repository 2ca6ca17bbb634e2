"""Turns a call into the JSON that another server needs to go on with it, and back."""

import json
import math
from dataclasses import dataclass

import anyio

from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.state import CallState
from skillrack.catalog.catalog import Catalog
from skillrack.policy.chain import Chain, ChainLink
from skillrack.policy.redact import Redactor
from skillrack.skills.skill import Skill
from skillrack.skills.storage import skill_from_json, skill_to_json


@dataclass(frozen=True)
class StoredCall:
    state: CallState
    skill: Skill
    """As it was defined when the call began."""
    caller_names: list[str]
    """The skills above it, outermost first."""
    can_ask: bool
    """Whether its client could put questions to the user. If so, nothing that needs a yes runs without one."""
    awaited_fingerprint: str | None
    """If it waits for approval and has not begun, the fingerprint of the skill that is to run."""

    @staticmethod
    def dump(call: Call, skill: Skill, redactor: Redactor, *, is_waiting: bool = False) -> str:
        state = call.state.to_json()
        state["arguments"], state["record"]["arguments"] = redactor.json(
            state["arguments"], json.dumps(state["arguments"], ensure_ascii=False)
        )
        caller_names = [caller.name for caller in call.chain.skills] if call.chain else []
        data = {
            "call": state,
            "skill": skill_to_json(skill),
            "callers": caller_names,
            "can_ask": call.dialogue.has_user,
        }
        if is_waiting:
            data["awaited"] = skill.fingerprint
        return json.dumps(data)

    @classmethod
    def load(cls, text: str) -> "StoredCall":
        data = json.loads(text)
        state = CallState.from_json(data["call"])
        return cls(state, skill_from_json(data["skill"]), data["callers"], data["can_ask"], data.get("awaited"))

    def chain(self, catalog: Catalog) -> Chain | None:
        """Its callers as they are served now. They no longer wait, but their rules still hold. Raises `SkillError`."""
        links = []
        for name in self.caller_names:
            caller = catalog.find(name)
            if caller is None:
                raise SkillError(f"{name}, which called it, is no longer served.", code="permission_denied")
            links.append(ChainLink(caller, anyio.CancelScope(deadline=math.inf)))
        if not links:
            return None
        return Chain(tuple(links), self.state.callers[-1], self.state.budget, effect_lists=())
