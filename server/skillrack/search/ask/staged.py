"""Routes a request by language model, in three stages. This is `routing = "staged"` under [ask].

1. classify: the model sees each skill's name and one line about it, and makes a shortlist.
2. load: it sees the shortlisted skills in full, and calls one or says that it is unsure.
3. ask: the user is asked which skill they mean, or for the arguments that are missing. That costs no tokens.
"""

from dataclasses import dataclass
from datetime import date

from skillrack.catalog.catalog import Catalog
from skillrack.search.ask.decide import Decision, check_proposal
from skillrack.search.ask.follow_up import Context
from skillrack.search.ask.model import Model
from skillrack.search.ask.rules import parameters_of
from skillrack.search.ask.usage import Usage
from skillrack.skills.skill import Skill

MAX_LISTED = 200
"""The most skills in the first stage. In a larger catalog, the search chooses them."""


@dataclass(frozen=True)
class StagedRoute:
    """What the stages made of a request."""

    listed: list[Skill]
    shortlist: list[Skill]
    """Best first."""
    decision: Decision

    def describe(self, usage: dict[str, Usage]) -> dict[str, str]:
        """Say in one line for each stage that was reached what it did, and how many tokens it used."""
        lines = self._outcomes()
        for stage in lines.keys() & usage.keys():
            lines[stage] += f" (tokens: {usage[stage]})"
        return lines

    def _outcomes(self) -> dict[str, str]:
        if not self.shortlist:
            return {"classify": f"none of {len(self.listed)} skills fits"}
        names = ", ".join(skill.name for skill in self.shortlist)
        stages = {"classify": f"{names}, of {len(self.listed)} skills"}
        skill = self.decision.skill
        if not skill:
            return {**stages, "load": f"chose none of {names}", "ask": "asks which skill is meant"}

        missing = []
        for parameter in parameters_of(skill.parameters):
            is_needed = parameter.is_required or parameter.name in self.decision.doubts
            if is_needed and parameter.name not in self.decision.arguments:
                missing.append(parameter.name)
        return {**stages, "load": f"chose {skill.name}", "ask": f"asks for {', '.join(missing) or 'nothing'}"}


async def route_in_stages(message: str, context: Context, catalog: Catalog, model: Model) -> StagedRoute:
    """Have the model choose a skill and its arguments. Raises `Unusable` if it fails at either stage."""
    listed = _skills_to_list(context, catalog)
    shortlist = []
    if listed:
        shortlist = await model.shortlist(message, context.turns, listed)

    decision = Decision(skill=None, arguments={}, by="model")
    if shortlist:
        today = date.today()
        skill, proposed = await model.choose(message, context.turns, shortlist, today, may_be_unsure=True)
        if skill:
            decision = check_proposal(skill, proposed, message, context.turns, today)
    return StagedRoute(listed, shortlist, decision)


def _skills_to_list(context: Context, catalog: Catalog) -> list[Skill]:
    """Return all the skills or, if they are too many, the search's hits and then those of the highest priority."""
    by_priority = sorted(catalog.visible.values(), key=lambda skill: (-skill.manifest.priority, skill.name))
    if len(by_priority) <= MAX_LISTED:
        return by_priority  # The same list for every request, which an endpoint can cache.
    found = [hit.skill for hit in context.ranking.hits]
    return list(dict.fromkeys([*found, *by_priority]))[:MAX_LISTED]
