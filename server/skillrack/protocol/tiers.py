"""Which skills `tools/list` shows in each catalog mode, and what that costs a model's context."""

import json
import logging
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import anyio
import anyio.to_thread

from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.problems import did_you_mean
from skillrack.protocol.tools import FIXED_TOOLS, Wire, tool_of
from skillrack.skills.skill import Skill

logger = logging.getLogger(__name__)

MODES = ("all", "tiered", "search")
_DAY = 86_400
_DAYS_COUNTED = 14
_RETRY_SECONDS = 60
_OFTEN = 3
_CURSOR_TOOLS, _VSCODE_TOOLS = 40, 128


def tokens(value: object) -> int:
    """An estimate: four ASCII characters of compact JSON make a token, and any other character makes one."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / 4) + len(text) - plain


@dataclass(frozen=True)
class Listing:
    skills: list[Skill]
    warnings: list[str]

    def tools(self) -> list[Wire]:
        return [*FIXED_TOOLS, *map(tool_of, self.skills)]


def listing(catalog: Catalog, mode: str, calls: Mapping[str, int]) -> Listing:
    if mode == "search":
        return Listing([], [])
    if mode == "tiered":
        return _tiered(catalog, calls)
    count = len(catalog.skills) + len(FIXED_TOOLS)
    warning = (
        f"{count} tools are listed. Models choose badly among so many, and clients have limits: {_CURSOR_TOOLS} to 80 "
        f'in Cursor, {_VSCODE_TOOLS} in VS Code. Set catalog = "tiered" or "search" in the config.'
    )
    return Listing(list(catalog.skills.values()), [warning] if count > _CURSOR_TOOLS else [])


def _tiered(catalog: Catalog, calls: Mapping[str, int]) -> Listing:
    settings = catalog.config.settings.tiered
    often = sorted((name for name, count in calls.items() if count >= _OFTEN), key=lambda name: (-calls[name], name))
    room, chosen, warnings = settings.budget - tokens(FIXED_TOOLS), list[Skill](), []
    for name in dict.fromkeys([*settings.pinned, *often]):
        skill = catalog.skills.get(name)
        cost = tokens(tool_of(skill)) + 1 if skill else 0
        if skill and cost <= room and len(chosen) + len(FIXED_TOOLS) < settings.max_tools:
            chosen.append(skill)
            room -= cost
        elif name in settings.pinned and skill:
            warnings.append(f"{name} is pinned, but does not fit. Raise `budget` or `max_tools` under [tiered].")
        elif name in settings.pinned:
            warnings.append(f"{name} is pinned, but there is no such skill. {did_you_mean(name, catalog.skills)}")
    return Listing(sorted(chosen, key=lambda skill: skill.name), warnings)


def call_counts(config: Config) -> dict[str, int] | None:
    """Up to midnight UTC, so that all the servers on one log agree; on its first day, up to now. None if unreadable."""
    from skillrack.store.reader import reading
    from skillrack.store.store import StoreError

    now = time.time()
    midnight = now - now % _DAY
    try:
        with reading(config) as log:
            return log.successes(midnight - _DAYS_COUNTED * _DAY, midnight) or log.successes(midnight, now)
    except StoreError as error:
        if config.settings.catalog == "tiered":
            logger.warning("%s Often-called skills may be missing from the list.", error)
        return None


class Tiers:
    """A server's listing. The counts are read once a day."""

    def __init__(self) -> None:
        self._turn = anyio.Lock()
        self._due = 0.0
        self._calls: Mapping[str, int] = {}
        self._warned: Iterable[str] = ()

    async def current(self, catalog: Catalog) -> Listing:
        mode = catalog.config.settings.catalog
        async with self._turn:
            if mode == "tiered" and (now := time.time()) >= self._due:
                counts = await anyio.to_thread.run_sync(call_counts, catalog.config)
                self._calls = self._calls if counts is None else counts
                self._due = now + _RETRY_SECONDS if counts is None else now - now % _DAY + _DAY
        found = listing(catalog, mode, self._calls)
        # Counts aside, or each added skill would bring the warning again.
        kinds = {warning.lstrip("0123456789"): warning for warning in found.warnings}
        for kind in kinds.keys() - self._warned:
            logger.warning("%s", kinds[kind])
        self._warned = kinds
        return found
