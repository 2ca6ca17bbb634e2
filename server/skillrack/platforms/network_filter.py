"""Decides which hosts one worker reaches. Every connection that it has is opened by the server.

A grant is a `host:port` that the user has allowed the skill. The code that opens the connections (the HTTP proxy, or
the broker on Linux) calls `look_up` for a name, then `allows` for an address, and `deny` if it refuses that.
"""

import ipaddress
import socket
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import anyio
import anyio.to_thread

from skillrack.models import covers_address
from skillrack.platforms.interceptor import Interceptor

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

NOT_GRANTED = "403 Not Granted"
"""The status with which the HTTP proxy refuses a host."""

_LOOPBACK: list[Address] = [ipaddress.ip_address("127.0.0.1"), ipaddress.ip_address("::1")]
# The made-up addresses for names that are not granted. The range is reserved for benchmarks, so it is routed nowhere.
_STAND_INS = ipaddress.ip_network("198.19.0.0/16")
_MAX_REMEMBERED = 4096
_MAX_LOGGED_DENIALS = 20
_RECENT_DENIALS = 8
_LOOKUPS_AT_ONCE = 4


class _Denial(NamedTuple):
    """A connection that was refused."""

    at: float
    host_and_port: str


class NetworkFilter:
    """Holds one worker to its network grants.

    Grants name hosts, but a connection names an address. So the filter looks names up for the worker, and remembers
    which addresses it gave out for each.
    """

    def __init__(self, grants: tuple[str, ...], log: Callable[[str], None]) -> None:
        """`log` is given a line about each refused connection, up to a limit and without recent repeats."""
        self.grants = grants
        self.interceptor: Interceptor | None = None
        """Set before the sandbox is made, for a worker that may reach a host of its host-bound secrets."""
        self._log = log
        self._granted_names: dict[tuple[Address, str], None] = {}
        """Each address of a granted name, with that name. It is used as an ordered set."""
        self._pending_names: dict[Address, str] = {}
        """The name behind each address that was given out and not yet connected to."""
        self._lookups = anyio.CapacityLimiter(_LOOKUPS_AT_ONCE)
        self._stand_in_count = 0
        self._logged_denials = 0
        self._denials: deque[_Denial] = deque(maxlen=_RECENT_DENIALS)
        for grant in grants:
            host = grant.rpartition(":")[0]
            if _is_localhost(host):  # Some clients resolve these names themselves.
                for address in _LOOPBACK:
                    self._granted_names[address, host] = None

    async def look_up(self, name: str) -> list[Address]:
        """The addresses of a granted name. Raises `OSError` if it has none.

        Any other name is never sent to DNS, where it could carry data out. It gets a stand-in address, so that the
        connection that follows can be refused by name and port.
        """
        name = name.lower().rstrip(".")
        if self._is_granted_on_some_port(name):
            addresses = await anyio.to_thread.run_sync(_resolve, name, abandon_on_cancel=True, limiter=self._lookups)
            for address in addresses:
                _remember(self._granted_names, (address, name), None)
        else:
            self._stand_in_count += 1
            addresses = [_STAND_INS[1 + self._stand_in_count % _MAX_REMEMBERED]]
        for address in addresses:
            _remember(self._pending_names, address, name)
        return addresses

    async def addresses_of(self, host: str) -> list[Address]:
        """Like `look_up`, for a host that may be an IP address already."""
        literal = parse_address(host)
        if literal:
            return [literal]
        return await self.look_up(host)

    def is_granted(self, host_and_port: str) -> bool:
        return any(covers_address(grant, host_and_port) for grant in self.grants)

    def allows(self, address: Address, port: int) -> bool:
        """Whether a grant covers this port on the address itself, or on a name that led to it."""
        for host in self._hosts_at(address):
            if self.is_granted(f"{host}:{port}"):
                self._pending_names.pop(address, None)
                return True
        return False

    def intercepted_hosts(self, address: Address, port: int) -> list[str]:
        """The hosts at an address, if the interceptor wants connections to this port there. Otherwise none."""
        if self.interceptor is None:
            return []
        hosts = self._hosts_at(address)
        return hosts if self.interceptor.wants(hosts, port) else []

    def deny(self, address: Address, port: int) -> None:
        """Record that a connection was refused, for the log and for `refused_since`."""
        name = self._pending_names.get(address)
        if address not in _STAND_INS:  # A client may try a stand-in again without looking it up again.
            self._pending_names.pop(address, None)
        wanted = f"{name or _as_host(address)}:{port}"
        is_repeat = any(denial.host_and_port == wanted for denial in self._denials)
        if not is_repeat and self._logged_denials < _MAX_LOGGED_DENIALS:
            self._logged_denials += 1
            self._log(f"a connection to {wanted} was refused: it is not under permissions.network")
        self._denials.append(_Denial(time.monotonic(), wanted))

    def refused_since(self, since: float) -> list[str]:
        """The `host:port` of each connection that was refused since a monotonic time, without repeats."""
        refused = [denial.host_and_port for denial in self._denials if denial.at >= since]
        return list(dict.fromkeys(refused))

    def _hosts_at(self, address: Address) -> list[str]:
        """The address itself, and the granted names that led to it, the latest first."""
        names = [name for known, name in reversed(self._granted_names) if known == address]
        return [_as_host(address), *names]

    def _is_granted_on_some_port(self, name: str) -> bool:
        for grant in self.grants:
            port = grant.rpartition(":")[2]
            if covers_address(grant, f"{name}:{port}"):
                return True
        return False


def describe_refusals(refused: list[str]) -> str:
    """A message that names refused connections, and says how to allow them."""
    advice = "Its author must list that under permissions.network, and the user must then run `skillrack grant`."
    return f"The skill may not connect to {', '.join(refused)}. {advice}"


def parse_address(text: str) -> Address | None:
    """The IP address that a text spells, if it does. An IPv4 address in IPv6 form is given as IPv4."""
    try:
        address = ipaddress.ip_address(text.strip("[]"))
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


def normalize_host(host: str) -> str:
    """A name or an IP address as a grant spells it."""
    address = parse_address(host)
    if address:
        return _as_host(address)
    return host.lower().rstrip(".")


def is_loopback_host(host: str) -> bool:
    """Whether a host is this machine, whatever DNS says."""
    address = parse_address(host)
    if address:
        return address.is_loopback
    return _is_localhost(host)


def _as_host(address: Address) -> str:
    """An address as it is written before a port."""
    if address.version == 6:
        return f"[{address}]"
    return str(address)


def _remember(recent: dict[_Key, _Value], key: _Key, value: _Value) -> None:
    """Make an entry the newest, and drop the oldest if there are too many."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _MAX_REMEMBERED:
        del recent[next(iter(recent))]


def _is_localhost(name: str) -> bool:
    return name.rpartition(".")[2] == "localhost"


def _resolve(name: str) -> list[Address]:
    """Ask the system for a name's addresses, and leave out those that it must not have."""
    if _is_localhost(name):
        return _LOOPBACK
    addresses: list[Address] = []
    for *_, socket_address in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM):
        address = parse_address(str(socket_address[0]))
        if address and address not in addresses and _may_have_address(name, address):
            addresses.append(address)
    return addresses


def _may_have_address(name: str, address: Address) -> bool:
    """Whether a name may lead to an address. Only a name in the hosts file may lead to a local one.

    Whoever owns a name could otherwise point it at this machine, or at a cloud's metadata service.
    """
    is_local = address.is_loopback or address.is_link_local or address.is_unspecified
    if not is_local:
        return True
    try:
        hosts_file = Path("/etc/hosts").read_bytes()
    except OSError:
        return False
    return name.encode() in hosts_file.lower().split()
