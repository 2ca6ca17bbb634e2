"""`skillrack rollout`: starts, shows, promotes and ends canaries.

A skill's rollout names its stable version, and maybe a canary: a second version that takes a percentage of its callers.
"""

import math
from typing import Any

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog, name_for, read_log, skill_named
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_table, print_text
from skillrack.cli.rollout_edit import change_rollout, write_rollout
from skillrack.cli.stats import FIGURE_HEADINGS, figure_cells
from skillrack.config.settings import Rollout, Split
from skillrack.config.source import ConfigSource
from skillrack.problems import did_you_mean

_FIRST_PERCENT = 10
_SHARED_OUT = {"principal": "callers", "session": "sessions", "call": "calls"}

_force_option = click.option("--force", is_flag=True, help="Though the canary was rolled back for failing.")


@click.group()
def rollout() -> None:
    """Send a share of a skill's calls to a new version. Changes apply from the next call."""


@rollout.command()
@click.argument("name", required=False)
@json_option
@config_options()
def status(source: ConfigSource, name: str | None, as_json: bool) -> None:
    """Show each canary beside its stable version."""
    from skillrack.reports.readiness import ReadinessCheck, served_catalog
    from skillrack.reports.rollouts import rollout_status

    catalog = served_catalog(load_catalog(source).snapshot)
    rollouts = catalog.config.settings.rollout
    if name:
        name = name_for(name, catalog)
        rollouts = {name: _rollout_named(name, catalog)}
    check = ReadinessCheck(catalog)
    reports = []
    for skill_name in rollouts:
        with read_log(catalog.config) as log:
            reports.append(rollout_status(skill_name, check, log))

    if as_json:
        print_json(reports)
    elif reports:
        for report in reports:
            _print_status(report)
    else:
        print_text("There are no rollouts. Put a second version beside a skill, and run: skillrack rollout set NAME")


def _print_status(report: dict[str, Any]) -> None:
    """Print the state of one rollout, and the figures of those versions that have had calls.

    The report's `figures` are call statistics, under "stable" and "canary". They count from the time in `since`.
    """
    line = f"{report['skill']}: stable {report['stable']}"
    if report["canary"]:
        line += f", canary {report['canary']} at {report['percent']:g}%"
    line += f"; {report['state']}"
    if report["reason"]:
        line += f": {report['reason']}"
    print_text(f"{line}.")
    for obstacle in report["obstacles"]["stable"]:
        print_text(f"The stable version is not ready. {obstacle['reason']}")
    for role, obstacles in report["obstacles"].items():
        for obstacle in obstacles:
            if obstacle["remedy"]:
                print_text(f"For the {role} version, run: {obstacle['remedy']}")

    rows = []
    for role, figures in report["figures"].items():
        if figures:
            rows.append([role, figures["version"], *figure_cells(figures)])
    if not rows:
        return
    print_table(["", "version", *FIGURE_HEADINGS], rows)
    if report["since"]:
        print_text(f"Counted since {report['since']}.")


@rollout.command("set")
@click.argument("name")
@click.option("--canary", metavar="VERSION", help="Default: the present one, or the only other version.")
@click.option(
    "--percent", type=click.FloatRange(0, 100), help=f"Default: as it is, or {_FIRST_PERCENT} for a new canary."
)
@click.option(
    "--split",
    type=click.Choice(["principal", "session", "call"], case_sensitive=False),
    help="What stays with one version. Default: as it is, or principal.",
)
@click.option("--stable", metavar="VERSION", help="Default: the version that serves now.")
@_force_option
@config_options(creates_config=True)
def set_rollout(
    source: ConfigSource,
    name: str,
    canary: str | None,
    percent: float | None,
    split: Split | None,
    stable: str | None,
    force: bool,
) -> None:
    """Start a canary, or change its share. With --stable alone, choose the version that serves."""
    catalog = load_catalog(source)
    serving = skill_named(name, catalog)
    name = name_for(name, catalog)
    present = catalog.config.settings.rollout.get(name)

    only_pins_stable = stable is not None and canary is None and percent is None
    if not stable:
        stable = present.stable if present else serving.version
    if not canary:
        canary = _canary_to_keep(present, stable)
    if not canary and not only_pins_stable:
        canary = _only_other_version(name, stable, catalog)
    percent = _choose_percent(percent, present, canary)

    # The canary, if it is to get any calls. If it was once rolled back for failing, --force is needed.
    favored_version = canary
    if only_pins_stable or percent == 0:
        favored_version = None
    split = split or (present.split if present else "principal")
    settings = Rollout(stable=stable, canary=canary, percent=percent, split=split)
    change_rollout(name, settings, catalog, favored_version=favored_version, force=force)

    if canary:
        print_text(f"{name} {stable} is stable, and {canary} takes {percent:g}% of its {_SHARED_OUT[split]}.")
    else:
        print_text(f"{name} {stable} is stable.")


def _canary_to_keep(present: Rollout | None, stable: str) -> str | None:
    """The present canary, unless that version is about to become the stable one."""
    if present and present.canary != stable:
        return present.canary
    return None


def _only_other_version(name: str, stable: str, catalog: Catalog) -> str:
    """The skill's one version beside the stable one. With none or several, the command ends."""
    versions = {skill.version for skill in catalog.claims[name].values() if skill}
    others = sorted(versions - {stable})
    if not others:
        advice = f'Copy its folder, and give the copy "name: {name}" and a new version.'
        raise click.ClickException(f"{name} has no versions beside {stable}. {advice}")
    if len(others) > 1:
        advice = f"Choose one with --canary: {', '.join(others)}."
        raise click.ClickException(f"{name} has {len(others)} versions beside {stable}. {advice}")
    return others[0]


def _choose_percent(given: float | None, present: Rollout | None, canary: str | None) -> float:
    """The value of --percent. Without one, a canary keeps its share, and a new canary starts small."""
    if given is not None:
        if math.isnan(given):  # It passes click's check of the range.
            raise click.BadParameter("must be a number.", param_hint="--percent")
        return given
    if present and present.canary == canary:
        return present.percent
    return _FIRST_PERCENT


@rollout.command()
@click.argument("name")
@_force_option
@config_options()
def promote(source: ConfigSource, name: str, force: bool) -> None:
    """Make the canary the stable version."""
    catalog = load_catalog(source)
    name = name_for(name, catalog)
    old = _rollout_named(name, catalog)
    if not old.canary:
        raise click.ClickException(f"{name} has no canary to promote. Start one with: skillrack rollout set {name}")
    change_rollout(name, Rollout(stable=old.canary, split=old.split), catalog, favored_version=old.canary, force=force)
    print_text(f"{name} {old.canary} is stable. To go back: skillrack rollout set {name} --stable {old.stable}")


@rollout.command()
@click.argument("name")
@config_options()
def rollback(source: ConfigSource, name: str) -> None:
    """Send every call to the stable version."""
    catalog = load_catalog(source)
    name = name_for(name, catalog)
    old = _rollout_named(name, catalog)
    if not old.canary:
        advice = f"To serve another version: skillrack rollout set {name} --stable VERSION"
        raise click.ClickException(f"{name} has no canary. {advice}")
    # Without the checks of `change_rollout`: this must work whatever is broken.
    write_rollout(name, Rollout(stable=old.stable, split=old.split), catalog)
    print_text(f"{name} {old.stable} takes every call. {old.canary} is no longer a canary.")


def _rollout_named(name: str, catalog: Catalog) -> Rollout:
    """Return the skill's rollout from the config, or end the command if it has none."""
    rollouts = catalog.config.settings.rollout
    if name not in rollouts:
        raise click.ClickException(f'There is no rollout of "{name}". {did_you_mean(name, rollouts)}')
    return rollouts[name]
