"""The rules for one skill calling another. The server holds the chain, so no skill can misreport it."""

from dataclasses import dataclass

from skillrack.api.errors import SkillError
from skillrack.config.settings import Limits
from skillrack.load.skill import Skill


@dataclass(slots=True)
class Budget:
    """Shared by every call below one top-level call."""

    spent: int = 0


@dataclass(frozen=True, slots=True)
class Chain:
    """The calls that wait for a nested one, outermost first."""

    skills: tuple[Skill, ...]
    call_id: str
    deadline: float
    budget: Budget

    def check_listed(self, name: str) -> None:
        caller = self.skills[-1]
        if name not in caller.manifest.permissions.calls:
            message = f"{caller.name} may not call {name}. Its author must list that under permissions.calls."
            raise self.refusal(message, "permission_denied", name)

    def admit(self, callee: Skill, limits: Limits) -> None:
        name, top = callee.name, self.skills[0].name
        if any(skill.name == name for skill in self.skills):
            path = " -> ".join([*(skill.name for skill in self.skills), name])
            raise self.refusal(f"These skills call each other in a loop: {path}. Tell their author.", "call_loop", name)
        if len(self.skills) >= limits.max_depth:
            message = f"Calling {name} would make a chain of more than {limits.max_depth} skills (limits.max_depth)."
            raise self.refusal(f"{message} Call the later skills directly.", "depth_exceeded", name)
        if self.budget.spent >= limits.max_calls:
            message = f"{top} has used its {limits.max_calls} nested calls (limits.max_calls). Ask for less at a time."
            raise self.refusal(message, "budget_exceeded", name)
        self.budget.spent += 1
        for above in self.skills:
            if above.manifest.read_only and not callee.manifest.read_only:
                message = f"{above.name} is read_only, so nothing below it may call {name}, which is not."
                raise self.refusal(f"{message} Call {name} directly.", "permission_denied", name)
            ours, theirs = above.manifest.domains, callee.manifest.domains
            if ours and theirs and not ours & theirs:
                message = (
                    f"{above.name} keeps to data_domain {', '.join(sorted(ours))}, so nothing below it may call "
                    f"{name}, which is in {', '.join(sorted(theirs))}. Call {name} directly."
                )
                raise self.refusal(message, "permission_denied", name)

    def refusal(self, message: str, code: str, callee: str) -> SkillError:
        return SkillError(message, code=code, chain=[*(skill.name for skill in self.skills), callee])
