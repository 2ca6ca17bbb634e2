import time
from dataclasses import replace
from typing import Any

import click

from skillrack.catalog.canaries import version_fault
from skillrack.catalog.catalog import Catalog
from skillrack.cli.grant import portable
from skillrack.cli.options import as_json, load_catalog, read_log, skill_named, with_source
from skillrack.cli.output import say, say_json, say_table
from skillrack.cli.stats import HEADINGS, cells
from skillrack.config.edit import set_keys
from skillrack.config.settings import Rollout
from skillrack.config.source import Config, ConfigSource
from skillrack.problems import did_you_mean

_FIRST_PERCENT = 10

_force = click.option("--force", is_flag=True, help="Though the canary was rolled back for failing.")


@click.group()
def rollout() -> None:
    """Send a share of a skill's calls to a new version. Changes apply from the next call."""


@rollout.command()
@click.argument("name", required=False)
@as_json
@with_source()
def status(source: ConfigSource, name: str | None, as_json: bool) -> None:
    """Show each canary beside its stable version."""
    catalog = load_catalog(source)
    rollouts = {name: _existing(name, catalog)} if name else catalog.config.settings.rollout
    reports = [_status(each, settings, catalog) for each, settings in rollouts.items()]
    if as_json:
        say_json(reports)
    elif not reports:
        say("There are no rollouts. Put a second version beside a skill, and run: skillrack rollout set NAME")
    for report in () if as_json else reports:
        canary = f", canary {report['canary']} at {report['percent']:g}%" if report["canary"] else ""
        say(
            f"{report['skill']}: stable {report['stable']}{canary}; {report['state']}"
            + (f": {report['reason']}." if report["reason"] else ".")
        )
        if rows := [[role, each["version"], *cells(each)] for role, each in report["figures"].items() if each]:
            say_table(["", "version", *HEADINGS], rows)
            if report["since"]:
                say(f"Counted since {report['since']}.")


@rollout.command("set")
@click.argument("name")
@click.option("--canary", metavar="VERSION", help="Default: the present one, or the only other version.")
@click.option(
    "--percent", type=click.FloatRange(0, 100), help=f"Default: as it is, or {_FIRST_PERCENT} for a new canary."
)
@click.option("--stable", metavar="VERSION", help="Default: the version that serves now.")
@_force
@with_source(creates_config=True)
def set_rollout(
    source: ConfigSource, name: str, canary: str | None, percent: float | None, stable: str | None, force: bool
) -> None:
    """Start a canary, or change its share. With --stable alone, choose the version that serves."""
    catalog = load_catalog(source)
    serving, old = skill_named(name, catalog), catalog.config.settings.rollout.get(name)
    is_pin = stable is not None and canary is None and percent is None
    stable = stable or (old.stable if old else serving.version)
    canary = canary or (old.canary if old and old.canary != stable else None)
    if not (canary or is_pin):
        others = {each.version for each in catalog.claims[name].values() if each} - {stable}
        if len(others) != 1:
            advice = (
                f"Choose one with --canary: {', '.join(sorted(others))}."
                if others
                else f'Copy its folder, and give the copy "name: {name}" and a new version.'
            )
            raise click.ClickException(f"{name} has {len(others) or 'no'} versions beside {stable}. {advice}")
        [canary] = others
    if percent is None:
        percent = old.percent if old and old.canary == canary else _FIRST_PERCENT
    if not percent <= 100:
        raise click.BadParameter("must be a number.", param_hint="--percent")
    _change(
        catalog,
        name,
        Rollout(stable=stable, canary=canary, percent=percent),
        tried=None if is_pin or not percent else canary,
        force=force,
    )
    share = f", and {canary} takes {percent:g}% of its callers" if canary else ""
    say(f"{name} {stable} is stable{share}.")


@rollout.command()
@click.argument("name")
@_force
@with_source()
def promote(source: ConfigSource, name: str, force: bool) -> None:
    """Make the canary the stable version."""
    catalog = load_catalog(source)
    old = _existing(name, catalog)
    if not old.canary:
        raise click.ClickException(f"{name} has no canary to promote. Start one with: skillrack rollout set {name}")
    _change(catalog, name, Rollout(stable=old.canary), tried=old.canary, force=force)
    say(f"{name} {old.canary} is stable. To go back: skillrack rollout set {name} --stable {old.stable}")


@rollout.command()
@click.argument("name")
@with_source()
def rollback(source: ConfigSource, name: str) -> None:
    """Send every call to the stable version."""
    catalog = load_catalog(source)
    old = _existing(name, catalog)
    if not old.canary:
        raise click.ClickException(
            f"{name} has no canary. To serve another version: skillrack rollout set {name} --stable VERSION"
        )
    _write(catalog, name, Rollout(stable=old.stable))  # Unchecked: this must work whatever is broken.
    say(f"{name} {old.stable} takes every call. {old.canary} is no longer a canary.")


def _existing(name: str, catalog: Catalog) -> Rollout:
    rollouts = catalog.config.settings.rollout
    if name not in rollouts:
        raise click.ClickException(f'There is no rollout of "{name}". {did_you_mean(name, rollouts)}')
    return rollouts[name]


def _status(name: str, settings: Rollout, catalog: Catalog) -> dict[str, Any]:
    from skillrack.rollout.status import rollout_status

    with read_log(catalog.config) as log:
        return rollout_status(name, settings, catalog, log)


def _change(catalog: Catalog, name: str, new: Rollout, *, tried: str | None, force: bool) -> None:
    """`tried` is the version that this gives more calls to."""
    from skillrack.rollout.status import canary_obstacle

    for version in filter(None, (new.stable, new.canary)):
        if fault := version_fault(name, version, catalog.claims.get(name, {})):
            raise click.ClickException(f"Nothing was changed: {fault}.")
    config = catalog.config
    settings = config.settings.model_copy(update={"rollout": {**config.settings.rollout, name: new}})
    draft = Catalog.first(replace(catalog.snapshot, config=replace(config, settings=settings)))
    if obstacle := draft.idle_canaries.get(name):
        raise click.ClickException(f"Nothing was changed: {obstacle}.")
    if tried:
        _lift_rollback(config, name, tried, force=force)
    _write(catalog, name, new)
    if lack := canary_obstacle(name, draft):
        say(f"The canary gets no calls yet: {lack}. Run: skillrack grant {name} --path {draft.canaries[name].path}")


def _lift_rollback(config: Config, name: str, version: str, *, force: bool) -> None:
    from skillrack.store.store import Store

    with read_log(config) as log:
        if (row := log.rollbacks().get((name, version))) and row["lifted_at"] is None:
            if not force:
                advice = "Give the mended skill a new version, or add --force."
                raise click.ClickException(
                    f"{name} {version} was rolled back; see `skillrack rollout status`. {advice}"
                )
            Store(config).put_rollback({**row, "lifted_at": time.time()})


def _write(catalog: Catalog, name: str, new: Rollout) -> None:
    config = catalog.config
    stable = next((each for each in catalog.claims.get(name, {}).values() if each and each.version == new.stable), None)
    # A grant with no path would lapse once the rollout stops naming both folders.
    if stable and name in config.settings.grants and not catalog.void_because(stable):
        set_keys(config.file, ["grants", name], {"path": portable(stable.path, config)})
    percent = int(new.percent) if new.percent == int(new.percent) else new.percent
    set_keys(
        config.file,
        ["rollout", name],
        {"stable": new.stable, "canary": new.canary, "percent": percent if new.canary else None},
    )
