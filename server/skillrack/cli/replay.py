import os
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from typing import Any

import click

from skillrack import jsontext
from skillrack.catalog.catalog import Catalog
from skillrack.cli.options import as_json, load_catalog, read_log, skill_named, with_source, with_times
from skillrack.cli.output import say, say_json
from skillrack.cli.session import with_rack
from skillrack.config.source import ConfigSource
from skillrack.paths import absolute_path
from skillrack.skills.disk import Listings
from skillrack.skills.skill import Skill, path_of_location

_SHOWN_CHARS = 300


@click.command()
@click.argument("name")
@click.option("--against", metavar="FOLDER", help="A candidate, which runs with the grants of NAME.")
@click.option("--ignore", metavar="PATH", multiple=True, help="A part of the result, such as items[*].updated_at.")
@click.option("--version", metavar="VERSION", help="Only calls that this version answered.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=200, show_default=True, help="The latest N.")
@click.option("--repeat-side-effects", "repeats", is_flag=True, help="Run a skill that is not read_only, for real.")
@click.option("--save", is_flag=True, help="Add the recorded calls to the skill's tests.yaml.")
@with_times
@as_json
@with_source()
def replay(
    source: ConfigSource,
    name: str,
    against: str | None,
    ignore: tuple[str, ...],
    version: str | None,
    limit: int,
    repeats: bool,
    save: bool,
    since: float | None,
    until: float | None,
    as_json: bool,
) -> None:
    """Run recorded calls again, and show what has changed."""
    from skillrack.replay import run
    from skillrack.replay.diff import Ignored
    from skillrack.replay.save import save_cases
    from skillrack.store.reader import IS_LIVE, Where

    trial = real = load_catalog(source)
    if against is not None:
        source = replace(source, candidate=_candidate_path(against, source, real))
        trial = load_catalog(source)
    skill = _tried(name, trial)
    with read_log(real.config) as log:
        rows = log.latest(limit, IS_LIVE, *Where(skill.name, version, since=since, until=until).conditions())
    # A candidate cannot have itself run by claiming the tag.
    executes = repeats or all(each.manifest.read_only for each in (skill, real.skills.get(name, skill)))
    ignored = Ignored([*ignore, *skill.traits.local_result_keys])
    with tempfile.TemporaryDirectory() as scratch:
        if executes:
            run.copy_data(skill, real, trial, scratch)
        calls = with_rack(
            source, lambda rack: run.replay(rack, rows, ignored, executes=executes), serving=False, data_root=scratch
        )
    if calls is None:
        raise click.Abort
    counts = Counter(call["verdict"] for call in calls)
    report = {"skill": name, "version": skill.version, "executed": executes, "calls": calls}
    report["counts"] = {verdict: counts[verdict] for verdict in run.VERDICTS}
    if save:
        names = [slot.name for place, slot in trial.entries.items() if path_of_location(place) == skill.path]
        report["saved"] = dict(zip(("file", "cases"), save_cases(skill, rows, ignored, names), strict=True))
    if as_json:
        say_json(report)
    else:
        _say_report(report, skill)
    sys.exit(1 if counts.keys() & set(run.CHANGES) else 0)


def _candidate_path(against: str, source: ConfigSource, catalog: Catalog) -> str:
    path = absolute_path(against, source.cwd)
    if not against or not os.path.exists(path):
        raise click.BadParameter(f'there is no folder "{against}".', param_hint="--against")
    if os.path.isdir(path) and not Listings(None, ())[path].is_skill:
        reason = "it has no skill.yaml or SKILL.md. For a JSON or decorated skill, name its file."
        raise click.BadParameter(reason, param_hint="--against")
    known = (
        each for each in map(path_of_location, catalog.entries) if os.path.realpath(each) == os.path.realpath(path)
    )
    return next(known, path)


def _tried(name: str, catalog: Catalog) -> Skill:
    if candidate := catalog.config.source.candidate:
        slots = [slot for place, slot in catalog.entries.items() if path_of_location(place) == candidate]
        if problem := next(filter(None, (slot.problem for slot in slots)), None):
            raise click.ClickException(f"The candidate does not load: {problem}")
        if name not in (names := [slot.name for slot in slots if slot.skill]):
            holds = f'the skill {" and ".join(names)}. If it is meant, give it "name: {name}"' if names else "no skill"
            raise click.ClickException(f"{candidate} holds {holds}.")
    return skill_named(name, catalog)


def _say_report(report: dict[str, Any], skill: Skill) -> None:
    calls = report["calls"]
    for call in calls:
        if "diff" in call or "error" in call:
            say(f"{call['call_id'][:8]} {call['verdict'].replace('_', ' ')}: {_shown(call['arguments'])}")
        if "error" in call:
            say(f"  - {call['was']}\n  + {call['error']['code']}: " + call["error"]["message"].replace("\n", "\n    "))
        for each in call.get("diff", ()):
            for sign, side in (("-", "before"), ("+", "after")):
                if side in each:
                    say(f"  {sign} {each['path']}: {_shown(each[side])}")
    counts = ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in report["counts"].items() if count)
    say(f"{len(calls)} recorded calls against {skill.name} {skill.version}: {counts or 'nothing to replay'}.")
    if reasons := Counter(call["reason"] for call in calls if "reason" in call):
        say(f"Not replayable: {', '.join(f'{count} {reason}' for reason, count in reasons.items())}.")
    if calls and not report["executed"]:
        say("It is not read_only, so the calls were only validated. --repeat-side-effects runs them.")
    if saved := report.get("saved"):
        warning = "" if skill.manifest.read_only else " `skillrack test` will run them, side effects and all."
        say(f"Added {saved['cases']} cases to {saved['file']}.{warning}")


def _shown(value: object) -> str:
    text = jsontext.encode(value, max_depth=999)
    return text if len(text) <= _SHOWN_CHARS else text[:_SHOWN_CHARS] + "…"
