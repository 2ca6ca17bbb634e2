"""The authorize stage of the call path: whether a skill, its caller and its steps hold the grants that they need.

A grant is the operator's permission, in the config, for what a manifest asks for: a secret, a path, a host or a call.
"""

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.policy.chain import Chain
from skillrack.policy.grants import denial
from skillrack.skills.skill import Skill
from skillrack.workers.plan import Plan
from skillrack.workers.runner import Runner


class Authorizer:
    """Refuses a call that lacks a grant, with the command that would give it. It changes nothing."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def authorize(self, skill: Skill, chain: Chain | None, catalog: Catalog, principal: str | None = None) -> Plan:
        """The skill's `Plan`: its granted access and its worker's program. Raises `SkillError` if it may not run.

        `chain` holds the skills that are calling it, and is None for a client's own call.
        """
        plan = self._runner.plan(skill, catalog, principal)
        if chain:
            self.check_call_grant(chain.caller, skill, catalog)
        self._check_grants(plan, catalog, checked=set())
        return plan

    def check_call_grant(self, caller: Skill, callee: Skill, catalog: Catalog) -> None:
        """Refuse a call to a skill that holds a grant, unless the caller was granted that call.

        Without this, a dropped-in folder could use another skill's secret by calling it.
        """
        if not self._runner.plan(callee, catalog).access.has_own_grant:
            return
        access = self._runner.plan(caller, catalog).access
        if callee.name not in access.held.calls:
            raise denial(caller, access, f"calls {callee.name}, which holds a grant of its own", catalog)

    def _check_grants(self, plan: Plan, catalog: Catalog, checked: set[str]) -> None:
        """Refuse a skill that lacks a grant, and a workflow that would fail halfway for want of one.

        `planned_calls` are the skills that a workflow's steps call. It must be allowed to call each of them, and
        those that it cannot succeed without must hold their own grants too. `checked` names the workflows seen so far.
        """
        skill = plan.skill
        if plan.access.refused:
            raise SkillError(f"{skill.name} is refused: {plan.access.refused}.", code="permission_denied")
        if plan.access.has_missing:
            raise denial(skill, plan.access, plan.access.missing, catalog)
        fault = catalog.approval_rules.fault_of(skill)
        if fault:
            raise SkillError(f"{skill.name} cannot be called until this is mended: {fault}", code="unavailable")
        if not skill.planned_calls or skill.name in checked:
            return

        checked.add(skill.name)
        for name in skill.planned_calls:
            callee = catalog.find(name)
            if callee is None:
                continue
            self.check_call_grant(skill, callee, catalog)
            is_certain = skill.planned_calls.get(callee.name, False)
            if is_certain:
                self._check_grants(self._runner.plan(callee, catalog), catalog, checked)
