import os
import sys

import click

from skillrack import limits
from skillrack.cli.options import with_source
from skillrack.cli.output import say
from skillrack.config.edit import set_keys
from skillrack.config.secrets import SecretError, store_secret
from skillrack.config.source import ConfigSource
from skillrack.files import write_private
from skillrack.models import SECRET_NAME


@click.group()
def secret() -> None:
    """Manage secrets."""


@secret.command("set")
@click.argument("name")
@click.option("--file", "in_file", is_flag=True, help="Keep it in a private file in the state folder, not the keyring.")
@with_source(creates_config=True)
def set_secret(source: ConfigSource, name: str, in_file: bool) -> None:
    """Store a secret. Its value is asked for, or read from stdin, so it stays out of your shell's history."""
    if not SECRET_NAME.fullmatch(name):
        raise click.BadParameter("give only the secret's name, such as SHOP_TOKEN.", param_hint="NAME")
    config = source.load()
    value = _value(name)
    if in_file:
        place = os.path.join(config.state, "secrets", f"{name}-{os.urandom(4).hex()}")
        known = config.settings.secrets.get(name, "").removeprefix("file:")
        place = known if os.path.dirname(known) == os.path.dirname(place) else place
        write_private(place, value)
        set_keys(config.file, ["secrets"], {name: f"file:{place}"})
    else:
        try:
            place = store_secret(config, name, value)
        except SecretError as error:
            raise click.ClickException(str(error)) from None
    say(f"Stored {name} in {place}. It applies from the next call.")
    if not in_file and name not in config.settings.secrets and os.environ.get(name):
        say(f"The environment variable {name} is set too, and comes first for a server that has it.")


def _value(name: str) -> str:
    if sys.stdin.isatty():
        data = str(click.prompt(f"Value of {name}", hide_input=True)).encode()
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
