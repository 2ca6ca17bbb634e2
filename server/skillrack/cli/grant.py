"""`skillrack grant`: shows the permissions that a skill asks for, and writes them into the config as its grant.

A skill's manifest only asks. The skill gets a permission once the config has it under [grants.NAME].
"""

import os

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog, skill_named
from skillrack.cli.options import config_options
from skillrack.cli.output import escape_controls, print_text
from skillrack.config.edit import set_keys
from skillrack.config.source import Config, ConfigSource
from skillrack.models import Permissions
from skillrack.paths import is_within
from skillrack.policy.grants import access_of
from skillrack.skills.location import path_of_location
from skillrack.skills.skill import Skill

GrantKeys = dict[str, str | bool | list[str] | None]
"""The keys to set under [grants.NAME]. None removes a key."""

_PATH_PERMISSIONS = ("read", "write")
_MAX_SCRIPTS_SHOWN = 10


@click.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--path", metavar="DIR", help="Which folder is meant, when several claim the name.")
@click.option("--revoke", is_flag=True, help="Remove the skill's grant.")
@config_options(creates_config=True)
def grant(source: ConfigSource, name: str, yes: bool, path: str | None, revoke: bool) -> None:
    """Show what a skill asks for, and grant it."""
    catalog = load_catalog(source)
    config = catalog.config
    if revoke:
        _revoke(name, config)
        return

    skill = _skill_to_grant(name, path, catalog)
    if not skill.manifest.permissions.to_json() and not skill.scripts:
        print_text(f"{name} asks for nothing, so it needs no grant.")
        return
    _print_request(name, skill, config)

    access = access_of(skill, catalog)
    if access.refused:  # It asks for a path that no grant can give.
        raise click.ClickException(escape_controls(f"Nothing was granted: {access.refused}."))
    if access.void_because:  # The name has a grant that does not apply to this skill, as when it is for another folder.
        print_text(f"This replaces the present grant: {access.void_because}.")
    if not yes:
        _confirm()

    keys = _grant_keys(name, skill, config, replaces=bool(access.void_because))
    set_keys(config.file, ["grants", name], keys)
    print_text(f"Granted in {config.file}. It applies from the next call.")


def _revoke(name: str, config: Config) -> None:
    if name not in config.settings.grants:
        raise click.ClickException(f"{config.file} has no grant for {name}.")
    set_keys(config.file, ["grants"], {name: None})
    print_text(f"Revoked the grant of {name} in {config.file}.")


def _skill_to_grant(name: str, path: str | None, catalog: Catalog) -> Skill:
    """Find the skill that is meant.

    If several folders claim the name, --path must say which, unless the one that serves holds the grant already.
    """
    serving = skill_named(name, catalog)
    claims = catalog.claims[name]  # Every skill of this name, by its location. One that does not load is None.
    if path:
        for location, skill in claims.items():
            if skill and os.path.realpath(path_of_location(location)) == os.path.realpath(path):
                return skill
    elif len(claims) == 1 or _holds_grant(name, serving, catalog):
        return serving
    raise click.ClickException(f"Say with --path which of the folders that claim {name} is meant: {', '.join(claims)}")


def _holds_grant(name: str, skill: Skill, catalog: Catalog) -> bool:
    """Whether the config has a grant under this name, and it applies to this skill."""
    return name in catalog.config.settings.grants and not access_of(skill, catalog).void_because


def _print_request(name: str, skill: Skill, config: Config) -> None:
    """Print each permission that the skill asks for. A path is followed by where it really leads."""
    print_text(f"{name} {skill.version}, in {skill.path}, asks for:")
    for permission, items in skill.manifest.permissions.to_json().items():
        for item in items:
            line = f"  {permission:8} {item}"
            if permission in _PATH_PERMISSIONS:
                real_path = config.resolve(item, skill.folder)
                if real_path != item:
                    line += f"  ({real_path})"
            print_text(line)

    if skill.scripts:
        scripts = ", ".join(skill.scripts[:_MAX_SCRIPTS_SHOWN])
        if len(skill.scripts) > _MAX_SCRIPTS_SHOWN:
            scripts += f" and {len(skill.scripts) - _MAX_SCRIPTS_SHOWN} more"
        print_text(f"  scripts  to run {scripts}")


def _confirm() -> None:
    """Ask the operator, and end the command on anything but a yes."""
    try:
        click.confirm("Grant this?", abort=True)
    except click.Abort:
        raise click.ClickException("Nothing was granted. To grant without being asked, add --yes.") from None


def _grant_keys(name: str, skill: Skill, config: Config, *, replaces: bool) -> GrantKeys:
    """Work out the new grant: what the skill asks for, added to the present grant unless it `replaces` that."""
    present = Permissions()
    if not replaces:
        present = config.settings.grants.get(name, present)

    keys: GrantKeys = {"path": portable_path(skill.path, config)}
    for permission in Permissions.model_fields:
        requested = getattr(skill.manifest.permissions, permission)
        if permission in _PATH_PERMISSIONS:
            requested = [_path_for_grant(path, skill, config) for path in requested]
        items = [*getattr(present, permission), *requested]
        unique_items = list(dict.fromkeys(items))
        keys[permission] = unique_items or None

    if skill.scripts:
        keys["scripts"] = True
    elif replaces:
        keys["scripts"] = None
    return keys


def _path_for_grant(path: str, skill: Skill, config: Config) -> str:
    """Rewrite a path from a manifest so that it means the same in the config.

    A relative path starts at the skill's folder in a manifest, and at the config's folder in a grant.
    """
    if path.startswith(("${workspace}", "~")) or os.path.isabs(path):
        return path
    return portable_path(config.resolve(path, skill.folder), config)


def portable_path(path: str, config: Config) -> str:
    """Write a path for the config: relative and with / if it lies in the config's folder, so that the two can move."""
    if not is_within(path, config.base):
        return path
    return os.path.relpath(path, config.base).replace(os.sep, "/")
