"""The skills that are served, by name. A catalog never changes: a reload builds the next one and swaps it in.

It is built from a snapshot of the disk. A location is where one skill is written: a folder, a file, or FILE::FUNCTION.
"""

from functools import cached_property

from skillrack.catalog.approval_rules import ApprovalRules
from skillrack.catalog.canaries import canary_of
from skillrack.catalog.entry import CatalogEntry, Claims
from skillrack.catalog.fit import hold_back_unfit
from skillrack.catalog.grant_scope import GrantScope
from skillrack.catalog.naming import NameResolver
from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.catalog.server_tools import add_server_tools
from skillrack.catalog.snapshot import Snapshot
from skillrack.config.settings import Rollout
from skillrack.config.source import Config
from skillrack.models import NAME
from skillrack.problems import Problem
from skillrack.skills.location import path_of_location
from skillrack.skills.names import title_key
from skillrack.skills.skill import Skill


class Catalog:
    """What is served, and what is wrong with the rest."""

    config: Config
    snapshot: Snapshot
    """What was on disk when this was built."""
    entries: dict[str, CatalogEntry]
    """Every location that holds a skill, whether that is served, waiting, broken or switched off."""
    claims: Claims
    """For each name, the locations that claim it. A broken one does, and one that is switched off does not."""
    skills: dict[str, Skill]
    """The skill that serves each name."""
    canaries: dict[str, Skill]
    """By name, the other version that takes a share of the calls."""
    idle_canaries: dict[str, str]
    """By name, why the canary in the config can take no calls."""
    unfit: dict[str, Problem]
    """By name, why a workflow as it is written now does not fit the skills that it calls, or a tool is held back."""
    grant_scope: GrantScope
    """Says which of the config's grants are meant for a skill."""
    name_holders: set[str]
    """The locations of the skills that would yield their name, but keep it since its other claimants would too."""
    stepped_aside: set[str]
    """The locations of the skills that yielded their name, and are served under a qualified one: NAME-HASH."""
    approval_rules: ApprovalRules
    """Says which calls need a second person's yes."""
    problems: list[Problem]
    warnings: list[Problem]

    def __init__(self, snapshot: Snapshot, entries: dict[str, CatalogEntry], last: "Catalog | None" = None) -> None:
        """`last` is the catalog that this one replaces. What it served keeps its name, where there is a choice."""
        self.snapshot = snapshot
        self.config = snapshot.config
        self.entries = {location: entry for location, entry in entries.items() if entry.read.is_skill}
        displaced_paths = self._make_room_for_candidate()
        self._protected_paths = self._reusable_protected_paths(last)
        self._collect_claims_and_problems()
        self.grant_scope = GrantScope(self.config, self.claims, displaced_paths)

        serving_before = last.skills if last else {}
        self._resolve_names(serving_before)
        held_back_tools, clashes = add_server_tools(self.skills, self.claims)
        self.warnings += clashes
        earlier_versions = serving_before if last else self._fallbacks()
        self.unfit = held_back_tools | hold_back_unfit(self.skills, earlier_versions, self._fit_problem)
        self.problems += self.unfit.values()
        self._admit_canaries()
        self.approval_rules = ApprovalRules(self)
        self.problems += self.approval_rules.problems()
        self.warnings += self.approval_rules.warnings()

    @classmethod
    def first(cls, snapshot: Snapshot) -> "Catalog":
        """A catalog of just what is on disk, with no last good versions."""
        entries = {location: CatalogEntry.of(result) for location, result in snapshot.results.items()}
        return cls(snapshot, entries)

    def find(self, name: str) -> Skill | None:
        """The skill that serves a name or an alias."""
        return self.skills.get(name) or self.skills.get(self.aliases.get(name, ""))

    def unlisted_server_of(self, name: str) -> Skill | None:
        """The MCP server that could have a tool of this name, if that server's tools are not known yet."""
        for server_name in self._unlisted_server_names:
            if name.startswith(f"{server_name}_"):
                return self.skills.get(server_name)
        return None

    @cached_property
    def _unlisted_server_names(self) -> list[str]:
        return [entry.name for entry in self.entries.values() if entry.read.stand_in and entry.last_good is None]

    def titled(self, title: str) -> list[Skill]:
        """The skills that have this title, or whose names were made from it.

        A text that could be a tool's name is never taken for a title. A dropped-in folder could otherwise get the
        calls that are meant for a skill which is switched off.
        """
        if NAME.fullmatch(title):
            return []
        return self._skills_by_title.get(title_key(title), [])

    def versions(self, name: str) -> list[Skill]:
        """The versions of a name that take calls: stable, then the canary."""
        return [table[name] for table in (self.skills, self.canaries) if name in table]

    def graph_of(self, skill: Skill) -> dict[str, str] | None:
        """Drawings of a skill's steps, as "text" and as "mermaid". None for a skill with no steps."""
        return self.snapshot.readers[skill.kind].graph(skill)

    @cached_property
    def holders(self) -> dict[str, Skill]:
        """The skills that are written somewhere, and hold their own grants: all but the tools of MCP servers."""
        return {name: skill for name, skill in self.skills.items() if skill.server is None}

    @cached_property
    def visible(self) -> dict[str, Skill]:
        """The skills that a model may list, find and call: all but the hidden ones."""
        return {name: skill for name, skill in self.skills.items() if not skill.is_hidden}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Qualified names, each with the plain name of its skill. A client that learnt one can go on using it."""
        aliases = {}
        for name, skill in self.skills.items():
            if skill.yields_name:
                aliases[skill.qualified(self.config.base).name] = name
        return aliases

    @cached_property
    def _skills_by_title(self) -> dict[str, list[Skill]]:
        skills_by_title: dict[str, list[Skill]] = {}
        for skill in self.skills.values():
            keys = {title_key(title) for title in (skill.manifest.title, skill.own_name) if title}
            for key in keys:
                skills_by_title.setdefault(key, []).append(skill)
        return skills_by_title

    @cached_property
    def idle_entries(self) -> list[CatalogEntry]:
        """The entries that are broken or switched off."""
        return [entry for entry in self.entries.values() if entry.problem or not entry.skill]

    @cached_property
    def has_background(self) -> bool:
        """Whether some call may go on after its client has been answered."""
        return any(self.may_outlast(skill) for skill in (*self.skills.values(), *self.canaries.values()))

    def may_outlast(self, skill: Skill) -> bool:
        """Whether a call to this skill may: it is a background call, or can come to wait for approval."""
        return skill.manifest.may_outlast or skill.name in self.approval_rules.may_wait

    @cached_property
    def has_durable(self) -> bool:
        return any(skill.manifest.durable for skill in (*self.skills.values(), *self.canaries.values()))

    @property
    def has_undescribed(self) -> bool:
        """Whether a worker has yet to say which skills some file holds."""
        return any(entry.read.undescribed for entry in self.entries.values())

    @property
    def protected_paths(self) -> ProtectedPaths:
        """The config, the state, the secret files and the skills' own files, which skills are kept from."""
        if self._protected_paths is None:
            skill_paths = map(path_of_location, self.entries)
            self._protected_paths = ProtectedPaths(self.config, skill_paths, self._code_beside_skills)
        return self._protected_paths

    def shows_the_same(self, other: "Catalog") -> bool:
        """Whether a client that listed the other's tools has no need to list again."""
        ours = self.config.settings
        theirs = other.config.settings
        if (ours.catalog, ours.tiered, ours.auth) != (theirs.catalog, theirs.tiered, theirs.auth):
            return False
        if bool(ours.limits.inline_result) != bool(theirs.limits.inline_result):
            return False
        if self.approval_rules.may_wait != other.approval_rules.may_wait:
            return False
        if self.has_background != other.has_background or self.skills.keys() != other.skills.keys():
            return False
        for name, skill in self.skills.items():
            other_skill = other.skills[name]
            if skill is not other_skill and skill.content != other_skill.content:
                return False
        return True

    def _make_room_for_candidate(self) -> list[str]:
        """Drop the entries whose names the candidate claims. Gives the paths with those names, its own included.

        The candidate is the folder or file that `skillrack replay --against` tries in place of a served skill.
        """
        candidate = self.config.source.candidate
        if not candidate:
            return []
        names = {entry.name for location, entry in self.entries.items() if path_of_location(location) == candidate}
        paths = []
        for location, entry in list(self.entries.items()):
            if entry.name in names:
                paths.append(path_of_location(location))
                if paths[-1] != candidate:
                    del self.entries[location]
        return paths

    def _reusable_protected_paths(self, last: "Catalog | None") -> ProtectedPaths | None:
        """The last catalog's, if no skill has come or gone. They take long to work out for thousands of skills."""
        if last is None or last.snapshot.tree.categories is not self.snapshot.tree.categories:
            return None
        if last.entries.keys() != self.entries.keys() or last._code_beside_skills != self._code_beside_skills:
            return None
        return last._protected_paths

    @cached_property
    def _code_beside_skills(self) -> list[str]:
        files = []
        for entry in self.entries.values():
            if entry.skill and entry.skill.code_beside:
                files.append(entry.skill.code_beside)
        return files

    def _collect_claims_and_problems(self) -> None:
        self.claims = {}
        self.problems = list(self.snapshot.tree.problems)
        self.warnings = list(self.snapshot.tree.warnings)
        if self.snapshot.config_problem:
            self.problems.insert(0, self.snapshot.config_problem)
        for location, entry in self.entries.items():
            if entry.skill or entry.problem:
                self.claims.setdefault(entry.name, {})[location] = entry.skill
            if entry.problem:
                self.problems.append(entry.problem)
            self.warnings += entry.read.warnings

    def _resolve_names(self, serving_before: dict[str, Skill]) -> None:
        resolver = NameResolver(self.config, self.entries, self.claims, self.grant_scope)
        self.skills = {}
        for skill in resolver.resolve(serving_before):
            self.skills.setdefault(skill.name, self._as_granted(skill))
        self.problems += resolver.problems
        self.warnings += resolver.warnings
        self.name_holders = resolver.name_holders
        self.stepped_aside = resolver.stepped_aside

    def _fallbacks(self) -> dict[str, Skill]:
        return {entry.fallback.name: entry.fallback for entry in self.entries.values() if entry.fallback}

    def _as_granted(self, skill: Skill) -> Skill:
        if not skill.traits.takes_direct_grants:
            return skill
        grants = [grant for grant, _ in self.grant_scope.grants_of(skill)]
        return self.snapshot.readers[skill.kind].as_granted(skill, grants, self.config)

    def _fit_problem(self, skill: Skill) -> Problem | None:
        """Why a skill's steps cannot work with the skills that are served, if they cannot."""
        if not skill.planned_calls:  # It has no steps that call other skills.
            return None
        return self.snapshot.readers[skill.kind].check_fit(skill, self.find)

    def _admit_canaries(self) -> None:
        self.canaries = {}
        self.idle_canaries = {}
        for name, rollout in self.config.settings.rollout.items():
            serving = self.skills.get(name)
            if rollout.canary:
                self._admit_canary(name, rollout)
            elif serving and serving.version != rollout.stable:
                reason = f"[rollout.{name}] names {rollout.stable}, which no folder has, so {serving.version} serves."
                self.warnings.append(Problem(self.config.file, None, reason, name))

    def _admit_canary(self, name: str, rollout: Rollout) -> None:
        canary = canary_of(name, rollout, self.claims.get(name, {}), self.skills.get(name))
        if isinstance(canary, str):
            why_idle = canary
        else:
            misfit = self._fit_problem(canary)
            if misfit is None:
                self.canaries[name] = self._as_granted(canary)
                return
            why_idle = str(misfit).rstrip(".")
        self.idle_canaries[name] = why_idle
        is_serving = name in self.skills and self.skills[name].version == rollout.canary
        share = "takes every call" if is_serving else "gets no calls"
        self.warnings.append(Problem(self.config.file, None, f"the canary of {name} {share}: {why_idle}.", name))
