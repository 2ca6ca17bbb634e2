"""Runs every lint rule over a catalog. The rules themselves are listed in registry.py."""

from collections.abc import Iterator

from skillrack.authoring.lint.finding import ERRORS, WARNINGS, Finding
from skillrack.authoring.lint.loading import fault_of_problem
from skillrack.authoring.lint.registry import RULES
from skillrack.authoring.lint.rule import Change, Context, Fault, Parameter
from skillrack.catalog.catalog import Catalog
from skillrack.problems import KeyPath, Problem
from skillrack.schema.shape import Node, children
from skillrack.search.terms import name_words
from skillrack.skills.skill import Skill

# The keywords, other than `properties`, under which more parameters can be found.
_NESTING_KEYWORDS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")


def lint(catalog: Catalog, earlier: Catalog | None = None, revision: str = "") -> list[Finding]:
    """Return the findings of every rule, in the order of their files and lines.

    Versions that are not served are checked too. `earlier` is the catalog as it was at a git `revision`.
    """
    context = Context(catalog, _skills_to_check(catalog), _glossary(catalog), error_ids=ERRORS, warning_ids=WARNINGS)
    findings = []
    for subject in _subjects(context, earlier, revision):
        for rule in RULES:
            if isinstance(subject, rule.subject):
                for fault in rule.check(subject, context):
                    findings.append(_finding(rule.id, fault))
    distinct = list(dict.fromkeys(findings))
    kept = _without_ignored(distinct, context.skills)
    return sorted(kept, key=lambda finding: (finding.file, finding.line))


def finding_of_problem(rule: str, problem: Problem) -> Finding:
    """Report a problem with loading as a finding of the given rule."""
    return _finding(rule, fault_of_problem(problem))


def _finding(rule: str, fault: Fault) -> Finding:
    return Finding(rule, fault.skill, fault.file, fault.line, fault.message, fault.fix)


def _skills_to_check(catalog: Catalog) -> list[Skill]:
    """Return every skill that loads. One that is served is taken as clients see it, perhaps under another name."""
    served = {skill.location: skill for skill in catalog.holders.values()}
    skills = []
    for location, entry in catalog.entries.items():
        if entry.skill:
            skills.append(served.get(location, entry.skill))
    return skills


def _glossary(catalog: Catalog) -> dict[tuple[str, ...], str]:
    """Index the config's glossary by the words of each name, so that orderSn is found under order_sn."""
    term_by_words = {}
    for term, synonyms in catalog.config.settings.glossary.items():
        for name in (term, *synonyms):
            term_by_words[tuple(name_words(name))] = term
    return term_by_words


def _subjects(context: Context, earlier: Catalog | None, revision: str) -> Iterator[object]:
    """Yield everything that a rule can examine: the catalog, and then each skill with its parameters and its change."""
    yield context.catalog
    for skill in context.skills:
        yield skill
        if skill.traits.has_own_parameters:
            yield from _parameters(skill, skill.parameters.json, ("parameters",), parent_names=())
        if earlier and skill.name in earlier.skills:
            yield Change(old=_earlier_version(skill, earlier), new=skill, revision=revision)


def _parameters(skill: Skill, schema: Node, key_path: KeyPath, *, parent_names: tuple[str, ...]) -> Iterator[Parameter]:
    """Yield every parameter below a part of a skill's schema, each before those that are nested in it."""
    for steps, child in children(schema):
        child_path = (*key_path, *steps)
        if steps[0] == "properties":
            names = (*parent_names, str(steps[1]))
            yield Parameter(skill, names, child_path, child)
            yield from _parameters(skill, child, child_path, parent_names=names)
        elif steps[0] in _NESTING_KEYWORDS:
            yield from _parameters(skill, child, child_path, parent_names=parent_names)


def _earlier_version(skill: Skill, earlier: Catalog) -> Skill:
    """Return the skill of the same name and version in the earlier catalog, or else the version that it served."""
    for old in earlier.claims[skill.name].values():
        if old and old.version == skill.version:
            return old
    return earlier.skills[skill.name]


def _without_ignored(findings: list[Finding], skills: list[Skill]) -> list[Finding]:
    """Drop the warnings that a skill lists in its `lint_ignore`."""
    ignored = set()
    for skill in skills:
        for rule in skill.manifest.lint_ignore:
            ignored.add((skill.name, rule.strip().lower()))
    return [finding for finding in findings if finding.rule in ERRORS or (finding.skill, finding.rule) not in ignored]
