"""Lint rules for a skill's parameters, which a model reads to fill in a call."""

from collections.abc import Iterator

from skillrack.authoring.lint.abbreviations import abbreviations_in, written_out
from skillrack.authoring.lint.rule import Context, Fault, Parameter, manifest_fault
from skillrack.schema.shape import Node, declared_types
from skillrack.search.terms import name_words
from skillrack.skills.skill import Skill

_MAX_REQUIRED = 3
_MAX_DEPTH = 2
# For each type, the keywords that bound it. The first two are suggested as the fix.
_BOUNDS = {
    "string": ("maxLength", "pattern", "format"),
    "integer": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    "array": ("maxItems",),
}


def many_required(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a skill that requires more parameters than a request is likely to give."""
    if not skill.traits.has_own_parameters:
        return
    count = len(skill.parameters.json.get("required", ()))
    if count > _MAX_REQUIRED:
        message = f"{count} parameters are required, and a model will invent those that it was not told."
        yield manifest_fault(skill, ("parameters", "required"), message, "Give some a default, or split the skill.")


def deep_nesting(parameter: Parameter, context: Context) -> Iterator[Fault]:
    """Find a parameter at the first level that is too deep. Those below it are not reported as well."""
    depth = len(parameter.names)
    if depth == _MAX_DEPTH + 1:
        flat_name = "_".join(parameter.names[1:])
        yield parameter.fault(f"is nested {depth} levels deep.", f"Move it up, as {flat_name}.")


def untyped_parameter(parameter: Parameter, context: Context) -> Iterator[Fault]:
    """Find a parameter that has neither a type nor fixed values, in any of its alternatives."""
    if not all(declared_types(alternative) for alternative in _open_alternatives(parameter.schema)):
        yield parameter.fault("has no type.", "Add `type`, or `enum`.")


def undescribed_parameter(parameter: Parameter, context: Context) -> Iterator[Fault]:
    """Find a parameter with no description. A constant needs none."""
    description = str(parameter.schema.get("description", ""))
    if not description.strip() and "const" not in parameter.schema:
        yield parameter.fault("has no description.", "Add `description`, with an example of the value.")


def unbounded_parameter(parameter: Parameter, context: Context) -> Iterator[Fault]:
    """Find a parameter that takes any string, any number or an array of any length."""
    alternatives = _open_alternatives(parameter.schema)
    keywords = set(parameter.schema)
    types = []
    for alternative in alternatives:
        keywords.update(alternative)
        types += declared_types(alternative)
    for json_type in dict.fromkeys(types):
        bounds = _BOUNDS.get(json_type)
        if bounds and keywords.isdisjoint(bounds):
            yield parameter.fault(f"can be any {json_type}.", f"Add {', '.join(bounds[:2])} or enum.")


def glossary(parameter: Parameter, context: Context) -> Iterator[Fault]:
    """Find a parameter for which the config's glossary prefers another name."""
    preferred = context.glossary.get(tuple(name_words(parameter.name)))
    if preferred and preferred != parameter.name:
        yield parameter.fault(f"is called {preferred} in the glossary.", f"Rename it to {preferred}.")


def abbreviated_parameter(parameter: Parameter, context: Context) -> Iterator[Fault]:
    """Find a parameter whose name has an abbreviation in it. A name in the glossary is left to the glossary."""
    words = name_words(parameter.name)
    if context.glossary.get(tuple(words)):
        return
    abbreviations = abbreviations_in(words)
    if not abbreviations:
        return
    full_words = []
    for word in words:
        full_words.append(written_out(word) if word in abbreviations else word)
    yield parameter.fault(f"is abbreviated ({', '.join(abbreviations)}).", f"Write it out: {'_'.join(full_words)}.")


def _open_alternatives(schema: Node) -> list[Node]:
    """Return the forms that a value may take, leaving out those with fixed values.

    A schema that has a type, or has no `anyOf`, `oneOf` or `allOf`, is its own only form.
    """
    branches = []
    for keyword in ("anyOf", "oneOf", "allOf"):
        branches += schema.get(keyword, ())
    if branches and "type" not in schema:
        alternatives = []
        for branch in branches:
            alternatives += _open_alternatives(branch)
        return alternatives
    if "enum" in schema or "const" in schema:
        return []
    return [schema]
