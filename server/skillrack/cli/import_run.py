"""The steps of `skillrack import`: plan, ask, show, write, start each server, and take entries out of the client."""

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.import_questions import ask_about, keeps_despite_gaps
from skillrack.cli.import_replace import take_out
from skillrack.cli.import_report import print_imported_before, print_left, print_new
from skillrack.cli.import_start import start_servers
from skillrack.cli.import_write import StagedSkill, settle_hosts, stage_skill, write_skill
from skillrack.cli.lookup import load_catalog
from skillrack.cli.output import print_text
from skillrack.cli.progress import progress_bar
from skillrack.cli.proposal_report import confirm
from skillrack.clients.client_file import ClientFile
from skillrack.clients.entry import CannotImport
from skillrack.clients.known import CLIENTS_BY_NAME
from skillrack.clients.user_folders import UserFolders
from skillrack.config.source import ConfigSource
from skillrack.sources.fetch import scratch_folder
from skillrack.sources.lock import folder_of
from skillrack.sources.servers.plan import ImportPlan, Planned, plan_import


def run_import(source: ConfigSource, client: str, path: str, *, replaces: bool, is_asking: bool) -> None:
    file = ClientFile(CLIENTS_BY_NAME[client], path)
    catalog = load_catalog(source)
    config = catalog.config
    folder_of("any", config)  # With no skills folder, this ends the command.
    with scratch_folder(config) as scratch:
        with progress_bar() as show:
            plan = plan_import(file, UserFolders.current(), catalog, scratch, show)
        if not plan.skills and not plan.left:
            print_text(f"{path} has no servers under {file.client.servers_key}.")
            return
        settling: list[Planned] = []
        if is_asking:
            settling = _ask(plan, replaces=replaces)
        staged = _stage(plan, catalog, scratch)
        _show(plan, staged, settling, catalog)
        leaving = _choose_leaving(plan, client, is_asking=is_asking) if replaces else []
        if is_asking and (staged or settling or leaving):
            confirm("Go ahead?", otherwise="Nothing was imported.")
        for each in staged:
            write_skill(each, path, config)
    for planned in settling:
        settle_hosts(planned, catalog)

    to_start = [each for each in plan.skills if not each.record or each in leaving or each.draft.excluded_tools]
    working = start_servers(to_start, source)
    if not replaces:
        if staged:
            print_text(f"{client} still has its own entries, with their tokens. --replace takes them out.")
        return
    entries = []
    for planned in leaving:
        if planned in working and planned.draft.are_hosts_settled:
            entries += planned.entries
        else:
            print_text(f"{planned.label} stays in {client}, since it does not fully work here.")
    take_out(entries, client, path, config)


def _ask(plan: ImportPlan, *, replaces: bool) -> list[Planned]:
    """Put the questions about each server. Returns the earlier imports whose hosts the answers have settled."""
    settling: list[Planned] = []
    try:
        for planned in plan.skills:
            if not planned.record:
                ask_about(planned)
            elif replaces and not planned.draft.are_hosts_settled:
                ask_about(planned)
                if planned.draft.are_hosts_settled:
                    settling.append(planned)
    except click.Abort:
        raise click.ClickException("Nothing was imported. To go ahead without being asked, add --yes.") from None
    return settling


def _stage(plan: ImportPlan, catalog: Catalog, scratch: str) -> list[StagedSkill]:
    """Make each new skill's folder in `scratch`. One that does not load, or cannot be granted, is left."""
    staged = []
    for planned in [each for each in plan.skills if not each.record]:
        try:
            staged.append(stage_skill(planned, catalog, scratch))
        except CannotImport as reason:
            plan.skills.remove(planned)
            plan.left += [(listed, str(reason)) for listed in planned.entries]
    return staged


def _show(plan: ImportPlan, staged: list[StagedSkill], settling: list[Planned], catalog: Catalog) -> None:
    for each in staged:
        print_new(each.planned, each.proposal, catalog)
    for planned in plan.skills:
        if planned.record:
            print_imported_before(planned, has_new_hosts=planned in settling)
    for listed, reason in plan.left:
        print_left(listed, reason)


def _choose_leaving(plan: ImportPlan, client: str, *, is_asking: bool) -> list[Planned]:
    """The skills whose entries are to leave the client, provided that they start here."""
    leaving = []
    for planned in plan.skills:
        draft = planned.draft
        if not draft.are_hosts_settled:
            print_text(
                f"{planned.label} stays in {client}, since its hosts are not settled. To name them, or say that it "
                "needs none, run this again without --yes."
            )
        elif draft.gaps and not is_asking:
            print_text(f"{planned.label} stays in {client}. {' '.join(draft.gaps)} To take it out, leave --yes out.")
        elif not draft.gaps or not keeps_despite_gaps(planned, client):
            leaving.append(planned)
    if leaving:
        print_text(f"To be taken out of {client}, if they start here: {', '.join(each.label for each in leaving)}.")
    return leaving
