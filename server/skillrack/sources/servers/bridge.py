"""Reads an `mcp-remote` line as the remote server that it leads to. A skill needs no such bridge."""

import re
from collections.abc import Sequence
from dataclasses import replace

from skillrack.clients.entry import SIGNS_IN, USES_SSE, CannotImport, ServerEntry
from skillrack.clients.variables import Value
from skillrack.package_specs import package_name
from skillrack.sources.servers.runners import Launch
from skillrack.sources.servers.wrappers import program_name

_IDLE_SWITCHES = ("--allow-http", "--debug", "--silent", "--enable-proxy")
_SIGN_IN_OPTION = re.compile(r"--(static-oauth-.*|resource|auth-timeout|host|callback-path)")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def is_bridge(launch: Launch) -> bool:
    if launch.program:
        return program_name(launch.program) == "mcp-remote"
    return package_name(launch.packages[0]) == "npm:mcp-remote"


def without_bridge(entry: ServerEntry, arguments: Sequence[Value]) -> ServerEntry:
    """The entry that a client would have for the server itself. `arguments` are the bridge's."""
    remote = replace(entry, command=[], env={}, cwd=None, headers={}, excluded_tools=list(entry.excluded_tools))
    rest = list(arguments)
    while rest:
        word = rest.pop(0)
        if word.text == "--header" and rest:
            header = _with_env(rest.pop(0), entry)
            name, _, text = header.text.partition(":")
            remote.headers[name.strip()] = replace(header, text=text.strip())
        elif word.text == "--ignore-tool" and rest:
            remote.excluded_tools.append(rest.pop(0).text)
        elif word.text == "--transport" and rest:
            if rest.pop(0).text == "sse-only":
                raise CannotImport(USES_SSE)
        elif _SIGN_IN_OPTION.fullmatch(word.text):
            raise CannotImport(SIGNS_IN)
        elif not word.text.startswith("-"):
            remote.url = remote.url or word  # A second one is a port to sign in on.
        elif word.text not in _IDLE_SWITCHES:
            raise CannotImport("mcp-remote is given an option that a skill has no equal of")
    if remote.url is None:
        raise CannotImport("mcp-remote is given no URL")
    return remote


def _with_env(header: Value, entry: ServerEntry) -> Value:
    """A header with each `${NAME}` filled in from the entry's `env`, as the bridge does it."""
    for written, name in [match.group(0, 1) for match in _VARIABLE.finditer(header.text)]:
        value = entry.env.get(name, Value(written, missing=(written,)))
        still_missing = [each for each in header.missing if each != written]
        text = header.text.replace(written, value.text)
        header = Value(text, (*header.filled, *value.filled), (*still_missing, *value.missing))
    return header
