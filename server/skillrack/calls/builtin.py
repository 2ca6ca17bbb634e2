"""skillrack's own tools: `find_skills`, `run_skill`, `run_read_only`, `get_result` and `cancel_call`.

With the first two, which are always listed, a client reaches every skill, even one that is not listed or that was added
after the client started. Only their names and schemas are here. `search/tool.py` answers the first, `resolve.py`
unwraps the next two, and `runs/results.py` answers the last two.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from skillrack.calls.call import Call
from skillrack.calls.outcome import Outcome
from skillrack.catalog.catalog import Catalog
from skillrack.schema.prepare import prepare_parameters
from skillrack.schema.schema import Schema

VERSION = version("skillrack")
"""skillrack's own version, which the built-in tools give as theirs."""

BuiltInHandler = Callable[[dict[str, Any], Call, Catalog], Awaitable[dict[str, Any] | Outcome]]
"""Answers a call to a built-in tool, given its valid arguments: with data, or with another call's outcome."""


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
_CALL_ID = {"type": "string", "maxLength": 100, "description": "From the answer to that call."}
GET_RESULT = BuiltIn(
    "get_result",
    "Wait for a call that answered that it is still running, or get the next part of a long result.",
    prepare_parameters(
        {
            "properties": {
                "call_id": _CALL_ID,
                "offset": {"type": "integer", "minimum": 0, "default": 0, "description": "Where the part starts."},
            },
            "required": ["call_id"],
        },
        warnings=[],
    ),
)
CANCEL_CALL = BuiltIn(
    "cancel_call",
    "Stop a call that is still running. What it has done so far stands.",
    prepare_parameters({"properties": {"call_id": _CALL_ID}, "required": ["call_id"]}, warnings=[]),
)

_PREFIX = "rack."  # No skill's name has a dot, so a name with this prefix always means a built-in tool.
_TOOLS = (FIND_SKILLS, RUN_SKILL, RUN_READ_ONLY, GET_RESULT, CANCEL_CALL)
BUILT_INS = {prefix + tool.name: tool for prefix in ("", _PREFIX) for tool in _TOOLS}
"""By each name that it can be called by."""


def built_in_named(name: str, catalog: Catalog) -> BuiltIn | None:
    """The built-in tool that a name means, unless a user's skill has that name."""
    if name in BUILT_INS and name not in catalog.skills:
        return BUILT_INS[name]
    return None
