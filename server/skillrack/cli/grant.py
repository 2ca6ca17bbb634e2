import os

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.options import load_catalog, skill_named, with_source
from skillrack.cli.output import harmless, say
from skillrack.config.edit import set_keys
from skillrack.config.source import Config, ConfigSource
from skillrack.models import Permissions
from skillrack.paths import is_within
from skillrack.policy.grants import access_of
from skillrack.skills.skill import Skill, path_of_location


@click.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--path", metavar="DIR", help="Which folder is meant, when several claim the name.")
@click.option("--revoke", is_flag=True, help="Remove the skill's grant.")
@with_source(creates_config=True)
def grant(source: ConfigSource, name: str, yes: bool, path: str | None, revoke: bool) -> None:
    """Show what a skill asks for, and grant it."""
    catalog = load_catalog(source)
    config = catalog.config
    if revoke:
        if name not in config.settings.grants:
            raise click.ClickException(f"{config.file} has no grant for {name}.")
        set_keys(config.file, ["grants"], {name: None})
        say(f"Revoked the grant of {name} in {config.file}.")
        return
    skill = _claimant(name, path, catalog)
    asked = skill.manifest.permissions.to_json()
    scripts = skill.scripts
    if not asked and not scripts:
        say(f"{name} asks for nothing, so it needs no grant.")
        return
    say(f"{name} {skill.version}, in {skill.path}, asks for:")
    for kind, items in asked.items():
        for item in items:
            meant = config.resolve(item, skill.folder) if kind in ("read", "write") else item
            say(f"  {kind:8} {item}" + (f"  ({meant})" if meant != item else ""))
    if scripts:
        say(
            f"  {'scripts':8} to run {', '.join(scripts[:10])}"
            + (f" and {len(scripts) - 10} more" if scripts[10:] else "")
        )
    access = access_of(skill, catalog)
    if access.refused:
        raise click.ClickException(harmless(f"Nothing was granted: {access.refused}."))
    void_because = access.void_because
    if void_because:
        say(f"This replaces the present grant: {void_because}.")
    if not yes:
        try:
            click.confirm("Grant this?", abort=True)
        except click.Abort:
            raise click.ClickException("Nothing was granted. To grant without being asked, add --yes.") from None
    kept = Permissions() if void_because else config.settings.grants.get(name, Permissions())
    values: dict[str, str | bool | list[str] | None] = {"path": portable(skill.path, config)}
    for kind in Permissions.model_fields:
        items = [
            _as_granted(item, skill, config) if kind in ("read", "write") else item for item in asked.get(kind, ())
        ]
        values[kind] = list(dict.fromkeys([*getattr(kept, kind), *items])) or None
    set_keys(
        config.file, ["grants", name], values | ({"scripts": bool(scripts) or None} if scripts or void_because else {})
    )
    say(f"Granted in {config.file}. It applies from the next call.")


def _claimant(name: str, path: str | None, catalog: Catalog) -> Skill:
    serving, claims = skill_named(name, catalog), catalog.claims[name]
    if path:
        for place, skill in claims.items():
            if skill and os.path.realpath(path_of_location(place)) == os.path.realpath(path):
                return skill
    elif len(claims) == 1 or (name in catalog.config.settings.grants and not access_of(serving, catalog).void_because):
        return serving
    raise click.ClickException(f"Say with --path which of the folders that claim {name} is meant: {', '.join(claims)}")


def _as_granted(path: str, skill: Skill, config: Config) -> str:
    """A relative path starts at the skill's folder in a manifest, and at the config's folder in a grant."""
    is_anchored = path.startswith(("${workspace}", "~")) or os.path.isabs(path)
    return path if is_anchored else portable(config.resolve(path, skill.folder), config)


def portable(path: str, config: Config) -> str:
    return os.path.relpath(path, config.base).replace(os.sep, "/") if is_within(path, config.base) else path
