"""Chooses the skills that `tools/list` shows in each catalog mode.

The mode "all" lists every skill, and "search" none. "tiered" lists those that the config pins and those that are often
called, within a budget of tokens. "auto" lists every skill while they fit that budget, and is "tiered" from then on.
A skill that is not listed can still be found and called through the built-in tools.
"""

import logging
import string
import time
from collections.abc import Mapping
from dataclasses import dataclass

import anyio
import anyio.to_thread

from skillrack.calls.builtin import RUN_READ_ONLY
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.jsontext import estimate_tokens
from skillrack.problems import did_you_mean
from skillrack.protocol.messages import JsonObject
from skillrack.protocol.tools import RUN_READ_ONLY_TOOL, built_in_tools, tool_definition
from skillrack.skills.skill import Skill

logger = logging.getLogger(__name__)

MODES = ("all", "auto", "tiered", "search")

_DAY_SECONDS = 86_400
_DAYS_COUNTED = 14
_RETRY_SECONDS = 60
# A skill with at least this many successful calls in the days counted is "often called".
_MIN_CALLS = 3
_CURSOR_MAX_TOOLS = 40
_VSCODE_MAX_TOOLS = 128


@dataclass(frozen=True)
class Listing:
    """The skills that one mode lists, and what the operator should know about the choice."""

    catalog: Catalog
    skills: list[Skill]
    warnings: list[str]
    built_in_tools: list[JsonObject]

    def tools(self) -> list[JsonObject]:
        """The definitions of all that is listed, with the built-in tools first."""
        return self.built_in_tools + [tool_definition(skill, self.catalog) for skill in self.skills]


def listing(catalog: Catalog, mode: str, calls: Mapping[str, int]) -> Listing:
    """What a mode lists. `calls` is how often each skill has been called, as `call_counts` gives it."""
    built_in = built_in_tools(catalog)
    if mode == "search":
        return Listing(catalog, skills=[], warnings=[], built_in_tools=built_in)
    if mode == "tiered":
        return _tiered_listing(catalog, calls, built_in)
    if mode == "all" or _all_fit(catalog):
        return _full_listing(catalog)
    if RUN_READ_ONLY.name in catalog.skills:  # The built-in tool gives way to a user's skill.
        return _tiered_listing(catalog, calls, built_in)
    return _tiered_listing(catalog, calls, [*built_in, RUN_READ_ONLY_TOOL])


def _all_fit(catalog: Catalog) -> bool:
    """Whether a list of every skill is within the limits under [tiered]."""
    settings = catalog.config.settings.tiered
    if len(catalog.visible) + len(built_in_tools(catalog)) > settings.max_tools:
        return False
    return estimate_tokens(_full_listing(catalog).tools()) <= settings.budget


def _depends_on_calls(catalog: Catalog) -> bool:
    """Whether the call log has a say in what is listed."""
    mode = catalog.config.settings.catalog
    return mode == "tiered" or (mode == "auto" and not _all_fit(catalog))


def _full_listing(catalog: Catalog) -> Listing:
    skills = list(catalog.visible.values())
    built_in = built_in_tools(catalog)
    tool_count = len(skills) + len(built_in)
    warnings = []
    if tool_count > _CURSOR_MAX_TOOLS:
        warnings.append(
            f"{tool_count} tools are listed. Models choose badly among so many, and clients have limits: "
            f"{_CURSOR_MAX_TOOLS} to 80 in Cursor, {_VSCODE_MAX_TOOLS} in VS Code. "
            'Set catalog = "auto", "tiered" or "search" in the config.'
        )
    return Listing(catalog, skills, warnings, built_in)


def _tiered_listing(catalog: Catalog, calls: Mapping[str, int], built_in: list[JsonObject]) -> Listing:
    """Fill the budget with the pinned skills in their order, and then with the most called."""
    settings = catalog.config.settings.tiered
    tokens_left = settings.budget - estimate_tokens(built_in)
    max_skills = settings.max_tools - len(built_in)
    candidates = dict.fromkeys([*settings.pinned, *_often_called(calls)])
    chosen: list[Skill] = []
    warnings = []
    for name in candidates:
        skill = catalog.skills.get(name)
        if skill is None:
            if name in settings.pinned:
                warnings.append(f"{name} is pinned, but there is no such skill. {did_you_mean(name, catalog.skills)}")
            continue
        if skill.is_hidden:
            if name in settings.pinned:
                warnings.append(f"{name} is pinned, but its SKILL.md hides it from the model.")
            continue
        cost = estimate_tokens(tool_definition(skill, catalog)) + 1  # One more for the comma before it.
        if cost <= tokens_left and len(chosen) < max_skills:
            chosen.append(skill)
            tokens_left -= cost
        elif name in settings.pinned:
            warnings.append(f"{name} is pinned, but does not fit. Raise `budget` or `max_tools` under [tiered].")
    chosen.sort(key=lambda skill: skill.name)
    return Listing(catalog, chosen, warnings, built_in)


def _often_called(calls: Mapping[str, int]) -> list[str]:
    """The names of the skills that are called often, the most called first."""
    names = [name for name, count in calls.items() if count >= _MIN_CALLS]
    return sorted(names, key=lambda name: (-calls[name], name))


def call_counts(config: Config) -> dict[str, int] | None:
    """Count each skill's successful calls of the last two weeks. Return None if the log cannot be read.

    The count stops at midnight UTC, so that all the servers on one log agree. On a log's first day it goes up to now.
    """
    from skillrack.store.database import StoreError
    from skillrack.store.reader import reading

    now = time.time()
    midnight = _last_midnight(now)
    try:
        with reading(config) as log:
            counts = log.successes(midnight - _DAYS_COUNTED * _DAY_SECONDS, midnight)
            if not counts:
                counts = log.successes(midnight, now)
            return counts
    except StoreError as error:
        if config.settings.catalog in ("auto", "tiered"):
            logger.warning("%s Often-called skills may be missing from the list.", error)
        return None


def _last_midnight(now: float) -> float:
    return now - now % _DAY_SECONDS


class Tiers:
    """Keeps a running server's listing steady: the call counts are read once a day, and warnings are logged once."""

    def __init__(self) -> None:
        self._lock = anyio.Lock()
        self._calls: Mapping[str, int] = {}
        self._next_count_at = 0.0
        self._logged_warnings: set[str] = set()

    async def current(self, catalog: Catalog) -> Listing:
        """What the catalog's mode lists now."""
        mode = catalog.config.settings.catalog
        async with self._lock:
            if _depends_on_calls(catalog):
                await self._count_calls_if_due(catalog.config)
        current = listing(catalog, mode, self._calls)
        self._log_new_warnings(current.warnings)
        return current

    async def _count_calls_if_due(self, config: Config) -> None:
        now = time.time()
        if now < self._next_count_at:
            return
        counts = await anyio.to_thread.run_sync(call_counts, config)
        if counts is None:
            self._next_count_at = now + _RETRY_SECONDS
        else:
            self._calls = counts
            self._next_count_at = _last_midnight(now) + _DAY_SECONDS

    def _log_new_warnings(self, warnings: list[str]) -> None:
        """Log the warnings that the previous listing did not have.

        A number at the start is ignored, or each added skill would bring the warning of too many tools again.
        """
        by_wording = {warning.lstrip(string.digits): warning for warning in warnings}
        for wording, warning in by_wording.items():
            if wording not in self._logged_warnings:
                logger.warning("%s", warning)
        self._logged_warnings = set(by_wording)
