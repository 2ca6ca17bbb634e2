"""Parses a skill's handler for the lint rules that read its code. The source is never run."""

import ast

from skillrack import limits
from skillrack.runtime.typed import TYPED
from skillrack.skills.skill import Skill

Function = ast.FunctionDef | ast.AsyncFunctionDef


def parsed_handler(skill: Skill) -> ast.Module | None:
    """Parse the file of a skill's handler. Return None if it has none, or if that cannot be checked."""
    source = skill.code.sources.get(skill.code.entry)
    if source is None or len(source) > limits.MANIFEST_BYTES:
        return None
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # That is a load error already.


def handler_name(skill: Skill) -> str:
    """Return the name of the function that a call runs."""
    return skill.code.function.removeprefix(TYPED)


def top_level_functions(module: ast.Module) -> dict[str, Function]:
    return {node.name: node for node in module.body if isinstance(node, Function)}
