"""Writes what `skillrack import` has planned: each skill's secrets, its grant and its folder."""

import os
import tempfile
from dataclasses import dataclass

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.grant_flags import GrantFlags
from skillrack.cli.output import print_text
from skillrack.cli.proposal import Proposal, portable_path, propose
from skillrack.clients.entry import CannotImport
from skillrack.config.edit import set_keys
from skillrack.config.grant import Grant
from skillrack.config.secrets import SecretError, keep_secret, make_binding
from skillrack.config.source import Config
from skillrack.sources.folders import put_in_place
from skillrack.sources.offers import offers_in
from skillrack.sources.servers.folder import set_list, write_manifest
from skillrack.sources.servers.plan import Planned
from skillrack.sources.servers.record import Record, origin_of


@dataclass(frozen=True)
class StagedSkill:
    """A new skill, whose folder is ready to be copied."""

    planned: Planned
    scratch_folder: str
    proposal: Proposal


def stage_skill(planned: Planned, catalog: Catalog, scratch: str) -> StagedSkill:
    """Write a skill's folder below `scratch`, load it and work out its grant. Raises `CannotImport`."""
    config = catalog.config
    draft = planned.draft
    entry_name = planned.entries[0].name
    title = entry_name if entry_name != planned.name and entry_name.isprintable() else None
    root = tempfile.mkdtemp(dir=scratch)
    folder = os.path.join(root, planned.name)
    write_manifest(folder, draft.manifest(title, planned.pinned))

    [offer] = offers_in(root, config)
    if offer.problem or not offer.skill:
        reason = offer.problem.reason if offer.problem else "it is not a skill"
        raise CannotImport(f"its manifest would not load: {reason.rstrip('.')}")
    proposal = Proposal(planned.name, offer.skill, planned.folder, Grant(path=portable_path(planned.folder, config)))
    programs = (draft.program,) if draft.program and not draft.packages else ()
    try:
        for token in draft.tokens:
            make_binding(token.hosts, token.headers)
        propose(proposal, GrantFlags(Grant(programs=programs), guesses=True), catalog, is_asking=False)
    except (SecretError, click.ClickException) as error:
        raise CannotImport(str(error).rstrip(".")) from None
    proposal.guessed.clear()  # The only guess is Node.js, which an npm package does need.
    return StagedSkill(planned, folder, proposal)


def write_skill(staged: StagedSkill, client_file: str, config: Config) -> None:
    """The folder comes last, so that a running server finds the skill with its secrets and its grant."""
    planned = staged.planned
    draft = planned.draft
    for token in draft.tokens:
        if token.value is not None:
            place = keep_secret(config, token.secret_name, token.value, hosts=token.hosts, headers=token.headers)
            print_text(f"Stored {token.secret_name} in {place}.")
    staged.proposal.write(config)
    record = Record(
        entry=planned.entries[0].name,
        origins=tuple(origin_of(client_file, listed) for listed in planned.entries),
        digest=draft.digest(),
        secrets={token.key: token.secret_name for token in draft.tokens},
        hosts=tuple(draft.hosts),
        are_hosts_settled=draft.are_hosts_settled,
    )
    record.write(staged.scratch_folder)
    put_in_place(staged.scratch_folder, planned.folder)
    print_text(f"Imported {planned.name} into {planned.folder}.")


def settle_hosts(planned: Planned, catalog: Catalog) -> None:
    """Give a skill that was imported before the hosts that the user has now named."""
    assert planned.record
    config = catalog.config
    hosts = planned.draft.hosts
    if tuple(hosts) != planned.record.hosts:
        if not set_list(planned.folder, "permissions", "network", hosts):
            print_text(f"The manifest in {planned.folder} has your edits. Set permissions.network there, and grant it.")
            planned.draft.are_hosts_settled = False
            return
        grant: dict[str, str | list[str] | None] = {"path": portable_path(planned.folder, config), "network": hosts}
        set_keys(config.file, ["grants", planned.name], grant)
    planned.record.model_copy(update={"hosts": tuple(hosts), "are_hosts_settled": True}).write(planned.folder)
