"""The two tools that are always listed: `find_skills` and `run_skill`.

With them, a client reaches every skill, even one that is not listed or that was added after the client started.
Only their names and schemas are here. `search/tool.py` answers the first, and `resolve.py` unwraps the second.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from skillrack.calls.state import CallState
from skillrack.catalog.catalog import Catalog
from skillrack.schema.prepare import prepare_parameters
from skillrack.schema.schema import Schema

VERSION = version("skillrack")
"""skillrack's own version, which the built-in tools give as theirs."""

BuiltInHandler = Callable[[dict[str, Any], CallState, Catalog], Awaitable[dict[str, Any]]]
"""Answers a call to a built-in tool, given its valid arguments."""


@dataclass(frozen=True)
class BuiltIn:
    """A tool of skillrack's own, as clients see it."""

    name: str
    description: str
    parameters: Schema


FIND_SKILLS = BuiltIn(
    "find_skills",
    "Search this server's skills, including any that are not listed as tools. With a query it returns the best "
    "matches with their parameters; call one with run_skill. If `confident` is false, `ask` says what to ask the user. "
    "With only a category it returns the names in it. With neither it returns the categories, and the skills that "
    "failed to load with the reason.",
    prepare_parameters(
        {
            "properties": {
                "query": {"type": "string", "description": "What you want done, in English or Chinese."},
                "category": {"type": "string", "description": "Only skills in this category."},
                "limit": {
                    "type": "integer",
                    "minimum": 1,
                    "maximum": 1000,
                    "description": "How many skills to return in full. Default: 5 with a query, else none.",
                },
            }
        },
        warnings=[],
    ),
)
RUN_SKILL = BuiltIn(
    "run_skill",
    "Call a skill by name, whether or not it is listed as a tool. Get its name and parameters from find_skills.",
    prepare_parameters(
        {
            "properties": {
                "name": {"type": "string", "description": "The skill's name."},
                "arguments": {
                    "type": "object",
                    "additionalProperties": True,
                    "default": {},
                    "description": "The skill's arguments, as its parameters describe them.",
                },
            },
            "required": ["name"],
        },
        warnings=[],
    ),
)
BUILT_INS = {tool.name: tool for tool in (FIND_SKILLS, RUN_SKILL)}
