"""Every lint rule, with its id and severity.

To add a rule, write a function `(subject, context) -> Iterator[Fault]`, and give it a line here. Its subject is the
whole `Catalog`, one `Skill`, one `Parameter`, or the `Change` in a skill since a git revision. These types are
explained in rule.py.
"""

from typing import Any

from skillrack.authoring.lint import (
    calls,
    changes,
    envelope,
    ignores,
    loading,
    parameters,
    programs,
    signature,
    similarity,
    wording,
)
from skillrack.authoring.lint.rule import Change, Parameter, Rule
from skillrack.catalog.catalog import Catalog
from skillrack.skills.skill import Skill

# One subject's findings on the same line are shown in this order.
RULES: tuple[Rule[Any], ...] = (
    Rule("load-error", "error", Catalog, loading.load_error),
    Rule("load-warning", "warning", Catalog, loading.load_warning),
    Rule("similar-skills", "warning", Catalog, similarity.similar_skills),
    Rule("signature", "error", Skill, signature.signature),
    Rule("missing-callee", "error", Skill, calls.missing_callee),
    Rule("call-cycle", "error", Skill, calls.call_cycle),
    Rule("returned-error", "warning", Skill, envelope.returned_error),
    Rule("input-as-code", "warning", Skill, programs.input_as_code),
    Rule("unused-parameter", "warning", Skill, programs.unused_parameter),
    Rule("inline-secret", "warning", Skill, programs.inline_secret),
    Rule("unpinned-server", "warning", Skill, programs.unpinned_server),
    Rule("no-use-when", "warning", Skill, wording.no_use_when),
    Rule("no-avoid-when", "warning", Skill, wording.no_avoid_when),
    Rule("no-examples", "warning", Skill, wording.no_examples),
    Rule("long-trigger", "warning", Skill, wording.long_trigger),
    Rule("generic-name", "warning", Skill, wording.generic_name),
    Rule("unknown-ignore", "warning", Skill, ignores.unknown_ignore),
    Rule("many-required", "warning", Skill, parameters.many_required),
    Rule("deep-nesting", "warning", Parameter, parameters.deep_nesting),
    Rule("untyped-parameter", "warning", Parameter, parameters.untyped_parameter),
    Rule("undescribed-parameter", "warning", Parameter, parameters.undescribed_parameter),
    Rule("unbounded-parameter", "warning", Parameter, parameters.unbounded_parameter),
    Rule("glossary", "warning", Parameter, parameters.glossary),
    Rule("abbreviated-parameter", "warning", Parameter, parameters.abbreviated_parameter),
    Rule("breaking-change", "warning", Change, changes.breaking_change),
)
