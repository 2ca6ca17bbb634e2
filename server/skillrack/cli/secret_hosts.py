"""Offers to bind a secret to its hosts, for `secret set` and `grant`."""

import sys

import click

from skillrack.cli.output import print_text
from skillrack.config.binding import Binding
from skillrack.config.edit import set_secret_entry
from skillrack.config.grant import Grant
from skillrack.config.secrets import SecretError, make_binding, source_of
from skillrack.config.source import Config
from skillrack.reports.commands import command_for

_NO_HOSTS = "none"


def offer_to_bind(grant: Grant, config: Config) -> None:
    """In a terminal, ask for the hosts of each plain secret in a grant that is about to be written, and record them."""
    if not grant.network or not sys.stdin.isatty():
        return
    for name in grant.secrets:
        if name not in config.settings.bindings:
            binding = ask_for_binding(name, likely_hosts(name, config, grant))
            if binding:
                bind(name, binding, config)


def ask_for_binding(name: str, suggested: list[str]) -> Binding | None:
    """Ask until the answers are valid. None if the user wants skills to have the value."""
    print_text(
        f"If {name} is sent in an HTTP header, name its hosts. Skills then get a placeholder, and never see the value. "
        f'For a database password or a signing key, answer "{_NO_HOSTS}".'
    )
    while True:
        hosts = _ask_for_list(f"Hosts for {name}, as HOST:PORT", default=" ".join(suggested) or _NO_HOSTS)
        if hosts == [_NO_HOSTS]:
            return None
        headers = _ask_for_list("Headers that carry it", default="Authorization")
        try:
            return make_binding(hosts, headers)
        except SecretError as error:
            print_text(str(error))


def likely_hosts(name: str, config: Config, *more_grants: Grant) -> list[str]:
    """The hosts that are granted with a secret, if all are for HTTPS. Any other may be a database."""
    hosts: list[str] = []
    for grant in (*config.settings.grants.values(), *more_grants):
        if name in grant.secrets:
            hosts += grant.network
    if not all(host.endswith(":443") for host in hosts):
        return []
    return list(dict.fromkeys(hosts))


def bind(name: str, binding: Binding, config: Config) -> None:
    """Record a secret's hosts, and leave its value where it is."""
    source = source_of(config, name)
    set_secret_entry(config.file, name, source, binding)
    print_binding(name, config)
    if name not in config.settings.secrets:
        print_text(f'It is now read only from "{source}". To change that, edit `source` under [secrets.{name}].')


def print_binding(name: str, config: Config) -> None:
    """Say where a secret goes, by the config as it is now."""
    binding = config.source.load().settings.bindings[name]
    print_text(f"Skills get a placeholder for {name}. Its value is sent {binding}.")


def binding_advice(name: str, hosts: list[str], config: Config) -> str:
    """A sentence that ends with the command that binds a secret."""
    flags = []
    for host in hosts or ["HOST:PORT"]:
        flags += ["--host", host]
    command = command_for(config, "secret", "bind", name, *flags)
    return f"If {name} is sent in an HTTP header, skills need never see it. To bind it to its hosts, run: {command}"


def _ask_for_list(question: str, default: str) -> list[str]:
    answer = str(click.prompt(question, default=default))
    return answer.replace(",", " ").split() or default.split()
