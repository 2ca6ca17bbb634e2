"""`skillrack list`: shows all the skills or one in full, with what failed to load.

A catalog mode says which skills a client is shown as tools: "all", as many as fit ("auto"), some ("tiered"), or
none ("search").
"""

import os

import click

from skillrack import jsontext, limits
from skillrack.catalog.catalog import Catalog
from skillrack.cli.listing_report import Listing, print_notices, print_overview, print_skill
from skillrack.cli.lookup import load_catalog, skill_named
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_text
from skillrack.config.source import ConfigSource
from skillrack.policy.idle_grants import idle_grants
from skillrack.problems import Problem, ProblemError, read_text
from skillrack.reports.readiness import ReadinessCheck, served_catalog
from skillrack.reports.skills import skill_entry
from skillrack.skills.instructions import is_bundled
from skillrack.skills.location import files_beside
from skillrack.skills.skill import Skill


@click.command("list")
@click.argument("name", required=False)
@click.option("--mermaid", is_flag=True, help="Print a workflow's graph for Mermaid, and nothing else.")
@json_option
@config_options()
def list_skills(source: ConfigSource, name: str | None, mermaid: bool, as_json: bool) -> None:
    """Show the skills, or one in full, and what failed to load. No skill is called."""
    catalog = served_catalog(load_catalog(source).snapshot)
    if mermaid:
        print_text(_mermaid_graph(name, catalog))
        return

    listing = _list_one(name, catalog) if name else _list_all(catalog)
    if as_json:
        print_json(listing.to_json())
        return
    if name:
        print_skill(listing.entries[0])
    else:
        print_overview(listing, catalog)
    print_notices(listing)


def _mermaid_graph(name: str | None, catalog: Catalog) -> str:
    if name:
        graph = catalog.graph_of(skill_named(name, catalog))
        if graph:
            return graph["mermaid"]
    raise click.UsageError("--mermaid needs the NAME of a workflow.")


def _list_all(catalog: Catalog) -> Listing:
    """Describe every skill, and what each catalog mode would cost a client."""
    listing = _describe_skills(list(catalog.skills.values()), catalog)
    _add_catalog_modes(listing, catalog)
    return listing


def _list_one(name: str, catalog: Catalog) -> Listing:
    """Describe one skill, with its changelog and its graph, and only its own problems and warnings."""
    skill = skill_named(name, catalog)
    listing = _describe_skills([skill], catalog)
    listing.problems = [problem for problem in listing.problems if problem.skill == skill.name]
    listing.warnings = [warning for warning in listing.warnings if warning.skill == skill.name]
    [entry] = listing.entries
    entry["changelog"] = _read_changelog(skill)
    entry["graph"] = catalog.graph_of(skill)
    return listing


def _describe_skills(skills: list[Skill], catalog: Catalog) -> Listing:
    """Make an entry for each of these skills, and gather the problems and warnings of the whole catalog."""
    check = ReadinessCheck(catalog)
    entries = [skill_entry(skill, check) for skill in skills]
    return Listing(entries, check.problems(), [*catalog.warnings, *idle_grants(catalog)])


def _add_catalog_modes(listing: Listing, catalog: Catalog) -> None:
    """Add the size of the tool list in each catalog mode, and the warnings about the mode that is in use."""
    from skillrack.protocol import tiers

    config = catalog.config
    call_counts = tiers.call_counts(config) or {}
    for mode in tiers.MODES:
        tool_list = tiers.listing(catalog, mode, call_counts)
        tools = tool_list.tools()
        in_use = mode == config.settings.catalog
        listing.modes[mode] = {"in_use": in_use, "tools": len(tools), "tokens": jsontext.estimate_tokens(tools)}
        if in_use:
            for warning in tool_list.warnings:
                listing.warnings.append(Problem(config.file, None, warning))


def _read_changelog(skill: Skill) -> str | None:
    """The text of the skill's CHANGELOG.md, or the reason why it cannot be read. None if it has none."""
    for file in files_beside(skill.path, "changelog.md"):
        try:
            if os.path.isfile(file) and is_bundled(file, skill.folder):
                return read_text(file, limits.MANIFEST_BYTES).replace("\r\n", "\n")
        except ProblemError as error:
            return str(error)
    return None
