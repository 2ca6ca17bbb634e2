"""`skillrack add`: copies skills from a source into the skills folder, and grants them what they need."""

import os
from collections.abc import Iterator

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.after_grant import finish_granting
from skillrack.cli.grant_flags import GrantFlags, grant_options
from skillrack.cli.lookup import load_catalog
from skillrack.cli.options import config_options
from skillrack.cli.output import print_table, print_text
from skillrack.cli.progress import progress_bar
from skillrack.cli.proposal import Proposal, portable_path, propose
from skillrack.cli.proposal_report import confirm, print_proposal
from skillrack.cli.restore import restore_locked
from skillrack.cli.secret_hosts import offer_to_bind
from skillrack.config.grant import Grant
from skillrack.config.source import Config, ConfigSource
from skillrack.policy.data_folders import main_data_dir
from skillrack.problems import SourceError
from skillrack.sources.fetch import Checkout, fetch, scratch_folder
from skillrack.sources.folders import content_hash
from skillrack.sources.lock import folder_of, read_lock
from skillrack.sources.nested import check_nested
from skillrack.sources.offers import Offer, distinct_offers, named_offers, offers_in
from skillrack.sources.source import source_as_typed
from skillrack.sources.staging import Staged, stage


@click.command()
@click.argument("origin", metavar="[SOURCE]", required=False)
@click.option("--skill", "names", metavar="NAME", multiple=True, help="A skill to take from the source.")
@click.option("--all", "takes_all", is_flag=True, help="Take every skill in the source.")
@click.option("--ref", metavar="REF", help="A branch, tag or commit. Default: the main branch.")
@grant_options
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@config_options(creates_config=True)
def add(
    source: ConfigSource,
    origin: str | None,
    names: tuple[str, ...],
    takes_all: bool,
    ref: str | None,
    flags: GrantFlags,
    yes: bool,
) -> None:
    """Add skills from owner/repo on GitHub, a git URL, a folder, or a .zip or .skill file.

    With no SOURCE, restore the skills that skillrack.lock names.
    """
    if names and takes_all:
        raise click.UsageError("Give either --skill or --all.")
    if origin is None:
        if names or takes_all or ref or flags.add_anything:
            raise click.UsageError("Name a SOURCE. With none, `add` only restores what skillrack.lock names.")
        restore_locked(source)
        return

    catalog = load_catalog(source)
    config = catalog.config
    read_lock(config)  # A broken lock must stop the command before anything is written.
    with scratch_folder(config) as scratch:
        with progress_bar() as show:
            checkout = fetch(source_as_typed(origin, source.cwd), ref, scratch, show)
        offers = _choose(offers_in(checkout.root, config), names, takes_all, checkout)
        staged = _stage_all(offers, checkout, scratch, catalog, skips_unusable=takes_all)
        proposals = [_proposal_for(each, flags, catalog, is_asking=not yes) for each in staged]
        for proposal in proposals:
            print_proposal(proposal, catalog)
        if not yes:
            confirm("Add and grant this?", otherwise="Nothing was added.")
            for proposal in proposals:
                offer_to_bind(proposal.grant, config.source.load())  # An earlier one may have bound the same secret.
        for each, proposal in zip(staged, proposals, strict=True):
            _install(each, proposal, config)
    print_text(f"Recorded in {config.lock_file}.")
    finish_granting([proposal.name for proposal in proposals], source)


def _choose(offers: list[Offer], names: tuple[str, ...], takes_all: bool, checkout: Checkout) -> list[Offer]:
    """The offers that the user wants. If that is not clear, list them and end the command."""
    if not offers:
        raise SourceError(f"{checkout.source} has no folder with a SKILL.md or a skill.yaml.")
    if names:
        return named_offers(names, offers)
    if takes_all or len(offers) == 1:
        return distinct_offers(offers)
    listed = {offer.name: offer for offer in reversed(offers)}  # The first of each name wins.
    print_table(["name", "description"], [(name, _headline(listed[name])) for name in sorted(listed)])
    raise SourceError(f"{checkout.source} has these {len(listed)} skills. Choose with --skill NAME, or take --all.")


def _headline(offer: Offer) -> str:
    if offer.problem or not offer.skill:
        return "(does not load)"
    return offer.skill.headline


def _stage_all(
    offers: list[Offer], checkout: Checkout, scratch: str, catalog: Catalog, *, skips_unusable: bool
) -> list[Staged]:
    staged = []
    for offer in offers:
        try:
            copy = stage(offer, checkout, scratch, catalog.config)
            _check_name_is_free(copy, catalog)
            check_nested(copy, catalog)
        except SourceError as error:
            if not skips_unusable:
                raise
            print_text(f"warning: {error}")
        else:
            staged.append(copy)
    if not staged:
        raise SourceError(f"No skill in {checkout.source} can be added.")
    return staged


def _check_name_is_free(staged: Staged, catalog: Catalog) -> None:
    """Refuse a name or a folder that is taken. Adding the same files again is fine, and only grants them more."""
    name = staged.skill.name
    folder = folder_of(name, catalog.config)
    others = [location for location in catalog.claims.get(name, ()) if location != folder]
    if others:
        raise SourceError(f"There is a skill {name} already, in {others[0]}. Remove or rename that first.")
    if not os.path.lexists(folder) or content_hash(folder) == staged.locked.hash:
        return
    if name in read_lock(catalog.config):
        raise SourceError(
            f"Another version of {name} has been added. Use `skillrack update {name}`, or remove it first."
        )
    raise SourceError(f"{folder} exists already. Move it away first.")


def _proposal_for(staged: Staged, flags: GrantFlags, catalog: Catalog, *, is_asking: bool) -> Proposal:
    config = catalog.config
    name = staged.skill.name
    folder = folder_of(name, config)
    present = Grant()
    if os.path.lexists(folder):  # Otherwise a grant under this name is left over from some other skill.
        present = config.settings.grants.get(name, present)
    grant = present.model_copy(update={"path": portable_path(folder, config)})
    proposal = Proposal(name, staged.skill, folder, grant)
    nested_names = check_nested(staged, catalog)
    if nested_names:
        proposal.notes.append(f"It has more skills inside it, which get no grant: {', '.join(nested_names)}.")
    if not os.path.lexists(folder):
        proposal.notes += _leftovers(name, config)
    propose(proposal, flags, catalog, is_asking=is_asking)
    return proposal


def _leftovers(name: str, config: Config) -> Iterator[str]:
    """A note on each thing that an earlier skill of this name has left."""
    if name in config.settings.grants:
        yield f"This replaces the grant that {config.file} has under this name."
    data_dir = main_data_dir(name, config.data_root)
    if os.path.isdir(data_dir) and os.listdir(data_dir):
        yield f"It may get the files that an earlier skill left in {data_dir}. If it should not, delete them first."


def _install(staged: Staged, proposal: Proposal, config: Config) -> None:
    """Write the grant, and then the folder. In that order, the folder never holds a grant that was left over."""
    if not proposal.is_empty or proposal.name in config.settings.grants:
        proposal.write(config)
    staged.install(config)
    print_text(f"Added {proposal.name} in {proposal.folder}.")
