"""Finds the `host:port` that a URL, or a user's answer, stands for."""

from urllib.parse import urlsplit

from skillrack.models import Permissions
from skillrack.problems import BadValue

_PORT_BY_SCHEME = {
    "https": 443,
    "wss": 443,
    "http": 80,
    "ws": 80,
    "postgres": 5432,
    "postgresql": 5432,
    "mysql": 3306,
    "redis": 6379,
    "rediss": 6379,
    "mongodb": 27017,
}


def address_of(url: str) -> str | None:
    """The address of a URL as a grant has it. None if the text is no URL, or its port cannot be told."""
    try:
        parts = urlsplit(url)
        port = parts.port if parts.port is not None else _PORT_BY_SCHEME.get(parts.scheme)
        if not parts.hostname or port is None:
            return None
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname.encode("idna").decode()
        return Permissions.checked({"network": f"{host}:{port}"}).network[0]
    except (ValueError, BadValue):
        return None


def address_as_typed(text: str) -> str | None:
    """The address in a URL, a `host:port` or a host's name alone, which stands for HTTPS."""
    return address_of(text if "://" in text else f"https://{text}")
