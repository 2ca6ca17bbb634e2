"""Works out, once for each catalog, how a skill's calls are run.

A catalog is the skills and the config as of one reload. A plan joins a skill's `Access`, which says which of the
permissions that it asks for are granted, with the `Program` (code, sandbox and folders) that its worker starts with.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.packages.sets import PackageSet, package_sets
from skillrack.platforms.confinement import Confinement
from skillrack.platforms.current import conventions, launcher
from skillrack.platforms.support import support
from skillrack.policy.confinement import confinement_for, create_writable_paths, without_smuggled
from skillrack.policy.data_folders import claim_data_dir, data_dir_of, follow_moves, user_dirs_of
from skillrack.policy.grants import Access, access_of
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill
from skillrack.workers.program import Program

_MAX_PERSONAL_PLANS = 10_000

NoteImport = Callable[[Code, Problem | None], None]
"""Told, for some code, why it does not import, or None when it does."""


@dataclass(frozen=True)
class Plan:
    """What a skill holds under one catalog, and the program that runs it."""

    skill: Skill
    catalog: Catalog
    access: Access
    program: Program

    @property
    def config(self) -> Config:
        return self.catalog.config

    def is_current(self) -> bool:
        """Whether the disk is still as it was when this was decided."""
        if self.access.refused:
            return False  # A refusal of its paths can depend on a symlink anywhere, so it is decided afresh each time.
        confinement = self.program.confinement
        return confinement is None or confinement.is_current()

    def with_code(self, code: Code) -> "Plan":
        """The same plan for other code, such as the skill's code with the dependencies that one script adds."""
        if code is self.skill.code:
            return self
        packages = _packages(self.skill, code, self.access, self.config)
        program = replace(self.program, code=code, packages=packages, on_import=lambda _: None)
        return replace(self, program=program)

    def with_installed_packages(self) -> "Plan":
        """The same plan without the sets that could not be installed. Once they are, it is another worker's."""
        installed = tuple(packages for packages in self.program.packages if packages.is_installed())
        return replace(self, program=replace(self.program, packages=installed))

    def explain_failure(self, text: str) -> str:
        """A sentence to add to a failure's text if the sandbox may have caused it, and otherwise nothing."""
        if self.program.confinement is None:
            return ""
        return launcher().explain_failure(text)


class Planner:
    """Makes plans and remembers them. Only `claim_folders` and `follow_moves` change anything on the disk."""

    def __init__(self, issued_secrets: IssuedSecrets, note_import: NoteImport, data_root: str | None) -> None:
        """`data_root` is where the skills' data folders are, if not in the state folder."""
        self._issued_secrets = issued_secrets
        self._note_import = note_import
        self._data_root = data_root
        self._catalog: Catalog | None = None
        self._plans: dict[Skill, Plan] = {}
        self._personal_plans: dict[tuple[Skill, str], Plan] = {}

    def plan(self, skill: Skill, catalog: Catalog, principal: str | None = None) -> Plan:
        """The plan for a principal's calls. Unless the skill is isolated, all have the same."""
        if catalog is not self._catalog:
            self._catalog = catalog
            self._plans = {}
            self._personal_plans = {}
        plan = self._plans.get(skill)
        if plan is None or not plan.is_current():
            plan = self._make_plan(skill, catalog)
            self._plans[skill] = plan
        if principal is None or not plan.program.is_isolated:
            return plan

        personal = self._personal_plans.get((skill, principal))
        if personal is None or personal.access is not plan.access or not personal.is_current():
            if len(self._personal_plans) >= _MAX_PERSONAL_PLANS:
                self._personal_plans.clear()
            assert plan.program.data_dir
            personal = _with_folders(
                replace(plan, program=replace(plan.program, principal=principal)), plan.program.data_dir
            )
            self._personal_plans[skill, principal] = personal
        return personal

    def claim_folders(self, plan: Plan) -> Plan:
        """Claim the skill's data folder and create its writable paths. Returns the plan as it is with those.

        This is for an authorized call or probe that needs a new worker. Who owns the data folder is decided afresh,
        since another skill may have claimed it since the plan was made. The access stays the one that was authorized.
        """
        skill = plan.skill
        if not skill.needs_worker:
            return plan
        data_dir = claim_data_dir(skill.holder, plan.catalog, self._data_root_for(plan.config))
        claimed = _with_data_dir(plan.program, data_dir)
        if claimed.confinement:
            create_writable_paths(plan.access.held, claimed.own_folders)
        if claimed.own_folders == plan.program.own_folders and plan.is_current():
            return plan
        for planned in (skill, skill.holder):  # The next call's access is checked against the disk as it is now.
            self._plans.pop(planned, None)
        return _with_folders(plan, data_dir)

    def follow_moves(self, old: Catalog, new: Catalog) -> None:
        """Keep the data folders with the skills that have been moved."""
        follow_moves(old, new, self._data_root_for(new.config))

    def program_to_describe(self, code: Code, catalog: Catalog) -> Program:
        """The program that lists the skills in a *.skill.py file. It has no grants and no data folder."""
        packages = package_sets(code.packages or (), optional=(), config=catalog.config)
        return self._complete(Program(code.entry, code, redact=str, packages=packages), catalog)

    def _make_plan(self, skill: Skill, catalog: Catalog) -> Plan:
        if skill.server:
            return replace(self.plan(skill.server, catalog), skill=skill)
        access = access_of(skill, catalog)
        program = Program(skill.name, skill.code, redact=str)
        if not skill.needs_worker:  # No worker runs it, so there is nothing to redact.
            return Plan(skill, catalog, access, program)

        config = catalog.config
        packages = _packages(skill, skill.code, access, config)
        runs_own_programs = skill.has_shell or bool(skill.scripts) or skill.traits.starts_program
        program = replace(
            program,
            skill=skill,
            held=access.held.model_copy(update={"calls": ()}),  # The server checks each nested call, so none is given.
            secret_sources=tuple((secret, config.settings.secrets.get(secret)) for secret in access.held.secrets),
            bindings=config.settings.bindings_of(access.held.secrets),
            is_isolated=_is_isolated(skill, access, config),
            packages=packages,
            programs=access.programs,
            runs_programs=runs_own_programs or bool(access.programs) or any(each.is_npm for each in packages),
            max_workers=_max_workers(skill, config),
        )
        program = _with_data_dir(program, data_dir_of(skill, catalog, self._data_root_for(config)))
        return Plan(skill, catalog, access, self._complete(program, catalog))

    def _complete(self, program: Program, catalog: Catalog) -> Program:
        """Add what every program gets: its sandbox, its limits, and the ways in which it reports back."""
        config = catalog.config
        sent_code = program.code
        confinement = None
        if config.settings.sandbox != "off" and support().mechanisms:
            # The server reads the sources, so it withholds any that a symlink fetches from outside the skill's reach.
            sent_code = without_smuggled(program.code, program.held, catalog.protected_paths)
            confinement = _confinement(program, catalog)
        config_limits = config.settings.limits
        max_temp = config_limits.max_temp_mb * limits.MIB if config_limits.max_temp_mb else None
        return replace(
            program,
            code=sent_code,
            redact=lambda text: self._issued_secrets.redactor(program.name).text(text),
            on_import=partial(self._note_import, program.code),
            confinement=confinement,
            state_folder=config.state,
            max_memory=config_limits.max_memory_mb * limits.MIB,
            max_temp=max_temp,
            max_processes=config_limits.max_processes,
            debug=config.source.debug,
        )

    def _data_root_for(self, config: Config) -> str:
        return self._data_root or config.data_root


def unmet_sandbox(config: Config) -> SkillError | None:
    """Why no skill may run, if the config requires a sandbox that this machine cannot give in full."""
    if config.settings.sandbox != "require" or not support().gaps:
        return None
    message = f'sandbox = "require" is set, and this machine falls short ({support()}). Tell the user.'
    return SkillError(message, code="unavailable")


def _is_isolated(skill: Skill, access: Access, config: Config) -> bool:
    """Whether each principal gets workers of their own.

    That is always so where a worker would hold one caller's secret, commands or session with an MCP server.
    """
    settings = config.settings
    if settings.isolate_principals or skill.has_shell or skill.tools is not None:
        return True
    return any(settings.is_personal(name) for name in access.held.secrets)


def _with_data_dir(program: Program, data_dir: str) -> Program:
    """The program with the skill's data folder, and the principals' own folders beside that."""
    program = replace(program, data_dir=data_dir, user_dirs=user_dirs_of(data_dir))
    if program.principal and program.skill and program.skill.traits.serves_files:
        # A SKILL.md skill works in its data folder, where one caller's files must not lie open to the next.
        return replace(program, data_dir=program.user_dir(program.principal))
    return program


def _with_folders(plan: Plan, data_dir: str) -> Plan:
    """The plan with these folders, and with a sandbox that opens them as they are on the disk now."""
    program = _with_data_dir(plan.program, data_dir)
    if program.confinement:
        program = replace(program, confinement=_confinement(program, plan.catalog))
    return replace(plan, program=program)


def _max_workers(skill: Skill, config: Config) -> int:
    """The default is one, since a lock in the skill's module may be all that guards its files."""
    if skill.manifest.workers:
        return skill.manifest.workers
    if skill.manifest.read_only and config.settings.limits.workers == "auto":
        return conventions().core_count()
    return 1


def _confinement(program: Program, catalog: Catalog) -> Confinement:
    return confinement_for(
        program.code,
        program.held,
        program.own_folders,
        catalog.protected_paths,
        programs=program.programs,
        runs_programs=program.runs_programs,
    )


def _packages(skill: Skill, code: Code, access: Access, config: Config) -> tuple[PackageSet, ...]:
    """The sets for a skill's code. Under a direct grant, a package that does not install costs only what needs it."""
    listed = code.packages or ()
    if skill.is_direct:
        return package_sets(required=(), optional=listed + access.packages, config=config)
    return package_sets(required=listed, optional=access.packages, config=config)
