"""Checks a change to a skill's rollout, and writes it to the config.

A rollout names a skill's stable version, and maybe a canary: a second version that takes a percentage of its callers.
The server rolls a failing canary back by itself, and records that in the call log's database.
"""

import time
from dataclasses import replace

import click

from skillrack.catalog.canaries import version_fault
from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import read_log
from skillrack.cli.output import print_text
from skillrack.cli.proposal import portable_path
from skillrack.config.edit import set_keys
from skillrack.config.settings import Rollout
from skillrack.config.source import Config
from skillrack.reports.readiness import ReadinessCheck
from skillrack.skills.skill import Skill


def change_rollout(name: str, rollout: Rollout, catalog: Catalog, *, favored_version: str | None, force: bool) -> None:
    """Write a rollout to the config, if its versions exist and its canary can take calls.

    `favored_version` is the one that the change sends more calls to. If it was rolled back, the change needs `force`.
    """
    _check_versions(name, rollout, catalog)
    preview = _catalog_with_rollout(name, rollout, catalog)
    why_idle = preview.idle_canaries.get(name)
    if why_idle:
        raise click.ClickException(f"Nothing was changed: {why_idle}.")
    if favored_version:
        _lift_rollback(name, favored_version, catalog.config, force=force)

    write_rollout(name, rollout, catalog)

    skill = preview.canaries.get(name) or preview.skills.get(name)
    if skill:
        _warn_of_obstacles(skill, preview)


def _warn_of_obstacles(skill: Skill, catalog: Catalog) -> None:
    """Say what is wrong with the version that has just been given calls."""
    readiness = ReadinessCheck(catalog).of(skill.location)
    if readiness.needs_attention:
        for obstacle in readiness.obstacles:
            print_text(f"{skill.name} {skill.version} is not ready. {obstacle}")


def _check_versions(name: str, rollout: Rollout, catalog: Catalog) -> None:
    """End the command unless each version in the rollout is in exactly one folder."""
    for version in (rollout.stable, rollout.canary):
        if not version:
            continue
        fault = version_fault(name, version, catalog.claims.get(name, {}))
        if fault:
            raise click.ClickException(f"Nothing was changed: {fault}.")


def _catalog_with_rollout(name: str, rollout: Rollout, catalog: Catalog) -> Catalog:
    """The catalog as it would be with this rollout in the config."""
    rollouts = {**catalog.config.settings.rollout, name: rollout}
    settings = catalog.config.settings.model_copy(update={"rollout": rollouts})
    config = replace(catalog.config, settings=settings)
    return Catalog.first(replace(catalog.snapshot, config=config))


def _lift_rollback(name: str, version: str, config: Config, *, force: bool) -> None:
    """If this version was rolled back for failing, lift that with `force`, and end the command without."""
    from skillrack.store.database import Store

    with read_log(config) as log:
        rollback = log.rollbacks().get((name, version))
        if not rollback or rollback["lifted_at"] is not None:
            return
        if not force:
            advice = "Give the mended skill a new version, or add --force."
            raise click.ClickException(f"{name} {version} was rolled back; see `skillrack rollout status`. {advice}")
        Store(config).put_rollback({**rollback, "lifted_at": time.time()})


def write_rollout(name: str, rollout: Rollout, catalog: Catalog) -> None:
    """Write a rollout to the config, with no checks."""
    _tie_grant_to_version(name, rollout.stable, catalog)
    percent: float | None = None
    if rollout.canary:
        percent = _without_zero_fraction(rollout.percent)
    keys = {"stable": rollout.stable, "canary": rollout.canary, "percent": percent}
    keys["split"] = None if rollout.split == "principal" else rollout.split
    set_keys(catalog.config.file, ["rollout", name], keys)


def _tie_grant_to_version(name: str, version: str, catalog: Catalog) -> None:
    """Set the path of the skill's grant to this version's folder, if the grant holds for that version now.

    A grant with no path would lapse once the rollout stops naming both folders.
    """
    config = catalog.config
    skill = _skill_with_version(name, version, catalog)
    if skill and name in config.settings.grants and not catalog.grant_scope.void_because(skill):
        set_keys(config.file, ["grants", name], {"path": portable_path(skill.path, config)})


def _skill_with_version(name: str, version: str, catalog: Catalog) -> Skill | None:
    for skill in catalog.claims.get(name, {}).values():
        if skill and skill.version == version:
            return skill
    return None


def _without_zero_fraction(number: float) -> float:
    """Turn 10.0 into 10, as a person would write it in the config."""
    if number == int(number):
        return int(number)
    return number
