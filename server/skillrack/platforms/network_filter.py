"""Decides which hosts one worker reaches. Every connection that it has is opened by the server."""

import contextlib
import ipaddress
import socket
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from skillrack.models import covers_address

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_LOOPBACK: list[Address] = [ipaddress.ip_address("127.0.0.1"), ipaddress.ip_address("::1")]
# Reserved for benchmarks, so it is routed nowhere.
_STAND_INS = ipaddress.ip_network("198.19.0.0/16")
_REMEMBERED = 4096
_LOGGED_DENIALS = 20


def parse_address(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text.strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _written(address: Address) -> str:
    return f"[{address}]" if address.version == 6 else str(address)


class NetworkFilter:
    def __init__(self, granted: tuple[str, ...], report: Callable[[str], None]) -> None:
        self._report = report
        self._granted = granted
        # Some clients resolve localhost names themselves.
        local = [host for grant in granted if _is_local(host := grant.rpartition(":")[0])]
        self._names = dict.fromkeys((address, host) for address in _LOOPBACK for host in local)
        self._looked_up: dict[Address, str] = {}
        """The name behind each address that was handed out and not yet dialled."""
        self._lookups = anyio.CapacityLimiter(4)
        self._count = self._logged = 0
        self._denials: deque[tuple[float, str]] = deque(maxlen=8)

    async def look_up(self, name: str) -> list[Address]:
        """The addresses of a granted name. Raises `OSError` if it has none.

        Any other name is never sent to DNS, where it could carry data out. It gets a stand-in address, so that the
        connection that follows can be refused by name and port.
        """
        name = name.lower().rstrip(".")
        if not any(covers_address(grant, f"{name}:{grant.rpartition(':')[2]}") for grant in self._granted):
            self._count += 1
            addresses: list[Address] = [_STAND_INS[1 + self._count % _REMEMBERED]]
        else:
            addresses = await anyio.to_thread.run_sync(_resolve, name, abandon_on_cancel=True, limiter=self._lookups)
            for address in addresses:
                _remember(self._names, (address, name), None)
        for address in addresses:
            _remember(self._looked_up, address, name)
        return addresses

    def allows(self, address: Address, port: int) -> bool:
        hosts = [_written(address), *(name for known, name in self._names if known == address)]
        if is_granted := any(covers_address(grant, f"{host}:{port}") for host in hosts for grant in self._granted):
            self._looked_up.pop(address, None)
        return is_granted

    def deny(self, address: Address, port: int) -> None:
        # A client may try a stand-in again without looking it up again.
        name = self._looked_up.get(address) if address in _STAND_INS else self._looked_up.pop(address, None)
        wanted = f"{name or _written(address)}:{port}"
        if wanted not in (earlier for _, earlier in self._denials) and self._logged < _LOGGED_DENIALS:
            self._logged += 1
            self._report(f"a connection to {wanted} was refused: it is not under permissions.network")
        self._denials.append((time.monotonic(), wanted))

    def explain(self, since: float) -> str | None:
        """Names the connections that were refused after a time on the monotonic clock."""
        wanted = ", ".join(dict.fromkeys(address for at, address in self._denials if at >= since))
        advice = "Its author must list that under permissions.network, and the user must then run `skillrack grant`."
        return f"The skill may not connect to {wanted}. {advice}" if wanted else None


def _remember(latest: dict[Any, Any], key: object, value: object) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > _REMEMBERED:
        del latest[next(iter(latest))]


def _is_local(name: str) -> bool:
    return name.rpartition(".")[2] == "localhost"


def _resolve(name: str) -> list[Address]:
    if _is_local(name):
        return _LOOPBACK
    found = (parse_address(str(info[4][0])) for info in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM))
    return list(filter(partial(_is_honest, name), dict.fromkeys(filter(None, found))))


def _is_honest(name: str, address: Address) -> bool:
    """Whoever owns a name could point it at this machine, or at a cloud's metadata service. The hosts file may."""
    if not (address.is_loopback or address.is_link_local or address.is_unspecified):
        return True
    with contextlib.suppress(OSError):
        return name.encode() in Path("/etc/hosts").read_bytes().lower().split()
    return False
