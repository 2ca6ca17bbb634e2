import os
from typing import Any

import click

from skillrack import limits
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.import_faults import known_fault
from skillrack.cli.options import as_json, load_catalog, skill_named, with_source
from skillrack.cli.output import say, say_json, say_table
from skillrack.config.source import ConfigSource
from skillrack.policy.exposure import exposures
from skillrack.problems import Problem, ProblemError, read_text
from skillrack.reports.skills import skill_entry
from skillrack.schema.faults import describe
from skillrack.skills.instructions import is_bundled
from skillrack.skills.skill import Skill, files_beside


@click.command("list")
@click.argument("name", required=False)
@click.option("--mermaid", is_flag=True, help="Print a workflow's graph for Mermaid, and nothing else.")
@as_json
@with_source()
def list_skills(source: ConfigSource, name: str | None, mermaid: bool, as_json: bool) -> None:
    """Show the skills, or one in full, and what failed to load. No skill is called."""
    catalog = load_catalog(source)
    skills = [skill_named(name, catalog)] if name else list(catalog.skills.values())
    graph = catalog.graph_of(skills[0]) if name else None
    if mermaid:
        if not graph:
            raise click.UsageError("--mermaid needs the NAME of a workflow.")
        say(graph["mermaid"])
        return
    faults = {skill: fault for skill in skills if (fault := known_fault(catalog.config.state, skill))}
    found = (*catalog.problems, *faults.values(), *exposures(catalog))
    problems = [each for each in found if not name or each.skill == name]
    warnings = [each for each in catalog.warnings if not name or each.skill == name]
    entries = [skill_entry(skill, catalog, skill in faults) for skill in skills]
    if name:
        entries[0]["changelog"] = _changelog(skills[0])
        entries[0]["graph"] = graph
    modes, crowding = ({}, []) if name else _modes(catalog)
    warnings += crowding
    if as_json:
        notes = {"problems": problems, "warnings": warnings}
        told = {key: [each.to_json() for each in found] for key, found in notes.items()}
        say_json({"skills": entries, **told, **({"catalog": modes} if modes else {})})
        return
    if name:
        _show(entries[0])
    elif entries:
        columns = ("name", "version", "category", "status")
        rows = (
            [*(entry[column] for column in columns), skill.manifest.description.partition("\n")[0][:200]]
            for entry, skill in zip(entries, skills, strict=True)
        )
        say_table([*columns, "description"], rows)
        costs = (
            f"{mode}{' (in use)' * each['in_use']} {each['tools']} tools, about {each['tokens']:,} tokens"
            for mode, each in modes.items()
        )
        say(f"\nCatalog modes: {'; '.join(costs)}.")
    else:
        say(f"No skills in {', '.join(catalog.config.roots)}. `skillrack new NAME` makes one.")
    for label, notices in (("error", problems), ("warning", warnings)):
        for problem in notices:
            say(f"{label}: {problem}")


def _modes(catalog: Catalog) -> tuple[dict[str, Any], list[Problem]]:
    from skillrack.protocol.tiers import MODES, call_counts, listing, tokens

    config, modes, warnings = catalog.config, {}, []
    calls = call_counts(config) or {}
    for mode in MODES:
        found, in_use = listing(catalog, mode, calls), mode == config.settings.catalog
        tools = found.tools()
        modes[mode] = {"in_use": in_use, "tools": len(tools), "tokens": tokens(tools)}
        warnings += [Problem(config.file, None, warning) for warning in found.warnings if in_use]
    return modes, warnings


def _changelog(skill: Skill) -> str | None:
    for file in files_beside(skill.path, "changelog.md"):
        try:
            if os.path.isfile(file) and is_bundled(file, skill.folder):
                return read_text(file, limits.MANIFEST_BYTES).replace("\r\n", "\n")
        except ProblemError as error:
            return str(error)
    return None


def _show(entry: dict[str, Any]) -> None:
    say(f"{entry['name']} {entry['version']}\n\n{entry['description']}\n")
    for key in (
        "title",
        "status",
        "owner",
        "category",
        "tags",
        "form",
        "path",
        "dependencies",
        "permissions",
        "not_granted",
    ):
        if value := entry[key]:
            items = [f"{kind} {', '.join(each)}" for kind, each in value.items()] if isinstance(value, dict) else value
            say(f"{key.replace('_', ' '):14}{items if isinstance(items, str) else '; '.join(items)}")
    schema = entry["parameters"]
    if schema["properties"]:
        say()
        rows = (
            [name, "yes" if name in schema.get("required", ()) else "", describe(node), node.get("description", "")]
            for name, node in schema["properties"].items()
        )
        say_table(["parameter", "required", "takes", "description"], rows)
    if entry["graph"]:
        say(f"\n{entry['graph']['text']}")
    if entry["changelog"]:
        say(f"\n{entry['changelog'].strip()}")
