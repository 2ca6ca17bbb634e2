"""Rates such as 60/minute and durations such as 24h, as users write them.

A `ValueError` here continues a sentence that starts with the key.
"""

import re
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator

from skillrack.problems import show_value

_SECONDS_BY_PERIOD = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
_RATE = re.compile(r"(?P<calls>[1-9][0-9]{0,6})\s*(?:/|per)\s*(?P<period>[a-z]+?)s?")
_DURATION = re.compile(r"(?P<number>[0-9]{1,6}(?:\.[0-9]+)?) ?(?P<unit>[smhdw])")
_SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Rate(NamedTuple):
    """A `rate_limit`: so many calls in each second, minute, hour or day."""

    calls: int
    period: str

    @property
    def seconds(self) -> int:
        """The length of the period."""
        return _SECONDS_BY_PERIOD[self.period]


def _parse_rate(value: object) -> Rate:
    """Parse a rate such as "60/minute", "60 per min" or "60/m"."""
    match = _RATE.fullmatch(str(value).strip().lower())
    if match:
        for period in _SECONDS_BY_PERIOD:
            if match["period"] in (period, period[:3], period[0]):
                return Rate(int(match["calls"]), period)
    raise ValueError(
        f'must be calls per second, minute, hour or day, got {show_value(value)}. Try "rate_limit: 60/minute"'
    )


RateLimit = Annotated[Rate, BeforeValidator(_parse_rate)]


def seconds_in(text: str) -> float | None:
    """The length of a duration such as 15m, 2h or 7d. None if the text is not one."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None:
        return None
    return float(match["number"]) * _SECONDS_BY_UNIT[match["unit"]]
