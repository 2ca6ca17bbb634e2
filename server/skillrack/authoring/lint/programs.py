"""Lint rules for skills whose manifest names a program: a `command` or a `server`."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePath

from skillrack.authoring.lint.rule import Context, Fault, manifest_fault
from skillrack.expressions.template import expressions, parse
from skillrack.problems import KeyPath
from skillrack.skills.skill import Skill

_SECRET_KEY = re.compile(r"(^|[_-])(token|secret|password|passwd|api_?key|key|authorization|cookie)$", re.IGNORECASE)
_INTERPRETER = re.compile(r"(ba|da|z|k)?sh|cmd|pwsh|powershell|python[\d.]*|node|bun|perl|ruby|php|rscript|osascript")
# The options after which an interpreter takes its code, such as -c, -lc, -e and /c.
_CODE_OPTION = re.compile(r"-[a-z]{0,3}[cer]|--eval|-command|/c")
_EXACT_VERSION = re.compile(r"==[\w.+!-]+(;|$)|.@\d+\.\d+\.\d+\S*$")
_FETCHING_PROGRAMS = ("uvx", "npx", "bunx", "pipx")


def input_as_code(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a caller's value inside the code that a command hands to a shell or an interpreter."""
    words = skill.manifest.command
    if not words or not _INTERPRETER.fullmatch(PurePath(words[0]).name.lower().removesuffix(".exe")):
        return
    for index, (option, word) in enumerate(pairwise(words), start=1):
        if _CODE_OPTION.fullmatch(option.lower()) and _inputs_in(word):
            message = f"{words[0]} runs this argument as code, so a caller can make it run anything."
            yield manifest_fault(skill, ("command", index), message, "Pass the value as a later argument, or on stdin.")


def unused_parameter(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a parameter that never reaches a command's program."""
    manifest = skill.manifest
    if not manifest.command:
        return
    used = _inputs_in([list(manifest.command), manifest.stdin])
    for name in skill.parameters.json["properties"]:
        if not used & {name, None}:
            fix = f"Use ${{input.{name}}} in `command` or `stdin`, or remove it."
            yield manifest_fault(skill, ("parameters", "properties", name), f"{name} has no effect.", fix)


def _inputs_in(written: object) -> set[str | None]:
    """The parameters that a template reads. None stands for all of them."""
    names: set[str | None] = set()
    for _, expression in expressions(parse(written, ())):
        for root, *below in expression.refers_to:
            if root == "input":
                names.add(below[0] if below else None)
    return names


def inline_secret(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a token that is written out in `env` or `headers`."""
    manifest = skill.manifest
    tables: dict[KeyPath, dict[str, str]] = {("env",): manifest.env}
    if manifest.server:
        tables["server", "headers"] = manifest.server.headers
    for key_path, table in tables.items():
        for key, text in table.items():
            if _SECRET_KEY.search(key) and text and "${" not in text:
                fix = "Store it with `skillrack secret set NAME`, and write ${secret.NAME} here."
                yield manifest_fault(skill, (*key_path, key), f"{key} seems to hold a secret as plain text.", fix)


def unpinned_server(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a server whose code can change with no edit to its manifest."""
    manifest = skill.manifest
    if not manifest.server or not manifest.server.command:
        return
    program = manifest.server.command[0]
    if program in _FETCHING_PROGRAMS:
        fix = "List the package under `dependencies`, and name its own program here."
        yield manifest_fault(skill, ("server", "command"), f"{program} would fetch the server at each start.", fix)
    for index, spec in enumerate(manifest.dependencies):
        if not _EXACT_VERSION.search(spec.replace(" ", "")):
            fix = "Pin it, as in NAME==1.2.3 or npm:NAME@1.2.3."
            yield manifest_fault(skill, ("dependencies", index), f"{spec} can be any version.", fix)
