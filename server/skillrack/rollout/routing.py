"""Decides whether a call goes to the stable version or to the canary. In any doubt it goes to stable.

A canary is a new version of a skill that the config gives a percentage of the users. A nested call, which one skill
makes to another, has a `chain`. Its `budget.versions` holds the version chosen for each name under that top-level call.
"""

import hashlib

from skillrack.api.errors import SkillError
from skillrack.calls.authorize import Authorizer
from skillrack.calls.call import Call
from skillrack.calls.state import CallState
from skillrack.calls.validate import Validator
from skillrack.catalog.catalog import Catalog
from skillrack.policy.chain import check_tags
from skillrack.rollout.rollbacks import Rollbacks
from skillrack.skills.skill import Skill


class CanaryRouter:
    """Gives a canary its share of the users, for the calls that it is able to take."""

    def __init__(self, authorizer: Authorizer, validator: Validator, rollbacks: Rollbacks) -> None:
        self._authorizer = authorizer
        self._validator = validator
        self._rollbacks = rollbacks

    async def choose_version(self, call: Call, stable: Skill, catalog: Catalog) -> Skill:
        """The version for this call. All the nested calls below one top-level call get the same."""
        chosen = stable
        canary = catalog.canaries.get(stable.name)
        is_live = call.state.origin.purpose is None  # Not a replay or a test.
        if canary and is_live and await self._is_for_canary(call, canary, catalog):
            chosen = canary if await self._can_take(call, stable, canary, catalog) else stable
        if call.chain is None:
            return chosen
        # A nested call that runs in parallel may have chosen another version while this one waited.
        settled_version = call.chain.budget.versions.setdefault(stable.name, chosen.version)
        if settled_version != chosen.version:
            return stable
        return chosen

    async def _is_for_canary(self, call: Call, canary: Skill, catalog: Catalog) -> bool:
        """Whether the chain has chosen the canary already or, with no choice made, the user is in its share."""
        if call.chain and canary.name in call.chain.budget.versions:
            return call.chain.budget.versions[canary.name] == canary.version
        rollout = catalog.config.settings.rollout[canary.name]
        if _position_in_split(call.state, canary, rollout.split) >= rollout.percent / 100:
            return False
        return await self._rollbacks.allows(canary.name, canary.version, catalog.config)

    async def _can_take(self, call: Call, stable: Skill, canary: Skill, catalog: Catalog) -> bool:
        """Whether the canary compiles, the call may run it, and the arguments fit the schemas of both versions."""
        if canary.code.syntax_fault or not call.state.origin.principal.may_use(canary):
            return False
        try:
            self._authorizer.authorize(canary, call.chain, catalog)
            if call.chain:
                check_tags(call.chain.skills, canary)
            for version in (stable, canary):
                await self._validator.check_arguments(version.name, version.parameters, call.state.arguments)
        except SkillError:
            return False
        return True


def _position_in_split(state: CallState, canary: Skill, split: str) -> float:
    """A number from 0 up to 1 that is fixed for one user and one canary. `split` says what counts as a user.

    So raising the percentage moves nobody back to stable, and each new canary falls to other users.
    """
    origin = state.origin
    if split == "principal" and origin.principal.name:
        user = origin.principal.name
    elif split != "call" and origin.has_session:
        user = origin.session_id
    else:
        user = state.record.call_id
    digest = hashlib.sha256(repr((canary.name, canary.version, user)).encode()).digest()
    return int.from_bytes(digest[:4]) / 2**32
