"""What `skillrack list` reports, and how it prints that as text.

A catalog mode says which skills a client is shown as tools: "all", as many as fit ("auto"), some ("tiered"), or
none ("search").
"""

from dataclasses import dataclass, field
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.cli.output import print_table, print_text
from skillrack.problems import Problem
from skillrack.reports.search_advice import semantic_advice
from skillrack.schema.faults import describe
from skillrack.skills.skill import Skill

_MAX_DESCRIPTION_CHARS = 200
# The keys of an entry that `skillrack list NAME` prints on a line each.
_DETAIL_KEYS = (
    "title",
    "status",
    "hidden_from_model",
    "owner",
    "category",
    "tags",
    "form",
    "server",
    "tools",
    "path",
    "dependencies",
    "programs",
    "shell",
    "permissions",
    "not_granted",
)


@dataclass
class Listing:
    """The skills that were asked for, and what is wrong."""

    entries: list[dict[str, Any]]
    """One for each skill, as --json prints it: `name`, `version`, `description`, `parameters` and the `_DETAIL_KEYS`.

    It says how the skill stands as `Readiness.to_json` does, and its `canary` says the same of that, or is None.
    A single skill also has a `changelog` and the `graph` of its steps, either of which may be None.
    """
    problems: list[Problem]
    warnings: list[Problem]
    modes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By catalog mode: whether it is `in_use`, and its number of `tools` and `tokens`. Empty for a single skill."""

    def to_json(self) -> dict[str, Any]:
        report: dict[str, Any] = {
            "skills": self.entries,
            "problems": [problem.to_json() for problem in self.problems],
            "warnings": [warning.to_json() for warning in self.warnings],
        }
        if self.modes:
            report["catalog"] = self.modes
        return report


def print_overview(listing: Listing, catalog: Catalog) -> None:
    """Print a table of all the skills, and the cost of each catalog mode."""
    if not listing.entries:
        print_text(f"No skills in {', '.join(catalog.config.roots)}. `skillrack new NAME` makes one.")
        return

    rows = []
    for entry, skill in zip(listing.entries, catalog.skills.values(), strict=True):
        rows.append([entry["name"], entry["version"], entry["category"], _status_text(entry, skill), _about(skill)])
    print_table(["name", "version", "category", "status", "description"], rows)

    costs = []
    for mode, cost in listing.modes.items():
        label = f"{mode} (in use)" if cost["in_use"] else mode
        costs.append(f"{label} {cost['tools']} tools, about {cost['tokens']:,} tokens")
    print_text(f"\nCatalog modes: {'; '.join(costs)}.")
    advice = semantic_advice(catalog)
    if advice:
        print_text(advice)


def _status_text(entry: dict[str, Any], skill: Skill) -> str:
    """Such as "ready, hidden from the model" or "ready, canary 2.0 rolled back"."""
    parts = [entry["status"]]
    if skill.tools:
        parts.append("an MCP server")
    elif entry["hidden_from_model"]:
        parts.append("hidden from the model")
    canary = entry["canary"]
    if canary:
        parts.append(f"canary {canary['version']} {canary['status']}")
    return ", ".join(parts)


def _about(skill: Skill) -> str:
    """The first line of a skill's description, after its title if it has one."""
    first_line = skill.manifest.description.partition("\n")[0]
    description = first_line[:_MAX_DESCRIPTION_CHARS]
    if skill.manifest.title:
        return f"{skill.manifest.title}: {description}"
    return description


def print_skill(entry: dict[str, Any]) -> None:
    """Print one skill in full. What it does not have is left out."""
    print_text(f"{entry['name']} {entry['version']}\n\n{entry['description']}\n")
    for key in _DETAIL_KEYS:
        if entry[key]:
            label = key.replace("_", " ")
            print_text(f"{label:19}{_detail_text(entry[key])}")
    canary = entry["canary"]
    if canary:
        print_text(f"{'canary':19}{canary['version']}, {canary['status']}")
    if entry["parameters"]["properties"]:
        print_text()
        _print_parameters(entry["parameters"])
    if entry["graph"]:
        print_text(f"\n{entry['graph']['text']}")
    if entry["changelog"]:
        print_text(f"\n{entry['changelog'].strip()}")


def _detail_text(value: bool | str | list[str] | dict[str, list[str]]) -> str:
    """Put a value on one line. Permissions become "secrets A, B; read C"."""
    if isinstance(value, bool):
        return "yes"
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        value = [f"{permission} {', '.join(items)}" for permission, items in value.items()]
    return "; ".join(value)


def _print_parameters(schema: dict[str, Any]) -> None:
    required_names = schema.get("required", ())
    rows = []
    for name, parameter in schema["properties"].items():
        required = "yes" if name in required_names else ""
        rows.append([name, required, describe(parameter), parameter.get("description", "")])
    print_table(["parameter", "required", "takes", "description"], rows)


def print_notices(listing: Listing) -> None:
    """Print why skills are not ready, then the problems, and then the warnings."""
    problems = {str(problem) for problem in listing.problems}
    names = {entry["name"] for entry in listing.entries}
    for entry in listing.entries:
        if entry["server"] in names:  # Its obstacles are its server's.
            continue
        _print_obstacles(entry["name"], entry, problems)
        if entry["canary"]:
            _print_obstacles(f"canary of {entry['name']}", entry["canary"], problems)
    for problem in listing.problems:
        print_text(f"error: {problem}")
    for warning in listing.warnings:
        print_text(f"warning: {warning}")


def _print_obstacles(subject: str, readiness: dict[str, Any], problems: set[str]) -> None:
    """Print a line for each of a skill's obstacles, unless it is word for word one of the problems."""
    for obstacle in readiness["obstacles"]:
        if obstacle["reason"] in problems:
            continue
        line = f"{obstacle['status']}: {subject}: {obstacle['reason']}"
        if obstacle["remedy"]:
            line += f" Run: {obstacle['remedy']}"
        print_text(line)
