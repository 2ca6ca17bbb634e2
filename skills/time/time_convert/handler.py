import datetime as dt
import difflib
import re
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from skillrack import SkillError


def run(to_zone: str, time: str | None = None, from_zone: str | None = None) -> dict[str, str]:
    target = zone(to_zone, "to_zone")
    source = zone(from_zone, "from_zone") if from_zone else None
    moment = parse(time, source) if time else dt.datetime.now(source or dt.UTC).replace(microsecond=0)
    notes = {}
    if moment.tzinfo is None:
        if source is None:
            raise SkillError(f"Ask the user which time zone {time} is in.", "needs_input", ["from_zone"])
        moment = moment.replace(tzinfo=source)
        if moment.astimezone(dt.UTC).astimezone(source) != moment:
            raise SkillError(f"{time} does not exist in {source}: the clocks skip it.", "invalid_arguments", ["time"])
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            notes["note"] = f"{time} comes twice in {source}. This is the first; add a UTC offset for the second."
    there = moment.astimezone(target)
    return {
        "time": there.isoformat(),
        "zone": target.key,
        "weekday": f"{there:%A}",
        "source_time": moment.isoformat(),
        **notes,
    }


def parse(text: str, source: ZoneInfo | None) -> dt.datetime:
    padded = re.sub(r"(^|[ T])([0-9]:)", r"\g<1>0\2", text.strip())
    try:
        if re.match(r"[0-9]{2}:", padded):
            clock = dt.time.fromisoformat(padded)
            return dt.datetime.combine(dt.datetime.now(clock.tzinfo or source).date(), clock)
        return dt.datetime.fromisoformat(padded)
    except ValueError:
        raise SkillError(f"Write {text!r} like 2026-03-02 09:00, in 24 hours.", "invalid_arguments", ["time"]) from None


@cache
def known_zones() -> dict[str, str]:
    zones = sorted(available_timezones())
    # Etc/GMT+8 is eight hours behind Greenwich, so the short name "GMT+8" would mislead.
    cities = {name.rpartition("/")[2].lower(): name for name in zones if not name.startswith("Etc/")}
    return {"beijing": "Asia/Shanghai", **cities, **{name.lower(): name for name in zones}}


def zone(name: str, field: str) -> ZoneInfo:
    key, zones = name.strip().lower().replace(" ", "_"), known_zones()
    if key not in zones:
        close = dict.fromkeys(zones[match] for match in difflib.get_close_matches(key, zones, cutoff=0.8))
        message = f"Unknown time zone {name!r}. Use an IANA name such as {' or '.join(close) or 'Asia/Shanghai'}."
        raise SkillError(message, "invalid_arguments", [field])
    return ZoneInfo(zones[key])
