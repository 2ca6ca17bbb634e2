"""Takes the entries of imported servers out of a client's file, for `skillrack import --replace`."""

import os

from skillrack.cli.output import print_text
from skillrack.clients.backup import back_up
from skillrack.clients.client_file import ClientFile
from skillrack.clients.known import CLIENTS_BY_NAME, client_file, starts_skillrack
from skillrack.clients.listed import Listed, listed_servers
from skillrack.clients.user_folders import UserFolders
from skillrack.config.source import Config
from skillrack.files import replace_text
from skillrack.problems import ProblemError


def take_out(entries: list[Listed], client: str, path: str, config: Config) -> None:
    """Remove those of the entries that are still as they were imported. Raises `ProblemError`."""
    file = ClientFile(CLIENTS_BY_NAME[client], path)  # Read again: a running client writes to its file.
    present = listed_servers(file, UserFolders.current())
    leaving = []
    for listed in entries:
        if listed in present:
            leaving.append(listed)
        else:
            print_text(f"{listed.label} has changed in {path} meanwhile, and is left as it is.")
    if not leaving:
        print_text(f"Nothing was taken out of {path}.")
        return

    text = file.text_without([listed.key_path for listed in leaving])
    backup = back_up(path)
    replace_text(path, text)
    print_text(f"Took {', '.join(listed.label for listed in leaving)} out of {path}. Restart {client}.")
    print_text(f"The old file is kept as {backup}. It holds any tokens still, so delete it once all is well.")
    _warn_unless_installed(client, path, config)


def _warn_unless_installed(client: str, path: str, config: Config) -> None:
    """Say so if the client has no way to the skills that have just taken its entries' place."""
    commands = [command for file in (path, client_file(client)) for command in _skillrack_commands(client, file)]
    if not commands:
        print_text(f"warning: skillrack itself is not in {client} yet. Run: skillrack install {client}")
    elif not any(_may_use(command, config) for command in commands):
        print_text(f"warning: {client} starts skillrack with another config. Run: skillrack install {client}")


def _skillrack_commands(client: str, path: str) -> list[list[str]]:
    """The command lines with which a file starts skillrack, for all that it covers."""
    try:
        file = ClientFile(CLIENTS_BY_NAME[client], path)
    except ProblemError:
        return []
    commands = []
    for listed in listed_servers(file, UserFolders.current()):
        command = file.client.command_of(listed.settings)
        if starts_skillrack(command) and not listed.is_off and listed.key_path[0] == file.client.servers_key:
            commands.append(command)
    return commands


def _may_use(command: list[str], config: Config) -> bool:
    if "--config" not in command[:-1]:
        return True
    return os.path.realpath(command[command.index("--config") + 1]) == os.path.realpath(config.file)
