"""Decides whether a call goes to the stable version or to the canary. In any doubt it goes to stable."""

import asyncio
import hashlib
import time

import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.calls.authorize import Authorizer
from skillrack.calls.execution import Call
from skillrack.calls.validate import Validator
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.skills.skill import Skill
from skillrack.store.writer import CallLog

_REFRESH_SECONDS = 1
_STALE_SECONDS = 3
_WAIT_SECONDS = 5


class Canaries:
    def __init__(self, authority: Authorizer, validator: Validator, log: CallLog) -> None:
        self._authority = authority
        self._validator = validator
        self._log = log
        self._out: set[tuple[str, str]] | None = set()
        """The canaries that were rolled back. None if the log cannot say."""
        self._read_at = 0.0
        self._read_for: tuple[Config | None, int] = None, 0
        self._reading: asyncio.Task[None] | None = None

    async def choose(self, call: Call, stable: Skill, catalog: Catalog) -> Skill:
        in_tree = call.chain.budget.versions if call.chain else {}
        chosen, canary = stable, catalog.canaries.get(stable.name)
        if canary and not call.origin.purpose:
            is_due = (
                in_tree[stable.name] == canary.version
                if stable.name in in_tree
                else await self._is_due(call, canary, catalog.config)
            )
            chosen = canary if is_due and await self._can_take(call, stable, canary, catalog) else stable
        # A step beside this one may have settled it meanwhile.
        return chosen if in_tree.setdefault(stable.name, chosen.version) == chosen.version else stable

    async def _is_due(self, call: Call, canary: Skill, config: Config) -> bool:
        origin = call.origin
        who = origin.principal.name or (origin.session_id if origin.has_session else call.record.call_id)
        # Raising the percentage moves nobody back, and each new canary falls to other users.
        mark = hashlib.sha256(repr((canary.name, canary.version, who)).encode()).digest()
        if int.from_bytes(mark[:4]) >= config.settings.rollout[canary.name].percent / 100 * 2**32:
            return False
        out = await self._rolled_back(config)
        # While calls cannot be logged, no canary can be judged.
        return out is not None and (canary.name, canary.version) not in out and not self._log.trouble

    async def _can_take(self, call: Call, stable: Skill, canary: Skill, catalog: Catalog) -> bool:
        if not call.origin.principal.may_use(canary):
            return False
        try:
            self._authority.authorized(canary, call.chain, catalog)
            if call.chain:
                call.chain.check_tags(canary)
            for version in (stable, canary):  # Stable's is the published schema, so it holds for both.
                await self._validator.arguments(version.name, version.parameters, call.arguments)
        except SkillError:
            return False
        return True

    async def _rolled_back(self, config: Config) -> set[tuple[str, str]] | None:
        def age() -> float:
            is_current = self._read_for[0] is config and self._read_for[1] == self._log.rollbacks_made
            return time.monotonic() - self._read_at if is_current else _STALE_SECONDS

        if age() >= _REFRESH_SECONDS:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._read(config))
            if (
                age() >= _STALE_SECONDS
                and self._out is not None
                and not (await asyncio.wait([self._reading], timeout=_WAIT_SECONDS))[0]
            ):
                self._out = None
        return self._out if age() < _STALE_SECONDS else None

    async def _read(self, config: Config) -> None:
        basis = config, self._log.rollbacks_made
        self._out = await anyio.to_thread.run_sync(self._log.rolled_back, config, abandon_on_cancel=True)
        self._read_at, self._read_for = time.monotonic(), basis
