"""Works out which `Host` and `Origin` headers the HTTP server accepts.

A request must call the server by a name that is its own. Otherwise a web page could reach it by DNS rebinding.
"""

import ipaddress
import socket
from urllib.parse import urlsplit

import psutil
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import AnyHttpUrl, ValidationError

from skillrack.config.settings import Auth

_DEFAULT_PORTS = {"http": 80, "https": 443}


def allowed_hosts_and_origins(bound_address: str, auth: Auth) -> TransportSecuritySettings:
    """This machine's own names, and those that the config adds."""
    hosts = []
    for name in _own_names(bound_address):
        hosts += _with_any_port(host_in_url(name))
    origins = [f"http://{host}" for host in hosts]

    origins += listed_origins(auth)
    for host in auth.hosts:
        hosts += _with_any_port(_host_of(host))
    if auth.url:
        hosts += _with_any_port(_host_of(auth.url))
        origins += [_origin_of(auth.url), _origin_as_written(auth.url)]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def listed_origins(auth: Auth) -> list[str]:
    """The config's origins, as they are written there and as a browser sends them."""
    return [*auth.origins, *map(_origin_of, auth.origins)]


def host_in_url(host: str) -> str:
    """A host as a URL spells it, which is in brackets for an IPv6 address."""
    if ":" in host:
        return f"[{host}]"
    return host


def _own_names(bound_address: str) -> list[str]:
    """The names and addresses that lead to a socket which is bound to this address."""
    address = ipaddress.ip_address(bound_address)
    names = [bound_address, "127.0.0.1", "::1", "localhost"]
    if not address.is_loopback:
        names.append(socket.gethostname())
    if address.is_unspecified:
        for interface in psutil.net_if_addrs().values():
            for assigned in interface:
                if assigned.family in (socket.AF_INET, socket.AF_INET6):
                    names.append(assigned.address)
    return names


def _with_any_port(host: str) -> list[str]:
    """The SDK's patterns for a host with no port, and with any."""
    return [host, f"{host}:*"]


def _origin_of(address: str) -> str:
    """The origin of a web address as a browser sends it: with no path, and without its scheme's own port."""
    url = _parse(address)
    if url is None:
        return address
    if url.port == _DEFAULT_PORTS[url.scheme]:
        return f"{url.scheme}://{url.host}"
    return f"{url.scheme}://{url.host}:{url.port}"


def _origin_as_written(address: str) -> str:
    url = urlsplit(address)
    return f"{url.scheme}://{url.netloc}"


def _host_of(address: str) -> str:
    """The host of a web address as clients send it: in lower case, and in ASCII if it is an international name."""
    url = _parse(address)
    if url is None:
        return address
    return url.host or address


def _parse(address: str) -> AnyHttpUrl | None:
    """None for what is no HTTP or HTTPS address, such as a pattern or a browser extension's origin."""
    try:
        return AnyHttpUrl(address)
    except ValidationError:
        return None
