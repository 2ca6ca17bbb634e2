"""Shows what `skillrack import` would do with each server. No token's value is ever printed."""

import shlex

from skillrack.catalog.catalog import Catalog
from skillrack.cli.output import print_text
from skillrack.cli.proposal import Proposal
from skillrack.cli.proposal_report import print_proposal
from skillrack.clients.listed import Listed
from skillrack.sources.servers.draft import Token
from skillrack.sources.servers.plan import Planned


def print_new(planned: Planned, proposal: Proposal, catalog: Catalog) -> None:
    """Print all that a new skill would run and hold."""
    draft = planned.draft
    manifest = proposal.skill.manifest
    assert manifest.server
    print_text(f"{planned.label} becomes the skill {planned.name}, in {planned.folder}:")
    if manifest.server.command:
        _print_row("runs", shlex.join(manifest.server.command))
    else:
        _print_row("url", str(manifest.server.url))
    if planned.pinned:
        _print_row("pinned", ", ".join(planned.pinned.packages))
    for kind, values in (("env", draft.env), ("header", draft.headers)):
        for name, value in values.items():
            _print_row(kind, f"{name} {_fate_of(value)}" if isinstance(value, Token) else f"{name} = {value}")
    if draft.tools:
        _print_row("tools", f"only {', '.join(draft.tools)}")
    if draft.excluded_tools:
        _print_row("tools", f"not {', '.join(draft.excluded_tools)}")

    print_proposal(proposal, catalog)
    for note in draft.notes:
        print_text(note)
    if not draft.are_hosts_settled:
        other = "other " if draft.hosts else ""
        print_text(f"It can reach no {other}host. If it needs one, list that under permissions.network and grant it.")
    for gap in draft.gaps:
        print_text(f"warning: {gap}")
    print_text()


def print_imported_before(planned: Planned, *, has_new_hosts: bool) -> None:
    print_text(f"{planned.label} is imported already, in {planned.folder}.")
    if has_new_hosts:
        _print_row("network", ", ".join(planned.draft.hosts) or "none")


def print_left(listed: Listed, reason: str) -> None:
    print_text(f"{listed.label} is not imported: {reason}.")


def _fate_of(token: Token) -> str:
    if token.value is None:
        return f"comes from the secret {token.secret_name}, which you must store"
    if token.hosts:
        return f"moves to the secret {token.secret_name}, which is sent only to {', '.join(token.hosts)}"
    return f"moves to the secret {token.secret_name}"


def _print_row(kind: str, text: str) -> None:
    print_text(f"  {kind:8} {text}")
