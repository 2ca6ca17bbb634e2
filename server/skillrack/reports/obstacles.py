"""Finds what keeps one skill's own calls from working. `readiness.py` adds what depends on other skills and the log.

Each check asks what the call path asks, of the same functions. None runs skill code or changes the disk.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.config.secrets import source_of
from skillrack.config.source import Config
from skillrack.package_specs import is_npm
from skillrack.packages.npm import HOW_TO_GET_NODE
from skillrack.platforms.programs import locate_node
from skillrack.policy.commands import grant_command
from skillrack.policy.grants import Access, access_of, ungranted_calls
from skillrack.policy.programs import UnusableProgram, granted_program
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem, printable
from skillrack.reports.commands import command_for
from skillrack.reports.secret_checks import SecretChecks
from skillrack.runtime.programs.interpreters import interpreter_name
from skillrack.skills.skill import Skill
from skillrack.workers.plan import Plan, Planner, unmet_sandbox
from skillrack.workers.remedies import with_remedy


class Severity(IntEnum):
    """How much an obstacle matters. The worst is the lowest."""

    STOP = 0
    """No call can succeed."""
    ERROR = 1
    """Calls can succeed, but something needs mending."""
    WARNING = 2
    """Some calls can fail, which the operator may have chosen to accept."""


@dataclass(frozen=True)
class Obstacle:
    """One thing that keeps a skill from being ready."""

    status: str
    """One of `readiness.STATES`."""
    severity: Severity
    reason: str
    """In whole sentences."""
    remedy: str | None = None
    """The command that removes it, if one does."""
    is_listed: bool = False
    """Whether the list of the catalog's problems or warnings says the same."""

    def __str__(self) -> str:
        if self.remedy:
            return f"{self.reason} Run: {self.remedy}"
        return self.reason

    def to_json(self) -> dict[str, str | None]:
        remedy = printable(self.remedy) if self.remedy else None
        return {"status": self.status, "reason": printable(self.reason), "remedy": remedy}


def own_obstacles(skill: Skill, catalog: Catalog, secrets: SecretChecks) -> Iterator[Obstacle]:
    """What a served skill lacks, in the order in which a call would find that out."""
    access = access_of(skill, catalog)
    if access.refused:  # No grant would help, so none is suggested.
        yield Obstacle("refused", Severity.STOP, f"It asks for too much: {access.refused}.", is_listed=True)
        return
    yield from _missing_grants(skill, access, catalog)
    broken_rule = catalog.approval_rules.fault_of(skill)
    if broken_rule:
        yield Obstacle("blocked", Severity.STOP, str(broken_rule), is_listed=True)
    if not skill.needs_worker:
        return

    unmet = unmet_sandbox(catalog.config)
    if unmet:
        yield worker_obstacle(skill, "blocked", unmet.message.removesuffix(" Tell the user."))
    yield from _missing_packages(skill, access, catalog)
    yield from _missing_programs(skill, access, catalog)
    for name in access.held.secrets:
        if catalog.config.settings.is_personal(name) and catalog.config.settings.auth.is_on:
            continue  # That depends on who calls. `doctor` names those who lack a value.
        fault = secrets.fault(catalog.config, name)
        if fault:
            reason = f"The secret {name} has no value: {fault}."
            if _may_be_in_environment(name, catalog.config):
                reason += " A server that has it in its own environment is not affected."
            yield worker_obstacle(skill, "needs secret", reason, secret_command(name, catalog.config))


def secret_command(name: str, config: Config) -> str | None:
    """The command that stores a secret. None if the config takes it from the environment."""
    if source_of(config, name).startswith("env:"):
        return None
    return command_for(config, "secret", "set", name)


def _may_be_in_environment(name: str, config: Config) -> bool:
    """Whether a secret is looked for in the environment, which a client can set for the server alone."""
    source = config.settings.secrets.get(name)
    return source is None or source.startswith("env:")


def with_call_remedy(fault: Problem, skill: Skill, catalog: Catalog) -> Problem:
    """An import fault, ending in the whole command that would mend it, as a call's error does."""
    error = with_remedy(SkillError(fault.reason), traceback="", plan=_plan(skill, catalog), uninstallable={})
    return replace(fault, reason=error.message)


def worker_obstacle(skill: Skill, status: str, reason: str, remedy: str | None = None) -> Obstacle:
    """An obstacle to all that a skill does in a worker. A SKILL.md's instructions are served without one."""
    if skill.traits.serves_files:
        return Obstacle(status, Severity.ERROR, f"Its instructions can be read, but nothing runs. {reason}", remedy)
    return Obstacle(status, Severity.STOP, reason, remedy)


def _missing_grants(skill: Skill, access: Access, catalog: Catalog) -> Iterator[Obstacle]:
    callees = ungranted_calls(skill, catalog)
    lacking = [f"calls {callee}" for callee in callees]
    if access.has_missing:
        lacking.insert(0, str(access.missing))

    if lacking:
        # A workflow is refused before its first step, and a handler only when it makes the call.
        is_refused_at_once = access.has_missing or any(callee in skill.planned_calls for callee in callees)
        severity = Severity.STOP if is_refused_at_once else Severity.ERROR
        reason = f"It lacks {'; '.join(lacking)}."
    elif skill.scripts and not skill.needs_worker:
        severity = Severity.WARNING
        reason = "Its instructions can be read, but its scripts are not granted."
    else:
        return
    if access.void_because:
        reason += f" Note that {access.void_because}."
    yield Obstacle("needs grant", severity, reason, grant_command(skill, catalog))


def _missing_packages(skill: Skill, access: Access, catalog: Catalog) -> Iterator[Obstacle]:
    """npm packages with no Node.js, and granted packages that were left out. A failed install is an import fault."""
    specs = (*(skill.code.packages or ()), *access.packages)
    if not specs:
        return
    program = _plan(skill, catalog).program
    if any(map(is_npm, specs)) and not program.node:
        reason = f"{HOW_TO_GET_NODE}."
        if any(packages.is_npm and packages.required and not packages.is_installed() for packages in program.packages):
            yield worker_obstacle(skill, "needs package", reason)
        else:
            yield Obstacle("needs package", Severity.ERROR, reason)
    for packages in program.packages:
        for spec, failure in packages.left_out().items():
            reason = f"The package {spec} could not be installed: {failure.rstrip('.')}."
            yield Obstacle("needs package", Severity.WARNING, reason, grant_command(skill, catalog))


def _missing_programs(skill: Skill, access: Access, catalog: Catalog) -> Iterator[Obstacle]:
    for grant, _ in catalog.grant_scope.grants_of(skill):
        for item in grant.programs:
            try:
                granted_program(item, catalog)
            except UnusableProgram as fault:
                reason = f"A program in its grant cannot be used: {fault}."
                yield Obstacle("needs program", Severity.WARNING, reason, is_listed=True)
    has_javascript = any(interpreter_name(script, b"") == "node" for script in skill.scripts)
    if has_javascript and not locate_node(access.programs):
        yield Obstacle("needs program", Severity.WARNING, f"Its JavaScript cannot run. {HOW_TO_GET_NODE}.")


def _plan(skill: Skill, catalog: Catalog) -> Plan:
    """How a call would be run. The plan is only looked at, so there is nothing to redact or to note."""
    planner = Planner(IssuedSecrets(), note_import=lambda code, problem: None, data_root=None)
    return planner.plan(skill, catalog)
