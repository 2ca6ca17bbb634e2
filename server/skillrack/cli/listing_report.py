"""What `skillrack list` reports, and how it prints that as text.

A catalog mode says which skills a client is shown as tools: "all", as many as fit ("auto"), some ("tiered"), or
none ("search").
"""

from dataclasses import dataclass, field
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.cli.output import print_table, print_text
from skillrack.problems import Problem
from skillrack.schema.faults import describe

_MAX_DESCRIPTION_CHARS = 200
# The keys of an entry that `skillrack list NAME` prints on a line each.
_DETAIL_KEYS = (
    "title",
    "status",
    "owner",
    "category",
    "tags",
    "form",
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
        first_line = skill.manifest.description.partition("\n")[0]
        description = first_line[:_MAX_DESCRIPTION_CHARS]
        rows.append([entry["name"], entry["version"], entry["category"], entry["status"], description])
    print_table(["name", "version", "category", "status", "description"], rows)

    costs = []
    for mode, cost in listing.modes.items():
        label = f"{mode} (in use)" if cost["in_use"] else mode
        costs.append(f"{label} {cost['tools']} tools, about {cost['tokens']:,} tokens")
    print_text(f"\nCatalog modes: {'; '.join(costs)}.")


def print_skill(entry: dict[str, Any]) -> None:
    """Print one skill in full. What it does not have is left out."""
    print_text(f"{entry['name']} {entry['version']}\n\n{entry['description']}\n")
    for key in _DETAIL_KEYS:
        if entry[key]:
            label = key.replace("_", " ")
            print_text(f"{label:14}{_detail_text(entry[key])}")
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
    """Print the problems, and then the warnings."""
    for problem in listing.problems:
        print_text(f"error: {problem}")
    for warning in listing.warnings:
        print_text(f"warning: {warning}")
