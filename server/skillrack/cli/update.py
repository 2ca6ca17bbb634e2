"""`skillrack update`: takes over new versions of added skills, and of servers' tools. It never grants anything."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import take_snapshot
from skillrack.cli.lookup import load_catalog
from skillrack.cli.options import config_options
from skillrack.cli.output import print_stderr, print_text
from skillrack.cli.progress import progress_bar
from skillrack.cli.proposal_report import confirm
from skillrack.cli.session import run_with_rack
from skillrack.cli.update_pins import update_pins
from skillrack.config.source import Config, ConfigSource
from skillrack.kinds.registry import built_in_kinds
from skillrack.package_specs import package_name
from skillrack.packages.guess import guess_needs
from skillrack.policy.commands import grant_command
from skillrack.policy.grants import access_of
from skillrack.problems import Problem, ProblemError, SourceError
from skillrack.skills.skill import Skill
from skillrack.sources.difference import describe_difference
from skillrack.sources.fetch import scratch_folder
from skillrack.sources.folders import content_hash
from skillrack.sources.lock import Locked, folder_of, locked_named, read_lock, record
from skillrack.sources.nested import check_nested
from skillrack.sources.staging import Restager, Staged

if TYPE_CHECKING:
    from skillrack.rack import Rack


@click.command()
@click.argument("name", required=False)
@click.option("--force", is_flag=True, help="Overwrite your own edits.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@config_options()
def update(source: ConfigSource, name: str | None, force: bool, yes: bool) -> None:
    """Show what has changed in the sources of added skills, or in the tools of MCP servers, and take it over."""
    config = source.load()
    servers = _servers(name, config)
    entries = read_lock(config)
    if name and servers:
        entries = {each: entries[each] for each in servers if each in entries}
    elif name:
        entries = {name: locked_named(name, config)}
    if not entries and not servers:
        print_text("No skill has been added with `skillrack add`, so there is nothing to update.")
        return

    failed: list[str] = []
    with scratch_folder(config) as scratch:
        restager = Restager(scratch, config)
        for each_name, locked in entries.items():
            with _noting_failure(each_name, failed):
                with progress_bar() as show:
                    staged = restager.latest(each_name, locked, show)
                _update(staged, locked, config, force=force, yes=yes)
    for each_name, server in _servers(name, config).items():  # Their folders may have just been replaced.
        with _noting_failure(each_name, failed):
            update_pins(server, config, yes=yes)
    if failed:
        sys.exit(1)


def _servers(name: str | None, config: Config) -> dict[str, Skill]:
    """By name, the MCP servers that NAME means: its own, that of its tool or, with no name, all. None is started."""
    catalog = Catalog.first(take_snapshot(config.source, built_in_kinds()))
    servers = {}
    for server in catalog.holders.values():
        if server.tools and (name is None or name == server.name or name in server.tool_names):
            servers[server.name] = server
    return servers


@contextmanager
def _noting_failure(name: str, failed: list[str]) -> Iterator[None]:
    """Let one skill's failure stop no other's update."""
    try:
        yield
    except (SourceError, ProblemError, click.ClickException) as error:
        print_stderr(f"Error: {name} was left as it is. {error}")
        failed.append(name)


def _update(staged: Staged, locked: Locked, config: Config, *, force: bool, yes: bool) -> None:
    name = staged.skill.name
    folder = folder_of(name, config)
    present_hash = content_hash(folder) if os.path.lexists(folder) else None
    is_edited = present_hash not in (None, locked.hash)
    if present_hash == staged.locked.hash:
        record(name, staged.locked, config)
        print_text(f"{name} is up to date.")
        return
    if is_edited and not force and staged.locked.hash == locked.hash:
        print_text(f"{name} is up to date, and keeps your edits. --force would undo them.")
        return

    print_text(f"{name}, from {locked.source}:")
    for line in describe_difference(folder, staged.skill.folder):
        print_text(f"  {line}")
    if is_edited and not force:
        raise SourceError(f"{folder} has edits of your own. To overwrite them, add --force.")
    nested_names = check_nested(staged, load_catalog(config.source))
    if nested_names:
        print_text(f"It has new skills inside it, which get no grant: {', '.join(nested_names)}.")
    if not yes:
        confirm(f"Update {name}?", otherwise="You did not agree.")
    _check_it_imports(staged.skill, config)
    staged.install(config)
    print_text(f"Updated {name}.")
    _say_what_it_lacks(name, config.source)


def _check_it_imports(skill: Skill, config: Config) -> None:
    """Have a confined worker import the new code, with the old version's grants and a data folder of its own."""
    if not skill.needs_worker:
        return
    in_place_of_old = replace(config.source, candidate=skill.folder)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as data_root:
        work = partial(_probe, name=skill.name)
        problems = run_with_rack(in_place_of_old, work, serving=False, data_root=data_root, keeps_good_versions=False)
    if problems is None:  # Ctrl-C, or another signal.
        raise click.Abort
    if problems:
        reason = str(problems[0]).replace(os.path.dirname(skill.folder) + os.sep, "")
        raise SourceError(f"The new version does not load: {reason}")


async def _probe(rack: "Rack", name: str) -> list[Problem]:
    catalog = rack.reloader.catalog
    problem = await rack.probe(catalog.skills[name], catalog)
    return [problem] if problem else []


def _say_what_it_lacks(name: str, source: ConfigSource) -> None:
    catalog = load_catalog(source)
    skill = catalog.skills.get(name)
    if skill is None:
        return
    access = access_of(skill, catalog)
    lacking = [str(access.missing)] if access.has_missing else []
    if skill.is_direct and skill.needs_worker:
        granted_names = set(map(package_name, access.packages))
        guesses = guess_needs(skill, has_shell=skill.has_shell).packages
        lacking += [spec for spec in guesses if package_name(spec) not in granted_names]
    if lacking:
        print_text(f"It wants more than it holds: {', '.join(lacking)}. To see, run: {grant_command(skill, catalog)}")
