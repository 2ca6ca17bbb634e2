"""Installs the packages of skills that have just been granted, and reports what will not work."""

import logging
from functools import partial
from typing import TYPE_CHECKING

from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog
from skillrack.cli.output import print_text
from skillrack.cli.progress import progress_bar
from skillrack.cli.session import run_with_rack
from skillrack.config.source import ConfigSource
from skillrack.policy.idle_grants import idle_grants
from skillrack.skills.skill import Skill
from skillrack.sources.progress import ShowProgress

if TYPE_CHECKING:
    from skillrack.rack import Rack

_MAX_REASON_CHARS = 300


def finish_granting(names: list[str], source: ConfigSource) -> None:
    """Install these skills' packages, and warn of what has no effect. A failure undoes no grant."""
    catalog = load_catalog(source)
    grants = catalog.config.settings.grants
    with_packages = []
    for name in names:
        skill = catalog.skills.get(name)
        if skill and skill.tools:
            _report_tools(skill, catalog)
        if skill and name in grants and (grants[name].packages or (skill.is_direct and skill.code.packages)):
            with_packages.append(name)
    if with_packages:
        logging.getLogger("skillrack.workers.installer").disabled = True  # The bar shows its lines.
        with progress_bar() as show:
            warnings = run_with_rack(source, partial(_install, names=with_packages, show=show), serving=False)
        for line in warnings or ():
            print_text(f"warning: {line}")
    for warning in idle_grants(catalog):
        if warning.skill in names:
            print_text(f"warning: {warning.reason}")


def _report_tools(server: Skill, catalog: Catalog) -> None:
    """Say what an MCP server offers, now that it may start, or why it does not."""
    problem = catalog.entries[server.location].problem
    if problem:
        print_text(f"warning: {problem}")
    elif server.tool_skills:
        print_text(f"Its tools: {', '.join(tool.name for tool in server.tool_skills)}.")


async def _install(rack: "Rack", names: list[str], show: ShowProgress) -> list[str]:
    """Returns a warning for each package that is missing afterwards."""
    catalog = await rack.reloader.described()
    warnings = []
    for index, name in enumerate(names):
        plan = rack.runner.plan(catalog.skills[name], catalog)
        await rack.runner.install(plan, partial(_show_line, show, name, index, len(names)))
        specs_by_reason: dict[str, list[str]] = {}
        for spec, reason in rack.runner.missing_packages(plan).items():
            specs_by_reason.setdefault(reason[:_MAX_REASON_CHARS], []).append(spec)
        for reason, specs in specs_by_reason.items():
            warnings.append(f"{name} goes without {', '.join(specs)}, which cannot be installed: {reason}")
    return warnings


async def _show_line(
    show: ShowProgress, name: str, index: int, count: int, done: float, total: float | None, message: str | None
) -> None:
    _, _, line = (message or "").partition(": ")
    show(f"Installing the packages of {name}: {line}", index, count if count > 1 else None)
