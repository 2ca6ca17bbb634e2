"""The keys of one table under [secrets] that bind a secret to hosts."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from skillrack.models import Address, Listed, Model, covers_address
from skillrack.problems import show_value

DEFAULT_HEADERS = ("Authorization",)

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# These say where a request goes and how it is sent. The relay reads or rewrites them.
_TRANSPORT_HEADERS = frozenset(
    {"accept-encoding", "connection", "content-length", "expect", "host", "range", "te", "transfer-encoding", "upgrade"}
)


def _check_header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        # The message does not repeat the text, because that may be a whole header with the secret in it.
        raise ValueError('must be only the name of a header, such as "Authorization" or "X-Api-Key"')
    if name.lower() in _TRANSPORT_HEADERS:
        raise ValueError(f"must be a header that carries a credential, got {show_value(name)}")
    return name


class Binding(Model):
    """Where a secret may be sent. Skills get a placeholder for a secret that has hosts, and never its value."""

    hosts: Annotated[tuple[Address, ...], Listed] = ()
    """Each `host:port` that is sent the value."""
    headers: Annotated[tuple[Annotated[str, AfterValidator(_check_header_name)], ...], Listed] = DEFAULT_HEADERS
    """The request headers in which the value replaces the placeholder."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        """Refuse a half-written binding, which would otherwise hand the value to skills."""
        if self.model_fields_set & {"hosts", "headers"} and not self.hosts:
            raise ValueError('needs `hosts`, such as ["api.example.com:443"]. Without them, skills are given the value')
        if not self.headers:
            raise ValueError('needs at least one name in `headers`. Leave the key out for "Authorization"')
        return self

    def __str__(self) -> str:
        return f"only to {', '.join(self.hosts)}, in {' or '.join(self.headers)}"

    def covers(self, address: str) -> bool:
        """Whether the value may be sent to this `host:port`."""
        return any(covers_address(host, address) for host in self.hosts)

    def hosts_within(self, granted: tuple[str, ...]) -> list[str]:
        """Each `host:port` that is both among its hosts and in these network grants. Either may have wildcards."""
        common = []
        for host in self.hosts:
            for grant in granted:
                if covers_address(grant, host):
                    common.append(host)
                elif covers_address(host, grant):
                    common.append(grant)
        return common
