"""Reads a server's entry, in any client's words, into one shape.

The clients call the same things by different names, and no two give a name different meanings but `timeout`. So one
reader knows them all. No message here quotes a value, since any value may be a token.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from skillrack import limits
from skillrack.clients.known import Client
from skillrack.clients.variables import Value, Variables
from skillrack.paths import absolute_path
from skillrack.problems import ProblemError, read_text

_URL_KEYS = ("httpUrl", "serverUrl", "url")
_SIGN_IN_KEYS = ("oauth", "auth", "authProviderType", "oauth_resource", "scopes")
_HEADER_PROGRAM_KEYS = ("headersHelper", "http_headers_helper")
_ENV_FILE_LINE = re.compile(
    r"""(?:export\s+)?(?P<name>[\w.-]+)\s*=\s*
    (?: "(?P<double>[^"\\]*)" | '(?P<single>[^']*)' | (?P<bare>[^\s"'\#`][^\#]*?)? )
    (?:\s+\#.*)?""",
    re.VERBOSE,
)

USES_SSE = (
    "it uses the older SSE transport, and a skill speaks Streamable HTTP. If the server has an address for that, "
    "which often ends in /mcp, put it in the entry"
)
SIGNS_IN = "it signs in with OAuth, which a skill cannot do. If the server takes a token, put that in a header"


class CannotImport(Exception):
    """An entry cannot become a skill. The text says why, as a sentence with no capital and no full stop."""


@dataclass(repr=False)
class ServerEntry:
    """How a client starts or reaches one server. It has either a `command` or a `url`."""

    command: list[Value] = field(default_factory=list)
    env: dict[str, Value] = field(default_factory=dict)
    cwd: str | None = None
    url: Value | None = None
    headers: dict[str, Value] = field(default_factory=dict)
    description: str = ""
    included_tools: list[str] | None = None
    """None stands for all."""
    excluded_tools: list[str] = field(default_factory=list)
    timeout: float | None = None
    """The seconds that a call may take."""
    allowed_domains: list[str] | None = None
    """The only hosts that the client's own sandbox lets it reach, if it has one."""
    writable: list[str] = field(default_factory=list)
    """The paths that this sandbox lets it change."""


def read_entry(settings: object, client: Client, variables: Variables) -> ServerEntry:
    """Raises `CannotImport`."""
    if not isinstance(settings, dict):
        raise CannotImport("its entry is not a set of keys and values")
    if isinstance(settings.get("command"), dict):  # Zed's older form.
        settings = {**settings, **settings["command"], "command": settings["command"].get("path")}

    entry = ServerEntry(timeout=_timeout(settings, client))
    entry.description = _text(settings, "description") or ""
    entry.included_tools = _texts(settings, "includeTools", "enabled_tools")
    entry.excluded_tools = _texts(settings, "excludeTools", "disabled_tools", "disabledTools") or []
    url = _text(settings, *_URL_KEYS)
    if url and not (settings.get("command") and settings.get("type") == "stdio"):
        entry.url = variables.fill(url)
        _read_remote(entry, settings, variables)
    elif settings.get("command"):
        _read_local(entry, settings, variables)
    elif "settings" in settings or settings.get("source") == "extension":
        raise CannotImport("an extension of the client starts it, and the entry does not say how")
    else:
        raise CannotImport("its entry has neither a command nor a URL")
    return entry


def _read_remote(entry: ServerEntry, settings: dict[str, Any], variables: Variables) -> None:
    transport = str(settings.get("type") or settings.get("transport") or "").lower()
    if transport == "sse" and "httpUrl" not in settings:
        raise CannotImport(USES_SSE)
    for key in _HEADER_PROGRAM_KEYS:
        if settings.get(key):
            raise CannotImport(f"a program makes its headers ({key}), and a skill's headers are fixed")

    for name, text in _table(settings, "headers", "http_headers").items():
        entry.headers[name] = variables.fill(text)
    for name, variable in _table(settings, "env_http_headers").items():
        entry.headers[name] = variables.from_environment(variable)
    token = _text(settings, "bearer_token")
    if token:
        entry.headers["Authorization"] = Value(f"Bearer {token}")
    token_variable = _text(settings, "bearer_token_env_var")
    if token_variable:
        entry.headers["Authorization"] = variables.from_environment(token_variable, prefix="Bearer ")

    has_token = any(name.lower() == "authorization" for name in entry.headers)
    if not has_token and any(_is_on(settings.get(key)) for key in _SIGN_IN_KEYS):
        raise CannotImport(SIGNS_IN)


def _read_local(entry: ServerEntry, settings: dict[str, Any], variables: Variables) -> None:
    if settings.get("remote") is True:
        raise CannotImport("the client may run it on another machine")
    words = [*(_texts(settings, "command") or ()), *(_texts(settings, "args") or ())]
    entry.command = [variables.fill(word) for word in words]
    cwd = _text(settings, "cwd")
    if cwd:
        entry.cwd = _path(cwd, "cwd", variables)

    env_file = _text(settings, "envFile")
    if env_file:
        entry.env |= _read_env_file(_path(env_file, "envFile", variables))
    for name in _forwarded_names(settings):
        if variables.user.environ.get(name):  # Codex passes over one that is not set.
            entry.env[name] = variables.from_environment(name)
    for name, text in _table(settings, "env", "environment").items():
        entry.env[name] = variables.fill(text)

    if settings.get("sandboxEnabled") is True:
        sandbox = _section(settings, "sandbox")
        entry.allowed_domains = _texts(_section(sandbox, "network"), "allowedDomains") or []
        writable = _texts(_section(sandbox, "filesystem"), "allowWrite") or []
        entry.writable = [_path(path, "allowWrite", variables) for path in writable]


def _forwarded_names(settings: dict[str, Any]) -> list[str]:
    """The names in Codex's `env_vars`. Each is a text, or a table with a `name`."""
    items = settings.get("env_vars") or []
    if not isinstance(items, list):
        raise CannotImport("its env_vars must be a list")
    names = [item.get("name") if isinstance(item, dict) else item for item in items]
    return [_as_text(name, "env_vars") for name in names]


def _read_env_file(path: str) -> dict[str, Value]:
    """Read lines of NAME=VALUE. Clients differ on escapes and on values of several lines, so those are refused."""
    try:
        text = read_text(path, limits.CONFIG_BYTES)
    except ProblemError as error:
        raise CannotImport(f"it needs its envFile, {error}".rstrip(".")) from None
    env = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        match = _ENV_FILE_LINE.fullmatch(line.strip())
        if match is None:
            raise CannotImport(f"{path}:{number} is not a plain NAME=VALUE. Move that variable to the entry's env")
        env[match["name"]] = Value(match["double"] or match["single"] or match["bare"] or "")
    return env


def _timeout(settings: dict[str, Any], client: Client) -> float | None:
    if client.timeout_key is None:
        return None
    key, units_per_second = client.timeout_key
    value = settings.get(key)
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        return None
    return value / units_per_second


def _is_on(value: object) -> bool:
    if isinstance(value, dict):
        return value.get("enabled") is not False
    return bool(value)


def _path(text: str, key: str, variables: Variables) -> str:
    value = variables.fill(text)
    if value.missing:
        raise CannotImport(f"its {key} uses {value.missing[0]}, which has no value here")
    return absolute_path(value.text, variables.project)


def _text(settings: dict[str, Any], *keys: str) -> str | None:
    """The text under the first of these keys that has one."""
    for key in keys:
        if settings.get(key) not in (None, ""):
            return _as_text(settings[key], key)
    return None


def _texts(settings: dict[str, Any], *keys: str) -> list[str] | None:
    """The list under the first of these keys that has one. Only `command` may be a single text."""
    for key in keys:
        items = settings.get(key)
        if items is None:
            continue
        if key == "command" and isinstance(items, str):
            return [items]
        if not isinstance(items, list):
            raise CannotImport(f"its {key} must be a list")
        return [_as_text(item, key) for item in items]
    return None


def _table(settings: dict[str, Any], *keys: str) -> dict[str, str]:
    """The names and texts under all of these keys. A name whose value is null is left out."""
    table = {}
    for key in keys:
        for name, value in _section(settings, key).items():
            if value is not None:
                table[name] = _as_text(value, f"{key}.{name}")
    return table


def _section(settings: dict[str, Any], key: str) -> dict[str, Any]:
    section = settings.get(key) or {}
    if not isinstance(section, dict):
        raise CannotImport(f"its {key} must be a set of names and values")
    return section


def _as_text(value: object, key: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise CannotImport(f"its {key} must be text")
    if isinstance(value, float) and value.is_integer():  # JSON has one kind of number, and a client passes 80.0 as 80.
        value = int(value)
    text = str(value)
    if re.search("[\0\ud800-\udfff]", text):
        raise CannotImport(f"its {key} has a character that no program can be given")
    return text
