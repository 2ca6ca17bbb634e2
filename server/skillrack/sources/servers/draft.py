"""What a skill for one server would say, as plain data, and its manifest."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from skillrack.sources.servers.pins import Pinned


@dataclass(repr=False)
class Token:
    """A value in `env` or `headers` that becomes a secret."""

    key: str
    """The name of its variable or header."""
    value: str | None
    """None if only the client knows it."""
    prefix: str = ""
    """What stands before it and is no secret, such as "Bearer "."""
    secret_name: str = ""
    hosts: tuple[str, ...] = ()
    """The hosts that it is bound to."""
    headers: tuple[str, ...] = ()
    """The headers that it is bound to."""


@dataclass(repr=False)
class Draft:
    """A server's skill. Its texts are as a manifest has them, so a literal `${` is doubled."""

    subject: str = ""
    """What the server is called by its package, its program or its host."""
    description: str = ""
    packages: list[str] = field(default_factory=list)
    program: str | None = None
    arguments: list[str] = field(default_factory=list)
    url: str | None = None
    env: dict[str, str | Token] = field(default_factory=dict)
    headers: dict[str, str | Token] = field(default_factory=dict)
    tools: list[str] | None = None
    excluded_tools: list[str] = field(default_factory=list)
    timeout: float | None = None
    read: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    are_hosts_settled: bool = False
    """Whether `hosts` is known to be all that it needs."""
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """A sentence on each thing that works in the client and may not work here, even if the server starts."""

    @property
    def tokens(self) -> list[Token]:
        return [value for value in (*self.env.values(), *self.headers.values()) if isinstance(value, Token)]

    def digest(self) -> str:
        """A hash of what it runs, by which a later import knows it. No token goes into it."""
        runs = (self.packages, self.program, self.arguments, self.url, self.env, self.headers)
        text = json.dumps((*runs, self.tools, self.excluded_tools), sort_keys=True, default=lambda token: token.prefix)
        return hashlib.sha256(text.encode()).hexdigest()

    def allowed_tools(self, listed: list[str]) -> list[str]:
        """Those of the server's tools that the entry lets the client use."""
        allowed = []
        for name in listed:
            is_excluded = any(fnmatchcase(name, pattern) for pattern in self.excluded_tools)
            if not is_excluded and (self.tools is None or name in self.tools):
                allowed.append(name)
        return allowed

    def manifest(self, title: str | None, pinned: Pinned | None) -> dict[str, Any]:
        """The keys of its skill.yaml. Its tokens must have their secrets' names."""
        server = _without_empty({"url": self.url, "headers": _with_secrets(self.headers)})
        if self.url is None:
            server["command"] = [pinned.program if pinned else self.program, *self.arguments]
        if self.excluded_tools:
            server["tools"] = []  # A manifest can only list the others, which are not known until the server starts.
        elif self.tools:
            server["tools"] = self.tools
        permissions = {
            "secrets": [token.secret_name for token in self.tokens],
            "network": self.hosts,
            "read": self.read,
            "write": self.write,
        }
        keys = {
            "title": title,
            "description": self.description,
            "dependencies": pinned and pinned.packages,
            "server": server,
            "env": _with_secrets(self.env),
            "timeout": self.timeout,
            "permissions": _without_empty(permissions),
        }
        return _without_empty(keys)


def literal(text: str) -> str:
    """A text as a manifest must write it, so that nothing in it is taken for a variable."""
    return text.replace("${", "$${")


def secret_stem(folder_name: str, key: str) -> str:
    """The name for a secret: the folder's, and then that of its variable or header."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", f"{folder_name}_{key}").upper()[:100]
    return f"MCP_{name}" if name[0].isdigit() else name


def _with_secrets(values: dict[str, str | Token]) -> dict[str, str]:
    written = {}
    for name, value in values.items():
        if isinstance(value, Token):
            value = f"{value.prefix}${{secret.{value.secret_name}}}"
        written[name] = value
    return written


def _without_empty(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}
