"""What a model reads to fill in a call."""

import re
from collections.abc import Iterator, Mapping, Sequence

from skillrack.authoring.lint.finding import Finding, at
from skillrack.problems import KeyPath, format_key_path
from skillrack.schema.shape import Node, children, declared_types
from skillrack.search.terms import name_words
from skillrack.skills.skill import Skill

_MOST_REQUIRED = 3
_DEEPEST = 2
_SHORT_FORMS = dict(
    re.findall(
        r"(\w+)=(\w+)",
        """acct=account addr=address amt=amount arg=argument attr=attribute cfg=config cnt=count col=column ctry=country
        cur=currency cust=customer dept=department desc=description dest=destination dir=directory dst=destination
        dt=date fmt=format idx=index img=image lang=language len=length loc=location msg=message nm=name no=number
        num=number pwd=password prod=product q=query qty=quantity req=request sn=serial_number src=source str=text
        tel=phone ts=timestamp txt=text tz=time_zone usr=user val=value""",
    )
)
_WELL_KNOWN = frozenset(
    re.findall(
        r"\S+",
        """x y z cc bcc css csv db dns gb gps html http https jpg jwt kb kg km mb md mm ms pdf png rgb rss sms smtp sql
        bpm ftp gdp hdd ph ssd vpn ssh ssl svg tcp tls tsv ttl xlsx xml""",
    )
)
_BOUNDS = {
    "string": ("maxLength", "pattern", "format"),
    "integer": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    "array": ("maxItems",),
}


def check_parameters(skill: Skill, glossary: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    if not skill.traits.has_own_parameters:
        return
    schema = skill.parameters.json
    preferred = {tuple(name_words(other)): term for term, others in glossary.items() for other in (term, *others)}
    if len(required := schema.get("required", ())) > _MOST_REQUIRED:
        message = f"{len(required)} parameters are required, and a model will invent those that it was not told."
        yield at(
            skill, ("parameters", "required"), "many-required", message, "Give some a default, or split the skill."
        )
    for location, names, node in _parameters(schema, ("parameters",), ()):
        for rule, message, fix in _faults(names, node, preferred):
            yield at(skill, location, rule, f"{format_key_path(names)} {message}", fix)


def _parameters(
    node: Node, location: KeyPath, names: tuple[str, ...]
) -> Iterator[tuple[KeyPath, tuple[str, ...], Node]]:
    for steps, child in children(node):
        if steps[0] == "properties":
            yield location + steps, (*names, str(steps[1])), child
            yield from _parameters(child, location + steps, (*names, str(steps[1])))
        elif steps[0] in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
            yield from _parameters(child, location + steps, names)


def _faults(
    names: tuple[str, ...], node: Node, preferred: dict[tuple[str, ...], str]
) -> Iterator[tuple[str, str, str]]:
    name, words = names[-1], name_words(names[-1])
    forms = [each for each in _alternatives(node) if "enum" not in each and "const" not in each]
    if len(names) == _DEEPEST + 1:
        yield "deep-nesting", f"is nested {len(names)} levels deep.", f"Move it up, as {'_'.join(names[1:])}."
    if not all(map(declared_types, forms)):
        yield "untyped-parameter", "has no type.", "Add `type`, or `enum`."
    if not str(node.get("description", "")).strip() and "const" not in node:
        yield "undescribed-parameter", "has no description.", "Add `description`, with an example of the value."
    for kind in dict.fromkeys(kind for form in forms for kind in declared_types(form) if kind in _BOUNDS):
        if not any(keyword in form for form in (node, *forms) for keyword in _BOUNDS[kind]):
            yield "unbounded-parameter", f"can be any {kind}.", f"Add {', '.join(_BOUNDS[kind][:2])} or enum."
    term = preferred.get(tuple(words))
    if term and term != name:
        yield "glossary", f"is called {term} in the glossary.", f"Rename it to {term}."
    elif not term and (short := [word for index, word in enumerate(words) if _is_short(word, index, len(words))]):
        fix = "_".join(_SHORT_FORMS.get(word, "...") if word in short else word for word in words)
        yield "abbreviated-parameter", f"is abbreviated ({', '.join(short)}).", f"Write it out: {fix}."


def _alternatives(node: Node) -> list[Node]:
    branches = [branch for keyword in ("anyOf", "oneOf", "allOf") for branch in node.get(keyword, ())]
    return [node] if "type" in node or not branches else [each for branch in branches for each in _alternatives(branch)]


def _is_short(word: str, index: int, count: int) -> bool:
    if word in _WELL_KNOWN or not word.isascii() or not word.isalpha() or (word == "no" and index < count - 1):
        return False
    # A word with no vowel is most often the initials of others, as ddh is of 订单号.
    return word in _SHORT_FORMS or (count == 1 if len(word) == 1 else not re.search("[aeiouy]", word))
