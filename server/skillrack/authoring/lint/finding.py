from dataclasses import dataclass

from skillrack.problems import KeyPath, printable
from skillrack.skills.skill import Skill

ERRORS = frozenset({"load-error", "signature", "missing-callee", "call-cycle"})
WARNINGS = frozenset(
    {"load-warning", "no-use-when", "no-avoid-when", "no-examples", "long-trigger", "generic-name", "similar-skills"}
    | {"many-required", "deep-nesting", "untyped-parameter", "undescribed-parameter", "unbounded-parameter"}
    | {"abbreviated-parameter", "glossary", "breaking-change", "unknown-ignore"}
)


@dataclass(frozen=True)
class Finding:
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
        members = {"severity": self.severity, **vars(self)}
        return {key: printable(value) if isinstance(value, str) else value for key, value in members.items()}


def at(skill: Skill, location: KeyPath, rule: str, message: str, fix: str) -> Finding:
    """A finding about a key of the skill's manifest."""
    return Finding(rule, skill.name, skill.manifest_file.file, skill.manifest_file.line_of(location) or 1, message, fix)
