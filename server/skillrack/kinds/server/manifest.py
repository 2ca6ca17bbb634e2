"""Checks the manifest of an MCP server."""

from typing import Any
from urllib.parse import urlsplit

from skillrack.kinds.programs import asking_for, refuse_keys, secrets_in, unknown_variable
from skillrack.models import Permissions
from skillrack.problems import BadValue
from skillrack.runtime.programs.variables import FOLDERS, variables_in
from skillrack.skills.manifest import Manifest, read_manifest

_PORTS_BY_SCHEME = {"http": 80, "https": 443}


def read_server_manifest(data: dict[str, Any], default_name: str) -> Manifest:
    """The manifest, which also asks for the host of its `url` and for the secrets that it uses. Raises `BadValue`."""
    manifest = read_manifest({**data, "server": data["server"] or {}}, default_name)
    spec = manifest.server
    assert spec
    refuse_keys(manifest, ("parameters", "returns"), "comes from the server, for each of its tools. Remove it.")
    refuse_keys(
        manifest, ("execute", "envelope", "workers", "once_per"), "is for a handler, and this skill has a `server`."
    )
    for index, word in enumerate(spec.command or ()):
        for name in variables_in(word):
            if name not in FOLDERS:
                raise unknown_variable(name, ("server", "command", index))

    secrets = secrets_in(manifest.env, ("env",)) + secrets_in(spec.headers, ("server", "headers"))
    needed = Permissions(secrets=tuple(secrets))
    if spec.url:
        refuse_keys(manifest, ("env", "dependencies"), "is for a server with a `command`, and this one has a `url`.")
        needed = needed.joined(_host_of(spec.url))
    return asking_for(manifest, needed)


def _host_of(url: str) -> Permissions:
    key_path = ("server", "url")
    if variables_in(url):
        raise BadValue(key_path, "server.url can have no ${...}. Send a secret in `headers`.")
    try:
        parts = urlsplit(url)
        if parts.username or parts.password:
            raise BadValue(key_path, "server.url must hold no password. Send that in `headers`, as ${secret.NAME}.")
        default_port = _PORTS_BY_SCHEME[parts.scheme]
        host = (parts.hostname or "").encode("idna").decode()
        if ":" in host:
            host = f"[{host}]"
        return Permissions(network=(f"{host}:{parts.port or default_port}",))
    except (ValueError, KeyError):
        raise BadValue(key_path, "server.url must be a URL such as https://example.com/mcp.") from None
