"""Turns a manifest's `command` and a call's arguments into the words that a program is started with.

No shell reads them, so a value is always one argument, or one for each item of a list. The scope is what the `${...}`
expressions read: the call's `input`, and the paths of a few folders.
"""

import os
from typing import Any

from skillrack.api.errors import SkillError
from skillrack.expressions.expression import Expression
from skillrack.expressions.template import Template, Text, as_text, expressions, parse, render
from skillrack.kinds.programs import unknown_variable
from skillrack.paths import is_within
from skillrack.problems import BadValue, KeyPath, did_you_mean, format_key_path, show_value
from skillrack.runtime.programs.variables import FOLDERS
from skillrack.skills.manifest import Manifest

Scope = dict[str, Any]

# JMESPath takes a bare null for a name. The scope lacks it, so it gives the null that was meant.
_NAMES = ("input", *FOLDERS, "null")


class CommandLine:
    """A parsed `command` and `stdin`."""

    def __init__(self, manifest: Manifest, parameter_names: list[str], folder: str) -> None:
        """Raises `BadValue` for an expression that is malformed, or names what there is not."""
        written = parse(list(manifest.command or ()), ("command",))
        self._words: list[Template] = [_anchored(word, folder) for word in written]
        self._stdin: Template = parse(manifest.stdin, ("stdin",))
        _check_names(self._words, ("command",), parameter_names)
        _check_names(self._stdin, ("stdin",), parameter_names)
        if _refers_to_input(self._words[0]):
            raise BadValue(("command", 0), "command must name its program outright. A caller may not choose that.")

    def words(self, scope: Scope) -> list[str]:
        """The program and its arguments. Raises `SkillError` for a value that the program could take for an option."""
        words = []
        options_have_ended = False
        for template in self._words:
            for word in _render_word(template, scope):
                if "\0" in word:
                    raise _refusal(template, "has a NUL character, which no program can be given.")
                if word.startswith("-") and not options_have_ended and not _is_authors_option(word, template):
                    reason = 'starts with "-", so the program could take it for an option. For a file, write ./ first.'
                    raise _refusal(template, f"{show_value(word)} {reason}")
                words.append(word)
            options_have_ended |= template == "--"
        return words

    def stdin(self, scope: Scope) -> str:
        """What the program reads: text as it is, and any other value as JSON."""
        return as_text(render(self._stdin, scope))


def _anchored(word: Template, folder: str) -> Template:
    """The full path of a word that means a file in the skill's folder, and any other word as it is.

    The program may start in the workspace, where a file of the same name must not run in its place.
    """
    if not isinstance(word, str):
        return word
    path = os.path.normpath(os.path.join(folder, word))
    looks_like_path = "." in word or "/" in word
    if word.startswith("./") or (looks_like_path and os.path.isfile(path) and is_within(path, folder)):
        return path
    return word


def _refers_to_input(template: Template) -> bool:
    for _, expression in expressions(template):
        for path in expression.refers_to:
            if path[0] == "input":
                return True
    return False


def _check_names(template: Template, key_path: KeyPath, parameter_names: list[str]) -> None:
    for own_key_path, expression in expressions(template, key_path):
        for path in expression.refers_to:
            if not path or path[0] not in _NAMES:
                raise unknown_variable(".".join(path) or "@", own_key_path, also="${input.NAME}")
            if path[0] == "input" and len(path) > 1 and path[1] not in parameter_names:
                reason = f"refers to input.{path[1]}, but there is no such parameter."
                advice = did_you_mean(path[1], parameter_names)
                raise BadValue(own_key_path, f"{format_key_path(own_key_path)} {reason} {advice}")


def _render_word(template: Template, scope: Scope) -> list[str]:
    """The arguments that one word gives. One such as --limit=${input.limit} gives none if its values are all null."""
    if isinstance(template, Text) and all(render(each, scope) is None for _, each in expressions(template)):
        return []
    value = render(template, scope)
    items = value if isinstance(value, list) else [value]
    return [as_text(item) for item in items if item is not None]


def _is_authors_option(word: str, template: Template) -> bool:
    """Whether the manifest itself has the "-" that a word starts with, as in ${input.all && '-a' || null}."""
    first = template.parts[0] if isinstance(template, Text) else template
    if isinstance(first, Expression):
        return word in first.literals
    return True


def _refusal(template: Template, reason: str) -> SkillError:
    fields: dict[str, None] = {}
    for _, expression in expressions(template):
        fields |= dict.fromkeys(path[1] for path in expression.refers_to if len(path) > 1)
    return SkillError(f"{', '.join(fields) or 'A value'}: {reason}", code="invalid_arguments", fields=fields)
