"""Checks the entries that start skillrack in the clients' config files."""

import os
import shutil
from collections.abc import Iterator

from skillrack.authoring.doctor.finding import Finding
from skillrack.clients.client_file import ClientFile
from skillrack.clients.known import CLIENTS_BY_NAME, Client, client_file
from skillrack.clients.listed import says_off
from skillrack.problems import ProblemError


def check_clients() -> Iterator[Finding]:
    """Yield at least one finding for each client that has a config file."""
    for client_name, client in CLIENTS_BY_NAME.items():
        path = client_file(client_name)
        if os.path.exists(path):
            yield from _check_file(client_name, client, path)


def _check_file(client_name: str, client: Client, path: str) -> Iterator[Finding]:
    """Yield a finding for each entry in a client's config file that starts skillrack, or one if there is none."""
    try:
        servers = ClientFile(client, path).servers
    except ProblemError as error:
        yield Finding(client_name, "warn", f"{error} It was not checked.")
        return
    fix = f"Run: skillrack install {client_name}"
    our_entries = {name: entry for name, entry in servers.items() if _starts_skillrack(client.command_of(entry))}
    if not our_entries:
        yield Finding(client_name, "warn", f"{path} has no skillrack entry. {fix}")
    for name, entry in our_entries.items():
        fault = _why_it_cannot_start(client.command_of(entry))
        if fault:
            yield Finding(client_name, "fail", f"{fault}. {fix}")
        elif says_off(entry):
            yield Finding(client_name, "warn", f"{name} is switched off in {path}")
        else:
            yield Finding(client_name, "ok", path)


def _starts_skillrack(command: list[str]) -> bool:
    return "serve" in command and any("skillrack" in word for word in command)


def _why_it_cannot_start(command: list[str]) -> str | None:
    """Say why a client, with its bare PATH and any working folder, could not start a command, or return None."""
    program = command[0]
    if not os.path.isabs(program) or not shutil.which(program):
        return f"{program} is not the full path of a program"
    if "--config" in command[:-1]:
        config = command[command.index("--config") + 1]
        if not os.path.isabs(config) or not os.path.isfile(config):
            return f"{config} is not the full path of a config file"
    return None
