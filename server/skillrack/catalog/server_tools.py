"""Adds the tools of MCP servers to a catalog, once every other name has been settled.

A server chooses its tools' names, so a tool never takes a name from another skill, nor counts as a claim to one.
"""

from skillrack.catalog.entry import Claims
from skillrack.problems import Problem
from skillrack.skills.manifest import BUILT_IN
from skillrack.skills.names import name_of_tool
from skillrack.skills.skill import Skill

# The built-in tools that give way to a user's skill. They do not give way to a server.
_RESERVED = (*BUILT_IN, "run_read_only", "get_result", "cancel_call")


def add_server_tools(skills: dict[str, Skill], claims: Claims) -> tuple[dict[str, Problem], list[Problem]]:
    """Add each tool whose name is free to `skills` and `claims`.

    Returns why tools are held back: by name for those whose name is free, and as a list for the others.
    """
    held_back = {}
    clashes = []
    for server in [skill for skill in skills.values() if skill.tools]:
        assert server.tools
        skills[server.name] = skills.pop(server.name)  # Lists show it just before its tools.
        for tool in server.tool_skills:
            if tool.name in claims or tool.name in _RESERVED:
                reason = (
                    f"another skill has that name. Rename the server, or leave {tool.remote_name} out with `tools`."
                )
                clashes.append(_problem(server, tool.name, reason, about=server.name))
            else:
                skills[tool.name] = tool
                claims[tool.name] = {tool.location: tool}
        for own_name, reason in server.tools.held_back.items():
            name = name_of_tool(server.name, own_name)
            if name not in claims:
                held_back[name] = _problem(server, name, reason, about=name)
    return held_back, clashes


def _problem(server: Skill, name: str, reason: str, *, about: str) -> Problem:
    return server.manifest_file.error_at(("server",), f"the tool {name} is held back: {reason}", about)
