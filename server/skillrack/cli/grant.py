"""`skillrack grant`: shows the permissions that a skill asks for, and writes them into the config as its grant.

A skill's manifest only asks. The skill gets a permission once the config has it under [grants.NAME].
"""

import os

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.after_grant import finish_granting
from skillrack.cli.grant_flags import GrantFlags, grant_options
from skillrack.cli.lookup import load_catalog, name_for, skill_named
from skillrack.cli.options import config_options
from skillrack.cli.output import print_text
from skillrack.cli.proposal import Proposal, portable_path, propose
from skillrack.cli.proposal_report import confirm, print_proposal
from skillrack.cli.secret_hosts import offer_to_bind
from skillrack.config.edit import set_keys
from skillrack.config.grant import Grant
from skillrack.config.source import Config, ConfigSource
from skillrack.skills.location import path_of_location
from skillrack.skills.skill import Skill


@click.command()
@click.argument("name")
@grant_options
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--path", metavar="DIR", help="Which folder is meant, when several claim the name.")
@click.option("--revoke", is_flag=True, help="Remove the skill's grant.")
@config_options(creates_config=True)
def grant(source: ConfigSource, name: str, flags: GrantFlags, yes: bool, path: str | None, revoke: bool) -> None:
    """Show what a skill asks for or seems to need, and grant it."""
    catalog = load_catalog(source)
    name = name_for(name, catalog)
    config = catalog.config
    if revoke:
        if flags.add_anything:
            raise click.UsageError(f"--revoke removes the whole grant. To remove a part of it, edit {config.file}.")
        _revoke(name, config)
        return

    if name in catalog.skills:
        name = catalog.skills[name].holder.name  # One grant covers all the tools of a server.
    skill = _skill_to_grant(name, path, catalog)
    if flags.given.shell and not skill.traits.takes_direct_grants:
        raise click.UsageError(f"--shell is for SKILL.md folders, and {name} has code of its own.")
    proposal = _from_present_grant(name, skill, catalog)
    propose(proposal, flags, catalog, is_asking=not yes)
    print_proposal(proposal, catalog)
    if proposal.is_empty:
        return
    if not yes:
        confirm("Grant this?", otherwise="Nothing was granted.")
        offer_to_bind(proposal.grant, config)
    proposal.write(config)
    print_text(f"Granted in {config.file}. It applies from the next call.")
    finish_granting([name], source)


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
    return name in catalog.config.settings.grants and not catalog.grant_scope.void_because(skill)


def _from_present_grant(name: str, skill: Skill, catalog: Catalog) -> Proposal:
    """A proposal that has what the skill holds now. A grant under its name that is another folder's is not kept."""
    config = catalog.config
    present = config.settings.grants[name] if _holds_grant(name, skill, catalog) else Grant()
    grant = present.model_copy(update={"path": portable_path(skill.path, config)})
    as_written = catalog.entries[skill.location].skill or skill
    proposal = Proposal(name, as_written, skill.folder, grant)
    void_because = catalog.grant_scope.void_because(skill)
    if void_because:
        proposal.notes.append(f"This replaces the present grant: {void_because}.")
    return proposal
