"""`skillrack secret`: stores a secret in the keyring or in a private file, and binds it to its hosts."""

import os
import sys

import click

from skillrack import limits
from skillrack.cli.options import config_options
from skillrack.cli.output import print_text
from skillrack.cli.secret_hosts import ask_for_binding, bind, binding_advice, likely_hosts, print_binding
from skillrack.config.binding import Binding
from skillrack.config.edit import set_secret_entry
from skillrack.config.principal_names import LOCAL_NAME, PLACEHOLDER, source_for
from skillrack.config.secrets import (
    UNFIT_FOR_HEADER,
    SecretError,
    fits_header,
    make_binding,
    personal_source,
    store_at,
    store_in_file,
    store_secret,
)
from skillrack.config.source import Config, ConfigSource
from skillrack.models import SECRET_NAME
from skillrack.policy.principal import principal_named
from skillrack.problems import did_you_mean

_HOST_HELP = "A host to send it to. Skills then get a placeholder, and never the value."
_header_option = click.option(
    "--header", "headers", metavar="NAME", multiple=True, help="A header that carries it there, if not Authorization."
)


@click.group()
def secret() -> None:
    """Manage secrets."""


@secret.command("set")
@click.argument("name")
@click.option("--host", "hosts", metavar="HOST:PORT", multiple=True, help=_HOST_HELP)
@_header_option
@click.option("--file", "in_file", is_flag=True, help="Keep it in a private file in the state folder, not the keyring.")
@click.option("--principal", metavar="P", help="Whose value it is: a token's name, oauth:SUBJECT or @local.")
@config_options(creates_config=True)
def set_secret(
    source: ConfigSource,
    name: str,
    hosts: tuple[str, ...],
    headers: tuple[str, ...],
    in_file: bool,
    principal: str | None,
) -> None:
    """Store a secret. Its value is asked for, or read from stdin, so it stays out of your shell's history."""
    _check_name(name)
    config = source.load()
    binding = _binding_from_flags(hosts, headers)
    if principal is not None:
        _check_principal(principal, name, config)
    value = _read_value(name)
    is_bound = binding is not None or name in config.settings.bindings
    if is_bound and not fits_header(value):
        raise click.ClickException(f"The value {UNFIT_FOR_HEADER}. Nothing was stored.")
    could_be_bound = not is_bound and fits_header(value)
    if could_be_bound and sys.stdin.isatty():
        binding = ask_for_binding(name, likely_hosts(name, config))

    if principal is not None or config.settings.is_personal(name):
        principal = principal or LOCAL_NAME
        destination = _store_personal(config, name, value, binding, principal, in_file=in_file)
        print_text(f"Stored {name} for {principal} in {destination}. It applies from the next call.")
    else:
        destination = _store(config, name, value, binding, in_file=in_file)
        print_text(f"Stored {name} in {destination}. It applies from the next call.")
    if is_bound or binding:
        print_binding(name, config)
        return
    if could_be_bound and not sys.stdin.isatty():
        click.echo(binding_advice(name, likely_hosts(name, config), config), err=True)
    config_names_its_source = in_file or principal or name in config.settings.secrets
    if not config_names_its_source and os.environ.get(name):
        print_text(f"The environment variable {name} is set too, and comes first for a server that has it.")


@secret.command("bind")
@click.argument("name")
@click.option("--host", "hosts", metavar="HOST:PORT", multiple=True, required=True, help=_HOST_HELP)
@_header_option
@config_options(creates_config=True)
def bind_secret(source: ConfigSource, name: str, hosts: tuple[str, ...], headers: tuple[str, ...]) -> None:
    """Set the hosts of a secret, in place of any that it has. Its value stays where it is."""
    _check_name(name)
    binding = _binding_from_flags(hosts, headers)
    assert binding
    bind(name, binding, source.load())


def _check_name(name: str) -> None:
    if not SECRET_NAME.fullmatch(name):
        raise click.BadParameter("give only the secret's name, such as SHOP_TOKEN.", param_hint="NAME")


def _check_principal(principal: str, name: str, config: Config) -> None:
    settings = config.settings
    if principal != LOCAL_NAME and principal_named(principal, settings.auth) is None:
        reason = f'the config lets in nobody called "{principal}". {did_you_mean(principal, settings.auth.tokens)}'
        raise click.BadParameter(reason, param_hint="--principal")
    if name in settings.secrets and not settings.is_personal(name):
        example = f'"file:secrets/{PLACEHOLDER}/{name.lower()}"'
        raise click.ClickException(
            f"All principals share one value of {name}. For one each, put {PLACEHOLDER} in its source in "
            f"{config.file}, as in {example}."
        )


def _store_personal(
    config: Config, name: str, value: str, binding: Binding | None, principal: str, *, in_file: bool
) -> str:
    """Store one principal's value, and return where it went. A secret with no source yet gets one for each."""
    source = config.settings.secrets.get(name) or personal_source(config, name, in_file=in_file)
    if in_file and not source.startswith("file:"):
        raise click.ClickException(f'{config.file} keeps {name} in "{source}". For files, change that first.')
    if binding and name in config.settings.secrets:  # The hosts come first, as for a shared secret.
        set_secret_entry(config.file, name, source, binding)
    try:
        destination = store_at(config, name, source_for(source, None if principal == LOCAL_NAME else principal), value)
    except SecretError as error:
        raise click.ClickException(str(error)) from None
    if name not in config.settings.secrets:
        set_secret_entry(config.file, name, source, binding)
    return destination


def _binding_from_flags(hosts: tuple[str, ...], headers: tuple[str, ...]) -> Binding | None:
    if headers and not hosts:
        raise click.UsageError("--header needs --host, to say where that header is sent.")
    try:
        return make_binding(hosts, headers)
    except SecretError as error:
        raise click.UsageError(str(error)) from None


def _store(config: Config, name: str, value: str, binding: Binding | None, *, in_file: bool) -> str:
    """Store the value with its new hosts, if any, and return where it went."""
    if binding:  # The hosts come first, or a running server could hand a skill the new value.
        set_secret_entry(config.file, name, config.settings.secrets.get(name, f"keyring:{name}"), binding)
    if in_file:
        return store_in_file(config, name, value)
    try:
        return store_secret(config, name, value)
    except SecretError as error:
        hosts_note = " Its hosts were recorded." if binding else ""
        raise click.ClickException(f"{error}{hosts_note}") from None


def _read_value(name: str) -> str:
    """Ask for the value without showing it, or read it from a pipe. White space around it is dropped."""
    if sys.stdin.isatty():
        typed = click.prompt(f"Value of {name}", hide_input=True)
        data = str(typed).encode()
    else:
        data = sys.stdin.buffer.read(limits.SECRET_BYTES + 1)
    if len(data) > limits.SECRET_BYTES:
        raise click.ClickException(f"The value is over {limits.size(limits.SECRET_BYTES)}. Nothing was stored.")
    try:
        value = data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise click.ClickException("The value's encoding is not UTF-8. Nothing was stored.") from None
    if not value:
        raise click.ClickException("The value is empty. Nothing was stored.")
    return value
