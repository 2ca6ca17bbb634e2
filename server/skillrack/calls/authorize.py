"""The authorize stage of the call path: whether a skill, and those that it needs, hold their grants."""

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.policy.chain import Chain
from skillrack.policy.grants import denial
from skillrack.skills.skill import Skill
from skillrack.workers.plan import Plan, Planner


class Authorizer:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def authorized(self, skill: Skill, chain: Chain | None, catalog: Catalog) -> Plan:
        plan = self._planner.plan(skill, catalog)
        if chain:
            self.check_call_grant(chain.skills[-1], skill, catalog)
        self._check_grants(plan, catalog, set())
        return plan

    def check_call_grant(self, caller: Skill, callee: Skill, catalog: Catalog) -> None:
        """Otherwise a dropped-in folder could use another skill's secret by calling it."""
        if self._planner.plan(callee, catalog).access.has_own_grant:
            access = self._planner.plan(caller, catalog).access
            if callee.name not in access.held.calls:
                raise denial(caller, access, f"calls {callee.name}, which holds a grant of its own", catalog.config)

    def _check_grants(self, plan: Plan, catalog: Catalog, seen: set[str]) -> None:
        """A workflow's are checked now, with those of the steps that it cannot do without, and not halfway through."""
        skill = plan.skill
        if plan.access.refused:
            raise SkillError(f"{skill.name} is refused: {plan.access.refused}.", code="permission_denied")
        if plan.access.lacks:
            raise denial(skill, plan.access, plan.access.missing, catalog.config)
        if skill.workflow and skill.name not in seen:
            seen.add(skill.name)
            for callee in filter(None, map(catalog.find, skill.workflow.callees)):
                self.check_call_grant(skill, callee, catalog)
                if any(step.skill == callee.name and step.is_certain for step in skill.workflow.steps):
                    self._check_grants(self._planner.plan(callee, catalog), catalog, seen)
