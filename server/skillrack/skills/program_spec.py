"""The keys with which a skill.yaml names a program or an MCP server, in place of a handler."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from skillrack.models import Listed, Model
from skillrack.problems import show_value

_VARIABLE_NAME = re.compile(r"[^=\s\0]+")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _refuse_line(value: object) -> object:
    if isinstance(value, str) and len(value.split()) > 1:
        raise ValueError(f"must be a list of words, such as [wc, -l], since no shell splits {show_value(value)}")
    return value


def _check_words(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words or not words[0].strip():
        raise ValueError("must start with the name of a program")
    return words


def _check_names(pattern: re.Pattern[str], what: str) -> AfterValidator:
    def check(values: dict[str, str]) -> dict[str, str]:
        for name in values:
            if not pattern.fullmatch(name):
                raise ValueError(f"has {show_value(name)}, which cannot be the name of {what}")
        return values

    return AfterValidator(check)


def _as_text(value: object) -> object:
    """Let a skill.json give a number or a boolean where a program takes text."""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return value


_Text = Annotated[str, BeforeValidator(_as_text)]
Words = Annotated[tuple[_Text, ...], Listed, BeforeValidator(_refuse_line), AfterValidator(_check_words)]
Environment = Annotated[dict[str, _Text], _check_names(_VARIABLE_NAME, "a variable")]


class ServerSpec(Model):
    """A manifest's `server`: how to reach an MCP server, and which of its tools to serve."""

    command: Words | None = None
    url: str | None = None
    headers: Annotated[dict[str, _Text], _check_names(_HEADER_NAME, "a header")] = Field(default_factory=dict)
    tools: Annotated[tuple[str, ...], Listed] = ("*",)
    """Patterns of the names that the server gives its tools."""
    trust_annotations: bool = False

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("must have either `command` or `url`")
        if self.command and self.headers:
            raise ValueError("takes `headers` only with a `url`. Give a command its settings in `env`")
        return self
