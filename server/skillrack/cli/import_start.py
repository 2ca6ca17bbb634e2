"""Starts imported servers, confined, to see whether they work here."""

import logging
from functools import partial
from typing import TYPE_CHECKING

import click

from skillrack.calls.origin import Callbacks, Origin
from skillrack.catalog.catalog import Catalog
from skillrack.cli.output import print_text
from skillrack.cli.progress import progress_bar
from skillrack.cli.session import new_session_id, run_with_rack
from skillrack.config.source import ConfigSource
from skillrack.skills.skill import Skill
from skillrack.sources.progress import ShowProgress
from skillrack.sources.servers.folder import set_list
from skillrack.sources.servers.plan import Planned

if TYPE_CHECKING:
    from skillrack.rack import Rack


class _DoesNotWork(Exception):
    """The text says why, as the rest of a sentence that starts with the skill's name."""


def start_servers(skills: list[Planned], source: ConfigSource) -> list[Planned]:
    """Say of each server how it fared. Returns those that started, and serve every tool that they should."""
    if not skills:
        return []
    logging.disable(logging.WARNING)  # The results are printed, and the bar shows the progress.
    with progress_bar() as show:
        results = run_with_rack(source, partial(_start_all, skills=skills, show=show), serving=False)
    if results is None:  # Ctrl-C, or another signal.
        raise click.Abort

    working = []
    for planned, result in zip(skills, results, strict=True):
        if isinstance(result, _DoesNotWork):
            print_text(f"warning: {planned.name} {result}")
        else:
            print_text(f"{planned.name} starts here, with {result} tool{'' if result == 1 else 's'}.")
            working.append(planned)
    return working


async def _start_all(rack: "Rack", skills: list[Planned], show: ShowProgress) -> list[int | _DoesNotWork]:
    results: list[int | _DoesNotWork] = []
    for index, planned in enumerate(skills):
        show(f"Starting the servers: {planned.name}", index, len(skills))
        try:
            results.append(await _start(rack, planned))
        except _DoesNotWork as reason:
            results.append(reason)
    return results


async def _start(rack: "Rack", planned: Planned) -> int:
    """Start one server, and return how many of its tools are served."""
    catalog = await rack.reloader.described()
    server = _server_in(catalog, planned)
    # Pinned definitions only show that it started once. A call to the server's own skill has it list them now.
    outcome = await rack.dispatcher.call(planned.name, {}, Origin(new_session_id()), Callbacks())
    if outcome.error:
        problem = await rack.probe(server, catalog)  # Unlike a call's error, this has what the server printed.
        raise _DoesNotWork(f"does not start here. {problem or outcome.error.message}")

    assert server.manifest.server
    if planned.draft.excluded_tools and not server.manifest.server.tools:
        allowed = planned.draft.allowed_tools(outcome.data["tools"])
        if not set_list(planned.folder, "server", "tools", allowed):
            raise _DoesNotWork(f"serves no tools until you list them under server.tools: {', '.join(allowed)}.")

    await rack.reloader.current(planned.name)
    catalog = await rack.reloader.described()
    server = _server_in(catalog, planned)
    assert server.tools
    lacking = [f"{name} ({reason.rstrip('.')})" for name, reason in server.tools.held_back.items()]
    for tool in server.tool_skills:
        if catalog.skills.get(tool.name) is not tool:
            lacking.append(f"{tool.remote_name} (another skill is called {tool.name})")
    if lacking:
        raise _DoesNotWork(f"starts, but these tools are held back: {', '.join(lacking)}.")
    if not server.tools.served:
        raise _DoesNotWork("starts, but serves no tools. A server's prompts and resources are not passed on.")
    return len(server.tools.served)


def _server_in(catalog: Catalog, planned: Planned) -> Skill:
    entry = catalog.entries.get(planned.folder)
    if entry and entry.problem:
        raise _DoesNotWork(f"does not start here. {entry.problem}")
    skill = catalog.skills.get(planned.name)
    if skill is None or skill.location != planned.folder or skill.manifest.server is None:
        raise _DoesNotWork("is not served. `skillrack list` says why.")
    return skill
