"""The lint rule for `lint_ignore`, the manifest's list of warnings to leave out."""

from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault, manifest_fault
from skillrack.problems import did_you_mean
from skillrack.skills.skill import Skill


def unknown_ignore(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find entries of `lint_ignore` that have no effect, since they name no warning."""
    for index, rule_id in enumerate(skill.manifest.lint_ignore):
        if rule_id.strip().lower() in context.warning_ids:
            continue
        if rule_id in context.error_ids:
            fix = "Errors cannot be ignored."
        else:
            fix = did_you_mean(rule_id, sorted(context.warning_ids))
        yield manifest_fault(skill, ("lint_ignore", index), f"{rule_id} is not the id of a warning.", fix)
