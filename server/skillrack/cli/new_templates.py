"""The files that `skillrack new` writes for each form of skill.

In them, $name stands for the skill's name, and $words for that name in words.
"""

_CASES = """\
- name: counts the words
  arguments: {text: one two}
  data: {words: 2}
- name: refuses an unknown parameter
  arguments: {texts: one two}
  error: invalid_arguments
"""
_HANDLER = """\
def run(text: str) -> dict:
    return {"words": len(text.split())}
"""
_MANIFEST = """\
# A model chooses this skill by these four keys. Replace them with your own words.
description: $words.
use_when: The user asks about $words.
avoid_when: The request is about anything else.
examples: ["Help me with $words."]
version: "0.1.0"
tags: [read_only]
parameters:
  type: object
  properties:
    text: {type: string, default: "", maxLength: 100000, description: The text whose words are counted.}
"""
_JSON = """\
{
  "description": "$words.",
  "use_when": "The user asks about $words.",
  "avoid_when": "The request is about anything else.",
  "examples": ["Help me with $words."],
  "version": "0.1.0",
  "tags": ["read_only"],
  "handler": "run",
  "parameters": {
    "type": "object",
    "properties": {
      "text": {"type": "string", "default": "", "maxLength": 100000, "description": "The text whose words are counted."}
    }
  }
}
"""
_DECORATED = '''\
from typing import Annotated

from pydantic import Field

from skillrack import skill


# A model chooses this skill by its docstring and these three options. Replace them with your own words.
@skill(
    name="$name",
    use_when="The user asks about $words.",
    avoid_when="The request is about anything else.",
    examples=["Help me with $words."],
    version="0.1.0",
    tags=["read_only"],
)
def count_words(text: Annotated[str, Field(max_length=100_000)] = "") -> dict[str, int]:
    """$words.

    Args:
        text: The text whose words are counted.
    """
    return {"words": len(text.split())}
'''
_INSTRUCTIONS = """\
---
name: "$name"
description: $words. Use when the user asks about $words.
---

# $words

Write the steps that a model should follow here. It can read the files that you put beside this one.
"""
_INSTRUCTIONS_CASES = """\
- name: gives its instructions
  contains: {instructions: the steps}
"""
_COMMAND_MANIFEST = f"""\
{_MANIFEST}# Any program can stand here. No shell reads these words, so each value is one argument.
command: [python, "$${{skill_dir}}/count.py"]
stdin: $${{input.text}}
stdout: json
"""
_COMMAND_PROGRAM = """\
import json
import sys

print(json.dumps({"words": len(sys.stdin.read().split())}))
"""
_SERVER_MANIFEST = """\
# Each tool of the server becomes a skill, such as ${name}_count_words.
# To run somebody else's, list its package under `dependencies`, name its program here, and delete server.py.
description: $words.
version: "0.1.0"
server:
  command: [python, server.py]
"""
_SERVER_PROGRAM = '''\
# After changing a tool's name, description or parameters, run `skillrack update $name`.
from mcp.server import MCPServer

server = MCPServer("$name")


@server.tool()
def count_words(text: str = "") -> dict[str, int]:
    """Count the words in a text."""
    return {"words": len(text.split())}


server.run()
'''
_SERVER_CASES = _CASES.replace("  arguments:", "  skill: ${name}_count_words\n  arguments:")

# For each form, the text of each file. They are in the order of writing: a running server must find the code before
# the file that names it.
TEMPLATES = {
    "handler": {"$name/handler.py": _HANDLER, "$name/tests.yaml": _CASES, "$name/skill.yaml": _MANIFEST},
    "decorator": {"$name.tests.yaml": _CASES, "$name.skill.py": _DECORATED},
    "json": {"$name.py": _HANDLER, "$name.tests.yaml": _CASES, "$name.json": _JSON},
    "markdown": {"$name/tests.yaml": _INSTRUCTIONS_CASES, "$name/SKILL.md": _INSTRUCTIONS},
    "command": {"$name/count.py": _COMMAND_PROGRAM, "$name/tests.yaml": _CASES, "$name/skill.yaml": _COMMAND_MANIFEST},
    "server": {
        "$name/server.py": _SERVER_PROGRAM,
        "$name/tests.yaml": _SERVER_CASES,
        "$name/skill.yaml": _SERVER_MANIFEST,
    },
}
