"""One line of the report of `skillrack check`, and the ids of the rules by severity."""

from dataclasses import asdict, dataclass

from skillrack.authoring.lint.registry import RULES
from skillrack.problems import printable

ERRORS = frozenset(rule.id for rule in RULES if rule.severity == "error")
WARNINGS = frozenset(rule.id for rule in RULES if rule.severity == "warning")


@dataclass(frozen=True)
class Finding:
    """Something that a lint rule objects to, with the rule's id and how to put it right."""

    rule: str
    skill: str | None
    file: str
    line: int
    message: str
    fix: str

    @property
    def severity(self) -> str:
        return "error" if self.rule in ERRORS else "warning"

    def to_json(self) -> dict[str, object]:
        members: dict[str, object] = {"severity": self.severity, **asdict(self)}
        for key, value in members.items():
            if isinstance(value, str):
                members[key] = printable(value)
        return members
