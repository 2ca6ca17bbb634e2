"""Values with `${...}` in their strings. They are parsed once, at load, so data is never taken for an expression."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.expressions.expression import Expression, Scales, check_weight
from skillrack.problems import BadValue, KeyPath, format_key_path

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|`(?:\\.|[^`\\])*+`|[{}'"`]""", re.DOTALL)


@dataclass(frozen=True)
class Text:
    """A string with expressions among its words."""

    parts: tuple[str | Expression, ...]


Template = Any
"""JSON data in which some strings have become an `Expression` or a `Text`."""


def parse(value: Any, at: KeyPath) -> Template:
    if isinstance(value, dict):
        return {key: parse(item, (*at, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [parse(item, (*at, index)) for index, item in enumerate(value)]
    if not isinstance(value, str) or "${" not in value:
        return value
    try:
        parts = [part for part in _split(value) if part]
    except ValueError as error:
        raise BadValue(at, f"{format_key_path(at)} {error}.") from None
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    return parts[0] if len(parts) == 1 else Text(tuple(parts))


def _split(text: str) -> Iterator[str | Expression]:
    done = 0
    while (start := text.find("${", done)) >= 0:
        if start > done and text[start - 1] == "$":  # $${ stands for ${ itself.
            yield text[done : start - 1] + "${"
            done = start + 2
            continue
        yield text[done:start]
        depth = 0
        for token in _TOKEN.finditer(text, start):
            if token[0] in ("'", '"', "`"):  # Going on would search the rest of the text again for each later quote.
                raise ValueError(f"has a {token[0]} inside ${{...}} that is never closed. Write $${{ for a plain ${{")
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                done = token.end()
                break
        else:
            raise ValueError("has a ${ with no }. Write $${ for the characters themselves")
        yield Expression(text[start + 2 : done - 1])
    yield text[done:]


def expressions(template: Template, at: KeyPath = ()) -> Iterator[tuple[KeyPath, Expression]]:
    if isinstance(template, Expression):
        yield at, template
    elif isinstance(template, Text):
        yield from ((at, part) for part in template.parts if isinstance(part, Expression))
    elif isinstance(template, dict | list):
        for step, item in template.items() if isinstance(template, dict) else enumerate(template):
            yield from expressions(item, (*at, step))


def render(template: Template, scope: dict[str, Any]) -> Any:
    """Raises `SkillError`. The result may share parts with the scope, so it must not be changed."""
    scales, written = Scales(), 0

    def fill(part: Template) -> Any:
        nonlocal written
        if isinstance(part, Expression):
            return part.value(scope, scales)
        if isinstance(part, Text):
            values = list(map(fill, part.parts))
            written += scales.weigh(values)
            check_weight(written)
            return "".join(map(_as_text, values))
        if isinstance(part, dict):
            return {key: fill(item) for key, item in part.items()}
        return list(map(fill, part)) if isinstance(part, list) else part

    try:
        return scales.limit(fill(template))
    except (ValueError, RecursionError) as error:
        raise SkillError(f"An expression gives what is not JSON data: {error}.") from None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else jsontext.encode(value)
