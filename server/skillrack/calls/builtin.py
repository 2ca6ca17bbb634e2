"""skillrack's own tools: `find_skills`, `run_skill` and `run_read_only`.

With the first two, which are always listed, a client reaches every skill, even one that is not listed or that was added
after the client started. Only their names and schemas are here. `search/tool.py` answers the first, and `resolve.py`
unwraps the others.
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
RUN_READ_ONLY = BuiltIn(
    "run_read_only",
    "Like run_skill, for the skills that have the tag read_only. Prefer it for those: it changes nothing.",
    RUN_SKILL.parameters,
)

_PREFIX = "rack."  # No skill's name has a dot, so a name with this prefix always means a built-in tool.
_TOOLS = (FIND_SKILLS, RUN_SKILL, RUN_READ_ONLY)
BUILT_INS = {prefix + tool.name: tool for prefix in ("", _PREFIX) for tool in _TOOLS}
"""By each name that it can be called by."""


def built_in_named(name: str, catalog: Catalog) -> BuiltIn | None:
    """The built-in tool that a name means, unless a user's skill has that name."""
    if name in BUILT_INS and name not in catalog.skills:
        return BUILT_INS[name]
    return None
