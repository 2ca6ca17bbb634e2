"""`skillrack secret`: stores a secret in the keyring, or in a private file."""

import os
import sys

import click

from skillrack import limits
from skillrack.cli.options import config_options
from skillrack.cli.output import print_text
from skillrack.config.secrets import SecretError, store_in_file, store_secret
from skillrack.config.source import ConfigSource
from skillrack.models import SECRET_NAME


@click.group()
def secret() -> None:
    """Manage secrets."""


@secret.command("set")
@click.argument("name")
@click.option("--file", "in_file", is_flag=True, help="Keep it in a private file in the state folder, not the keyring.")
@config_options(creates_config=True)
def set_secret(source: ConfigSource, name: str, in_file: bool) -> None:
    """Store a secret. Its value is asked for, or read from stdin, so it stays out of your shell's history."""
    if not SECRET_NAME.fullmatch(name):
        raise click.BadParameter("give only the secret's name, such as SHOP_TOKEN.", param_hint="NAME")
    config = source.load()
    value = _read_value(name)

    if in_file:
        destination = store_in_file(config, name, value)
    else:
        try:
            destination = store_secret(config, name, value)
        except SecretError as error:
            raise click.ClickException(str(error)) from None
    print_text(f"Stored {name} in {destination}. It applies from the next call.")

    config_names_its_source = in_file or name in config.settings.secrets
    if not config_names_its_source and os.environ.get(name):
        print_text(f"The environment variable {name} is set too, and comes first for a server that has it.")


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
