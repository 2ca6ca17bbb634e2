"""Works out, once for each catalog, how a skill's calls are run."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from skillrack import limits
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.models import Permissions
from skillrack.platforms.support import kernel_hint, support
from skillrack.policy.confinement import confinement_for, without_smuggled
from skillrack.policy.data_folders import data_dir_of
from skillrack.policy.grants import Access, access_of
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.workers.job import Program
from skillrack.workers.packages import packages_folder


@dataclass(frozen=True)
class Plan:
    skill: Skill
    config: Config
    access: Access
    program: Program
    places: str
    """The members of the `call` frame that never change."""

    def with_code(self, code: Code) -> "Plan":
        """The same plan for other code, such as the skill's code with the dependencies that one script adds."""
        if code is self.skill.code:
            return self
        program = replace(self.program, code=code, packages=_packages(code, self.config), on_import=lambda _: None)
        return replace(self, program=program)

    def explain_failure(self, text: str) -> str:
        """A sentence to add to a failure's text if the sandbox may have caused it, and otherwise nothing."""
        if self.program.confinement is None:
            return ""
        return kernel_hint(text)


class Planner:
    def __init__(
        self, vault: IssuedSecrets, note_import: Callable[[Code, Problem | None], None], data_root: str | None
    ) -> None:
        self._data_root = data_root
        self._vault = vault
        self._note_import = note_import
        self._catalog: Catalog | None = None
        self._plans: dict[Skill, Plan] = {}

    def plan(self, skill: Skill, catalog: Catalog) -> Plan:
        if catalog is not self._catalog:
            self._catalog, self._plans = catalog, {}
        plan = self._plans.get(skill)
        confinement = plan and plan.program.confinement
        if plan is None or plan.access.refused or (confinement and not confinement.is_current()):
            plan = self._plans[skill] = self._make(skill, catalog)
        return plan

    def reader(self, code: Code, catalog: Catalog) -> Program:
        """For reading a *.skill.py file: no grants, and no data folder."""
        return self._program(code.entry, code, Permissions(), None, catalog)

    def _make(self, skill: Skill, catalog: Catalog) -> Plan:
        config, access = catalog.config, access_of(skill, catalog)
        if not skill.needs_worker:
            return Plan(skill, config, access, Program(skill.name, skill.code, redact=str), "")
        data_dir = data_dir_of(skill, catalog, self._data_root or os.path.join(config.state, "data"))
        program = self._program(skill.name, skill.code, access.held, data_dir, catalog)
        return Plan(
            skill, config, access, program, json.dumps({"workspace": config.workspace, "data_dir": data_dir})[1:-1]
        )

    def _program(self, name: str, code: Code, held: Permissions, data_dir: str | None, catalog: Catalog) -> Program:
        settings = catalog.config.settings
        is_confined = settings.sandbox != "off" and support().means
        return Program(
            name,
            without_smuggled(code, held, catalog.protected_paths) if is_confined else code,
            redact=lambda text: self._vault.redactor(name).text(text),
            on_import=partial(self._note_import, code),
            confinement=confinement_for(code, held, data_dir, catalog.protected_paths) if is_confined else None,
            packages=_packages(code, catalog.config),
            scratch=os.path.join(catalog.config.state, "tmp"),
            max_memory=settings.limits.max_memory_mb * limits.MIB,
        )


def _packages(code: Code, config: Config) -> str | None:
    return packages_folder(code.requirements.packages, config) if code.requirements else None
