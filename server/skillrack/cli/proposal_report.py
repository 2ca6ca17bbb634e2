"""Shows a proposed grant, and asks the user to agree to it."""

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.output import print_text
from skillrack.cli.proposal import Proposal
from skillrack.cli.secret_hosts import binding_advice, likely_hosts
from skillrack.config.grant import UNCONFINED
from skillrack.config.source import Config
from skillrack.paths import is_within
from skillrack.platforms.paths import system_paths
from skillrack.policy.programs import UnusableProgram, granted_program

_MAX_SCRIPTS_SHOWN = 10


def print_proposal(proposal: Proposal, catalog: Catalog) -> None:
    """Print all that the skill would hold. A path is followed by where it really leads."""
    skill = proposal.skill
    grant = proposal.grant
    if proposal.is_empty:
        print_text(f"{proposal.name} asks for nothing, so it needs no grant.")
    else:
        location = catalog.config.locate(grant.path or proposal.folder)
        print_text(f"{proposal.name} {skill.version}, in {location}, asks for:")

    for kind, items in grant.to_json().items():
        for item in items:
            _print_row(kind, item + _remark_on(kind, item, catalog.config))
    if grant.shell == UNCONFINED:
        _print_row("shell", "to run any command that the model writes, UNCONFINED")
    elif grant.shell:
        _print_row("shell", "to run any command that the model writes, with only what is listed here")
    if grant.allows_scripts and skill.scripts:
        scripts = ", ".join(skill.scripts[:_MAX_SCRIPTS_SHOWN])
        if len(skill.scripts) > _MAX_SCRIPTS_SHOWN:
            scripts += f" and {len(skill.scripts) - _MAX_SCRIPTS_SHOWN} more"
        _print_row("scripts", f"to run {scripts}")

    if not proposal.is_empty:
        _print_packages_and_programs(proposal, catalog)
    for note in _notes(proposal, catalog.config):
        print_text(note)


def confirm(question: str, otherwise: str) -> None:
    """Ask the operator, and end the command with the message `otherwise` on anything but a yes."""
    try:
        click.confirm(question, abort=True)
    except click.Abort:
        raise click.ClickException(f"{otherwise} To go ahead without being asked, add --yes.") from None


def _print_row(kind: str, text: str) -> None:
    print_text(f"  {kind:8} {text}")


def _remark_on(kind: str, item: str, config: Config) -> str:
    if kind in ("read", "write") and config.resolve(item) != item:
        return f"  ({config.resolve(item)})"
    if kind == "secrets" and item in config.settings.bindings:
        return f"  (a placeholder: the value is sent {config.settings.bindings[item]})"
    return ""


def _print_packages_and_programs(proposal: Proposal, catalog: Catalog) -> None:
    def marked(item: str) -> str:
        return f"{item} (?)" if item in proposal.guessed else item

    packages = dict.fromkeys((*(proposal.skill.code.packages or ()), *proposal.grant.packages))
    if packages:
        _print_row("packages", ", ".join(map(marked, packages)))
    for item in proposal.grant.programs:
        _print_row("program", marked(item) + _what_it_opens(item, catalog))


def _what_it_opens(item: str, catalog: Catalog) -> str:
    """The paths that a program adds to what every skill may read."""
    try:
        program = granted_program(item, catalog)
    except UnusableProgram as reason:
        return f"  ({reason})"
    opened = [path for path in program.reads if not any(is_within(path, public) for public in system_paths())]
    if not opened or opened == [item]:
        return ""
    return f"  (reads {', '.join(opened)})"


def _notes(proposal: Proposal, config: Config) -> list[str]:
    notes = list(proposal.notes)
    grant = proposal.grant
    if proposal.guessed:
        notes.append("Each (?) is a guess from its files. --no-guess leaves those out.")
    plain_secrets = [name for name in grant.secrets if name not in config.settings.bindings]
    if grant.shell and plain_secrets:
        reason = "With a shell it gets no secret but a host-bound one, since the model could print it"
        notes.append(f"{reason}: not {', '.join(plain_secrets)}.")
    if grant.network:
        notes += [binding_advice(name, likely_hosts(name, config, grant), config) for name in plain_secrets]
    if proposal.is_empty and proposal.skill.traits.takes_direct_grants:
        notes.append("If its instructions have the model write and run code, it needs --shell.")
    return notes
