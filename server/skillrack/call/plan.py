"""Works out, once for each catalog, how a skill's calls are run."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from skillrack import limits
from skillrack.config.source import Config
from skillrack.load.catalog import Catalog
from skillrack.load.code import Code
from skillrack.load.skill import Skill
from skillrack.policy.data import data_dir_of
from skillrack.policy.grants import Access, access_of
from skillrack.policy.redact import Vault
from skillrack.problems import Problem
from skillrack.run.job import Program
from skillrack.run.packages import packages_folder
from skillrack.sandbox.confinement import confinement_for, without_smuggled
from skillrack.sandbox.support import support


@dataclass(frozen=True)
class Plan:
    skill: Skill
    config: Config
    access: Access
    program: Program
    places: str
    """The members of the `call` frame that never change."""


class Planner:
    def __init__(self, vault: Vault, note_import: Callable[[Code, Problem | None], None]) -> None:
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

    def _make(self, skill: Skill, catalog: Catalog) -> Plan:
        config, access, code, confinement = catalog.config, access_of(skill, catalog), skill.code, None
        data_dir = data_dir_of(skill, catalog)
        if config.settings.sandbox != "off" and support().means:
            confinement = confinement_for(code, access.held, data_dir, catalog.places)
            code = without_smuggled(code, access.held, catalog.places)
        program = Program(
            skill.name,
            code,
            redact=lambda text: self._vault.redactor(skill.name).text(text),
            on_import=partial(self._note_import, skill.code),
            confinement=confinement,
            packages=packages_folder(code.requirements.packages, config) if code.requirements else None,
            max_memory=config.settings.limits.max_memory_mb * limits.MIB,
        )
        return Plan(
            skill, config, access, program, json.dumps({"workspace": config.workspace, "data_dir": data_dir})[1:-1]
        )
