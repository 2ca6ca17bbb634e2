"""Checks the entries that start skillrack in the clients' config files."""

import os
import shutil
from collections.abc import Iterator

from skillrack.authoring.doctor.finding import Finding
from skillrack.clients.client_file import ClientFile
from skillrack.clients.known import CLIENTS_BY_NAME, Client, client_file
from skillrack.problems import ProblemError


def check_clients() -> Iterator[Finding]:
    """At least one finding for each client that has a config file."""
    for client_name, client in CLIENTS_BY_NAME.items():
        path = client_file(client_name)
        if os.path.exists(path):
            yield from _check_file(client_name, client, path)


def _check_file(client_name: str, client: Client, path: str) -> Iterator[Finding]:
    try:
        servers = ClientFile(client, path).servers
    except ProblemError as error:
        yield Finding(client_name, "warn", f"{error} It was not checked.")
        return
    fix = f"Run: skillrack install {client_name}"
    ours = {name: entry for name, entry in servers.items() if _starts_skillrack(client.command_of(entry))}
    if not ours:
        yield Finding(client_name, "warn", f"{path} has no skillrack entry. {fix}")
    for name, entry in ours.items():
        fault = _fault(client.command_of(entry))
        if fault:
            yield Finding(client_name, "fail", f"{fault}. {fix}")
        elif entry.get("enabled") is False or entry.get("disabled") is True:
            yield Finding(client_name, "warn", f"{name} is switched off in {path}")
        else:
            yield Finding(client_name, "ok", path)


def _starts_skillrack(command: list[str]) -> bool:
    return "serve" in command and any("skillrack" in word for word in command)


def _fault(command: list[str]) -> str | None:
    """Why a client, with its bare PATH and any working folder, could not start this command."""
    program = command[0]
    if not os.path.isabs(program) or not shutil.which(program):
        return f"{program} is not the full path of a program"
    if "--config" in command[:-1]:
        config = command[command.index("--config") + 1]
        if not os.path.isabs(config) or not os.path.isfile(config):
            return f"{config} is not the full path of a config file"
    return None
