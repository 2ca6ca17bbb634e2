"""Parses and renders templates: JSON data whose strings may hold `${...}` expressions.

A template is parsed once, when its skill loads, so that the data of a call is never taken for an expression.

A workflow's author writes them, to build a step's arguments or the result from the input and from earlier steps.
The scope is the data that the expressions read, such as `{"input": ..., "steps": ...}`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.expressions.budget import SizeMeter, check_size
from skillrack.expressions.expression import Expression
from skillrack.problems import BadValue, KeyPath, format_key_path

_QUOTES = ("'", '"', "`")
# A whole quoted string in any of JMESPath's three quotes, or else a single brace or quote.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|`(?:\\.|[^`\\])*+`|[{}'"`]""", re.DOTALL)


@dataclass(frozen=True)
class Text:
    """A string that mixes words and expressions, such as "Order ${input.id}". It always renders to a string."""

    parts: tuple[str | Expression, ...]


Template = Any
"""JSON data in which some strings have become an `Expression` or a `Text`."""


def parse(value: Any, key_path: KeyPath) -> Template:
    """Turn the value found at `key_path` in a document into a template. Raises `BadValue`."""
    if isinstance(value, dict):
        return {key: parse(item, (*key_path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [parse(item, (*key_path, index)) for index, item in enumerate(value)]
    if not isinstance(value, str) or "${" not in value:
        return value
    try:
        return _parse_string(value)
    except ValueError as error:
        raise BadValue(key_path, f"{format_key_path(key_path)} {error}.") from None


def _parse_string(text: str) -> str | Expression | Text:
    """Parse one string. If it is a single expression and nothing else, its value keeps its type."""
    parts = [part for part in _split(text) if part != ""]
    plain_parts = [part for part in parts if isinstance(part, str)]
    if len(plain_parts) == len(parts):
        return "".join(plain_parts)
    if len(parts) == 1:
        return parts[0]
    return Text(tuple(parts))


def _split(text: str) -> Iterator[str | Expression]:
    """Yield the plain pieces and the expressions of a string, in order."""
    position = 0
    while True:
        start = text.find("${", position)
        if start < 0:
            yield text[position:]
            return
        before = text[position:start]
        if before.endswith("$"):  # $${ stands for a plain ${.
            yield before.removesuffix("$") + "${"
            position = start + len("${")
        else:
            closing_brace = _find_closing_brace(text, start)
            yield before
            yield Expression(text[start + len("${") : closing_brace])
            position = closing_brace + 1


def _find_closing_brace(text: str, start: int) -> int:
    """Return the index of the `}` that closes the `${` at `start`. Braces inside quotes do not count."""
    depth = 0
    for match in _TOKEN.finditer(text, start):
        token = match[0]
        if token in _QUOTES:
            # A quote is a token by itself only if it is never closed. Reading past it could take quadratic time.
            raise ValueError(f"has a {token} inside ${{...}} that is never closed. Write $${{ for a plain ${{")
        if token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        if depth == 0:
            return match.start()
    raise ValueError("has a ${ with no }. Write $${ for the characters themselves")


def expressions(template: Template, key_path: KeyPath = ()) -> Iterator[tuple[KeyPath, Expression]]:
    """Yield each expression in a template, with the key path of the string that holds it."""
    if isinstance(template, Expression):
        yield key_path, template
    elif isinstance(template, Text):
        for part in template.parts:
            yield from expressions(part, key_path)
    elif isinstance(template, dict):
        for key, item in template.items():
            yield from expressions(item, (*key_path, key))
    elif isinstance(template, list):
        for index, item in enumerate(template):
            yield from expressions(item, (*key_path, index))


def render(template: Template, scope: dict[str, Any]) -> Any:
    """Replace each expression with its value in `scope`. Raises `SkillError`.

    The result may share parts with the scope, so it must not be changed.
    """
    renderer = _Renderer(scope)
    try:
        value = renderer.render(template)
        renderer.meter.check(value)
    except (ValueError, RecursionError) as error:
        raise SkillError(f"An expression gives what is not JSON data: {error}.") from None
    return value


class _Renderer:
    """Renders one template, and keeps count of how much it builds."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.meter = SizeMeter()
        self._scope = scope
        self._text_size = 0

    def render(self, template: Template) -> Any:
        if isinstance(template, Expression):
            return template.evaluate(self._scope, self.meter)
        if isinstance(template, Text):
            return self._render_text(template)
        if isinstance(template, dict):
            return {key: self.render(item) for key, item in template.items()}
        if isinstance(template, list):
            return [self.render(item) for item in template]
        return template

    def _render_text(self, text: Text) -> str:
        values = [self.render(part) for part in text.parts]
        # Joining takes real memory, so all the template's strings share one limit, which is checked first.
        self._text_size += self.meter.measure(values)
        check_size(self._text_size)
        return "".join(map(as_text, values))


def as_text(value: Any) -> str:
    """A value as it is written into a string: null as nothing, and anything but text as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return jsontext.encode(value)
