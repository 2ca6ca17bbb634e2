"""`skillrack replay`: runs a skill's recorded calls again, against the skill itself or a candidate for it.

A candidate is another copy of the skill, such as an edited one, that --against names. Each call gets a verdict, such as
"same" or "differs".
"""

import os
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.entry import CatalogEntry
from skillrack.cli.lookup import load_catalog, name_for, read_log, skill_named
from skillrack.cli.options import config_options, json_option, time_range_options
from skillrack.cli.output import print_json
from skillrack.cli.replay_report import print_report
from skillrack.cli.session import run_with_rack
from skillrack.config.source import ConfigSource
from skillrack.paths import absolute_path
from skillrack.skills.disk import Listings
from skillrack.skills.location import path_of_location
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.rack import Rack
    from skillrack.replay.diff import Ignored
    from skillrack.store.reader import Row


@click.command()
@click.argument("name")
@click.option("--against", metavar="FOLDER", help="A candidate, which runs with the grants of NAME.")
@click.option("--ignore", metavar="PATH", multiple=True, help="A part of the result, such as items[*].updated_at.")
@click.option("--version", metavar="VERSION", help="Only calls that this version answered.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=200, show_default=True, help="The latest N.")
@click.option("--repeat-side-effects", is_flag=True, help="Run a skill that is not read_only, for real.")
@click.option("--save", is_flag=True, help="Add the recorded calls to the skill's tests.yaml.")
@time_range_options
@json_option
@config_options()
def replay(
    source: ConfigSource,
    name: str,
    against: str | None,
    ignore: tuple[str, ...],
    version: str | None,
    limit: int,
    repeat_side_effects: bool,
    save: bool,
    since: float | None,
    until: float | None,
    as_json: bool,
) -> None:
    """Run recorded calls again, and show what has changed."""
    from skillrack.replay.diff import Ignored
    from skillrack.replay.run import CHANGES
    from skillrack.store.reader import IS_LIVE, CallFilter

    # The replay runs in the trial catalog: the real one, with the candidate, if any, in the skill's place.
    real_catalog = load_catalog(source)
    name = name_for(name, real_catalog)
    trial_catalog = real_catalog
    if against is not None:
        trial_catalog = _catalog_with_candidate(against, name, source, real_catalog)
    skill = skill_named(name, trial_catalog)

    where = CallFilter(skill=skill.name, version=version, since=since, until=until)
    with read_log(real_catalog.config) as log:
        recorded = log.latest(limit, IS_LIVE, *where.conditions())

    executes = repeat_side_effects or _is_read_only(name, skill, real_catalog)
    # Keys of the result that depend on where the skill lies are ignored too.
    ignored = Ignored([*ignore, *skill.traits.local_result_keys])
    calls = _replay_calls(skill, recorded, ignored, real_catalog, trial_catalog, executes=executes)

    counts = _count_verdicts(calls)
    report = {"skill": name, "version": skill.version, "executed": executes, "calls": calls, "counts": counts}
    if save:
        report["saved"] = _save_as_test_cases(skill, recorded, ignored, trial_catalog)
    if as_json:
        print_json(report)
    else:
        print_report(report, skill)
    if any(counts[verdict] for verdict in CHANGES):
        sys.exit(1)


def _catalog_with_candidate(against: str, name: str, source: ConfigSource, real_catalog: Catalog) -> Catalog:
    """Load the catalog again with the candidate in it, and check that the candidate is a skill of this name."""
    path = _candidate_path(against, source.cwd, real_catalog)
    catalog = load_catalog(replace(source, candidate=path))
    entries = _entries_at(path, catalog)
    for entry in entries:
        if entry.problem:
            raise click.ClickException(f"The candidate does not load: {entry.problem}")
    names = [entry.name for entry in entries if entry.skill]
    names += [name for entry in entries if entry.skill for name in entry.skill.tool_names]
    if not names:
        raise click.ClickException(f"{path} holds no skill.")
    if name not in names:
        served = real_catalog.skills.get(name)
        advice = f'If it is meant, give it "name: {served.holder.name if served else name}".'
        raise click.ClickException(f"{path} holds the skill {' and '.join(names)}. {advice}")
    return catalog


def _candidate_path(against: str, cwd: str, catalog: Catalog) -> str:
    """Check the value of --against, and make it absolute. A skill in the catalog keeps the path that it has there."""
    path = absolute_path(against, cwd)
    if not against or not os.path.exists(path):
        raise click.BadParameter(f'there is no folder "{against}".', param_hint="--against")
    if os.path.isdir(path) and not Listings(earlier=None, off_limits=())[path].is_skill:
        reason = "it has no skill.yaml or SKILL.md. For a JSON or decorated skill, name its file."
        raise click.BadParameter(reason, param_hint="--against")
    for location in catalog.entries:
        known_path = path_of_location(location)
        if os.path.realpath(known_path) == os.path.realpath(path):
            return known_path
    return path


def _entries_at(path: str, catalog: Catalog) -> list[CatalogEntry]:
    """The catalog's entries for one folder or file. A *.skill.py file may have several."""
    return [entry for location, entry in catalog.entries.items() if path_of_location(location) == path]


def _is_read_only(name: str, skill: Skill, real_catalog: Catalog) -> bool:
    """Whether both this skill and the one that really serves the name are read_only.

    Asking both means that a candidate cannot have itself run by claiming the tag.
    """
    serving = real_catalog.skills.get(name, skill)
    return skill.manifest.read_only and serving.manifest.read_only


def _replay_calls(
    skill: Skill,
    recorded: list["Row"],
    ignored: "Ignored",
    real_catalog: Catalog,
    trial_catalog: Catalog,
    *,
    executes: bool,
) -> list[dict[str, Any]]:
    """Run the calls on copies of the data folders, or unless `executes` only validate them. Each gets a verdict."""
    from skillrack.replay import run

    async def work(rack: "Rack") -> list[dict[str, Any]]:
        return await run.replay(rack, recorded, ignored, executes=executes)

    with tempfile.TemporaryDirectory() as scratch:
        if executes:
            run.copy_data(skill, real_catalog, trial_catalog, scratch)
        calls = run_with_rack(
            trial_catalog.config.source, work, serving=False, data_root=scratch, keeps_good_versions=False
        )
    if calls is None:  # Ctrl-C, or another signal.
        raise click.Abort
    return calls


def _count_verdicts(calls: list[dict[str, Any]]) -> dict[str, int]:
    """How many calls got each verdict, with a zero for those that none got."""
    from skillrack.replay.run import VERDICTS

    counts = Counter(call["verdict"] for call in calls)
    return {verdict: counts[verdict] for verdict in VERDICTS}


def _save_as_test_cases(skill: Skill, recorded: list["Row"], ignored: "Ignored", catalog: Catalog) -> dict[str, Any]:
    """Add the recorded calls to the skill's tests.yaml. Return that `file`, and the number of `cases` added."""
    from skillrack.replay.save import save_cases

    names_sharing_the_file = [entry.name for entry in _entries_at(skill.path, catalog)]
    names_sharing_the_file += skill.holder.tool_names
    file, added_count = save_cases(skill, recorded, ignored, names_sharing_the_file)
    return {"file": file, "cases": added_count}
