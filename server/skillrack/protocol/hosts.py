"""Works out which `Host` and `Origin` headers the HTTP server accepts.

A request must call the server by a name that is its own. Otherwise a web page could reach it by DNS rebinding.
"""

import ipaddress
import socket
from urllib.parse import urlsplit

import psutil
from mcp.server.transport_security import TransportSecuritySettings

from skillrack.config.settings import Auth


def allowed_hosts_and_origins(bound_address: str, auth: Auth) -> TransportSecuritySettings:
    """This machine's own names, and those that the config adds."""
    hosts = []
    for name in _own_names(bound_address):
        hosts += _with_any_port(host_in_url(name))
    origins = [f"http://{host}" for host in hosts]

    origins += auth.origins
    for host in auth.hosts:
        hosts += _with_any_port(host)
    if auth.url:
        public = urlsplit(auth.url)
        public_host = host_in_url(public.hostname or "")
        hosts += [public.netloc, f"{public_host}:*"]
        origins.append(f"{public.scheme}://{public.netloc}")
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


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
