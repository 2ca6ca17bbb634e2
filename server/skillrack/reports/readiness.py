"""Says whether a skill can be called and, if not, why and how to mend that.

`skillrack list`, `doctor`, `rollout` and the dashboard all ask `ReadinessCheck.of`, so they agree with each other.
A location is where one version of a skill is written: a folder, a file, or FILE::FUNCTION.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.entry import CatalogEntry
from skillrack.catalog.good_versions import GoodVersions
from skillrack.catalog.import_faults import known_fault, stored_fault
from skillrack.catalog.snapshot import Snapshot
from skillrack.policy.chain import check_position, check_tags
from skillrack.policy.exposure import exposures
from skillrack.problems import Problem
from skillrack.reports.obstacles import Obstacle, Severity, own_obstacles, with_call_remedy, worker_obstacle
from skillrack.reports.secret_checks import SecretChecks
from skillrack.skills.skill import Skill

_LACKS = ("needs grant", "needs secret", "needs package", "needs program")
_QUIET_STATES = ("paused", "waiting", "disabled", "ready")
# A skill shares these with a skill that it calls. Anything else that stops that one makes it "blocked".
_SHARED_STATES = ("refused", *_LACKS)
STATES = ("broken", "refused", "blocked", *_LACKS, "rolled back", "hanging", "unread", *_QUIET_STATES)
"""Every status that a skill can have. Those that want attention come first. docs/operating.md explains each."""

_Visit = tuple[str, bool]
"""A callee's name, and whether the first caller cannot succeed without it."""


@dataclass(frozen=True)
class Readiness:
    """How one version of a skill stands."""

    obstacles: tuple[Obstacle, ...]
    """The worst comes first."""

    @property
    def status(self) -> str:
        return self.obstacles[0].status if self.obstacles else "ready"

    @property
    def can_be_called(self) -> bool:
        """Whether a call can succeed. That may hold with obstacles too, as when only a skill's scripts cannot run."""
        return all(obstacle.severity is not Severity.STOP for obstacle in self.obstacles)

    @property
    def needs_attention(self) -> bool:
        return self.status not in _QUIET_STATES

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "can_be_called": self.can_be_called,
            "needs_attention": self.needs_attention,
            "obstacles": [obstacle.to_json() for obstacle in self.obstacles],
        }


def served_catalog(snapshot: Snapshot) -> Catalog:
    """The catalog that a server would have now, with the last good version in place of each broken edit."""
    return GoodVersions().first_catalog(snapshot)


class ReadinessCheck:
    """Judges the skills of a `served_catalog`. It remembers what it has found, so make a new one for each report."""

    def __init__(self, catalog: Catalog, secrets: SecretChecks | None = None) -> None:
        self.catalog = catalog
        self.secrets = secrets or SecretChecks()
        self.served = {skill.location: skill for skill in (*catalog.holders.values(), *catalog.canaries.values())}
        """By location, the skills and canaries that calls can reach."""
        self._own_obstacles: dict[str, list[Obstacle]] = {}

    def of(self, location: str) -> Readiness:
        """Whether the skill at a location can be called."""
        obstacles: list[Obstacle] = []
        if self.is_canary(location):
            obstacles += self._canary_obstacles(location)
        obstacles += self._obstacles_at(location)
        if location in self.served:
            obstacles += self._callee_obstacles([self.served[location]], is_certain=True, seen=set())
        entry = self.catalog.entries[location]
        if not obstacles and (location not in self.served or entry.last_good is None):
            obstacles.append(_why_unserved(entry))
        return Readiness(tuple(sorted(dict.fromkeys(obstacles), key=lambda obstacle: obstacle.severity)))

    def is_canary(self, location: str) -> bool:
        """Whether a rollout names this version as its canary, whether or not it gets calls."""
        entry = self.catalog.entries[location]
        skill = entry.skill or entry.read.skill
        rollout = self.catalog.config.settings.rollout.get(entry.name)
        if skill is None or rollout is None or skill.version != rollout.canary:
            return False
        serving = self.catalog.skills.get(entry.name)
        return serving is None or serving.location != location

    def of_canary(self, name: str) -> Readiness:
        """The same for the canary that a name's rollout has, even if no folder has that version."""
        locations = self.catalog.claims.get(name, {})
        for location in locations:
            if self.is_canary(location):
                return self.of(location)
        if self.canary_serves_alone(name):
            reason = f"It takes every call, in place of the stable version: {self.catalog.idle_canaries[name]}."
            return Readiness((Obstacle("blocked", Severity.STOP, reason, is_listed=True),))
        obstacles = [self._logged_obstacles[name], self._idle_canary(name)]
        for location, skill in locations.items():
            if skill is None:  # Its manifest is broken, so it may be the canary.
                obstacles += self._obstacles_at(location)
        return Readiness(tuple(obstacle for obstacle in obstacles if obstacle))

    def canary_serves_alone(self, name: str) -> bool:
        """Whether a rollout's canary serves its name, as it does when no folder has the stable version."""
        rollout = self.catalog.config.settings.rollout[name]
        serving = self.catalog.skills.get(name)
        return serving is not None and serving.version == rollout.canary != rollout.stable

    def problems(self) -> list[Problem]:
        """What failed to load or to import, and the paths that can never be granted."""
        explained = {}
        for location in self.catalog.entries:
            problem = self._load_problem(location)
            if problem:
                explained[problem] = self._explained(problem, location)
        problems = dict.fromkeys((*self.catalog.problems, *explained, *exposures(self.catalog)))
        return [explained.get(problem, problem) for problem in problems]

    def _obstacles_at(self, location: str) -> list[Obstacle]:
        """A skill's own obstacles. They are kept, since it may be a step of many others."""
        if location not in self._own_obstacles:
            obstacles = list(self._load_obstacles(location))
            if location in self.served:
                obstacles += own_obstacles(self.served[location], self.catalog, self.secrets)
            self._own_obstacles[location] = obstacles
        return self._own_obstacles[location]

    def _load_obstacles(self, location: str) -> Iterator[Obstacle]:
        problem = self._load_problem(location)
        if problem is None:
            return
        reason = str(self._explained(problem, location))
        served = self.served.get(location)
        if served and self.catalog.entries[location].last_good and not self._import_fault(served):
            reason = f"Its last good version, {served.version}, still answers. The edit is broken: {reason}"
            yield Obstacle("broken", Severity.ERROR, reason, is_listed=True)
        elif served:
            yield replace(worker_obstacle(served, "broken", reason), is_listed=True)
        else:
            yield Obstacle("broken", Severity.STOP, reason, is_listed=True)

    def _load_problem(self, location: str) -> Problem | None:
        """Why what is written at a location cannot be served or imported, as far as that is known."""
        entry = self.catalog.entries[location]
        if entry.problem:
            return entry.problem
        if entry.read.undescribed:
            fault = stored_fault(self.catalog.config.state, entry.read.undescribed)
            return replace(fault, skill=entry.name) if fault else None
        if entry.skill is None:
            return None
        # A workflow is unfit if its steps do not fit the skills that they call.
        unfit = self.catalog.unfit.get(entry.name)
        if unfit and unfit.file == entry.skill.manifest_file.file:
            return unfit
        return self._import_fault(self.served.get(location, entry.skill))

    def _import_fault(self, skill: Skill) -> Problem | None:
        return known_fault(self.catalog.config.state, skill)

    def _explained(self, problem: Problem, location: str) -> Problem:
        """A problem with the command that would mend it, if it is a fault of the code that a grant can mend."""
        on_disk = self.catalog.entries[location].read.skill
        if on_disk is None or on_disk.code.syntax_fault:
            return problem
        return with_call_remedy(problem, self.served.get(location, on_disk), self.catalog)

    def _callee_obstacles(self, callers: list[Skill], is_certain: bool, seen: set[_Visit]) -> Iterator[Obstacle]:
        """What stops the skills that the last of `callers` calls, and those that they call in turn.

        `is_certain` says that the first of `callers` cannot succeed without the last.
        """
        caller = callers[-1]
        for name in caller.manifest.permissions.calls:
            is_needed = is_certain and caller.planned_calls.get(name, False)
            severity = Severity.STOP if is_needed else Severity.WARNING
            lead = f"It needs {name}" if is_needed else f"It may call {name}"
            callee = self.catalog.find(name)
            if callee is None:
                yield Obstacle("blocked", severity, f"{lead}, and no skill of that name is served.")
                continue
            try:
                check_position(callers, callee, self.catalog.config.settings.limits)
                check_tags(callers, callee)
            except SkillError as refusal:
                yield Obstacle("blocked", severity, refusal.message)
                continue
            if (name, is_needed) in seen:
                continue
            seen.add((name, is_needed))

            for obstacle in self._obstacles_at(callee.location):
                if obstacle.severity is Severity.STOP:
                    status = obstacle.status if obstacle.status in _SHARED_STATES else "blocked"
                    reason = f"{lead}, which cannot be called. {obstacle.reason}"
                    yield Obstacle(status, severity, reason, obstacle.remedy)
            yield from self._callee_obstacles([*callers, callee], is_needed, seen)

    def _canary_obstacles(self, location: str) -> Iterator[Obstacle]:
        name = self.catalog.entries[location].name
        logged = self._logged_obstacles[name]
        if logged:
            yield logged
        if name in self.catalog.idle_canaries and not self._load_problem(location):
            yield self._idle_canary(name)
        elif not self.catalog.config.settings.rollout[name].percent:
            yield Obstacle("paused", Severity.WARNING, "Its share of the calls is 0%.")

    def _idle_canary(self, name: str) -> Obstacle:
        reason = f"It gets no calls: {self.catalog.idle_canaries[name]}."
        return Obstacle("blocked", Severity.STOP, reason, is_listed=True)

    @cached_property
    def _logged_obstacles(self) -> dict[str, Obstacle | None]:
        from skillrack.reports.canary_history import logged_obstacles  # Not at the top: it loads SQLAlchemy.

        config = self.catalog.config
        canaries = {name: rollout.canary for name, rollout in config.settings.rollout.items() if rollout.canary}
        return logged_obstacles(config, canaries)


def _why_unserved(entry: CatalogEntry) -> Obstacle:
    """The obstacle of a skill that is not served, although nothing is wrong with it."""
    if entry.read.undescribed:
        reason = "Only running it can tell what is in it. A server does that, and so does `skillrack list`."
        return Obstacle("unread", Severity.WARNING, reason)
    if entry.skill:
        return Obstacle("waiting", Severity.STOP, "Another folder serves this name.")
    return Obstacle("disabled", Severity.STOP, "It is switched off.")
