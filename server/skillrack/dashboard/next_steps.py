"""What a page with nothing to show tells the operator to do."""

from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.problems import printable
from skillrack.reports.commands import command_for


def next_steps(catalog: Catalog) -> dict[str, Any]:
    """Whether there are skills, where they were looked for, and the commands that lead on, for this config."""
    config = catalog.config
    example = next(iter(catalog.skills), "NAME")
    commands = {
        "new": command_for(config, "new", "NAME"),
        "add": command_for(config, "add", "SOURCE"),
        "call": command_for(config, "call", example),
        "install": command_for(config, "install", "CLIENT"),
        "rollout": command_for(config, "rollout", "set", "NAME"),
    }
    return {
        "has_skills": bool(catalog.entries),
        "folders": [printable(root) for root in config.roots],
        "commands": {purpose: printable(command) for purpose, command in commands.items()},
    }
