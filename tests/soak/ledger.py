"""What was sent and heard, and whether it and the call log are as promised."""

import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field

# What the chaos can do to any call. The other codes need a cause.
_MISHAPS = {"crashed", "unavailable", "unknown_skill", "permission_denied"}
_EXPECTED = {
    "raise": "skill_error",
    "invalid": "invalid_arguments",
    "hoard": "skill_error",
    "fill": "too_large",
    "spawn": "too_large",
}
_SERVER_FAULTS = ("inside skillrack", "A reload failed", "never retrieved", "Exception in", "missing from the call log")
RUINOUS = {mode: _EXPECTED[mode] for mode in ("hoard", "fill", "spawn")}
"""The modes that cost a worker, with the code that its other calls may get."""


@dataclass(slots=True)
class Entry:
    client: str
    name: str
    mode: str
    is_abandoned: bool = False
    """Whether it was cancelled, or its client dropped. Then it may have no answer and no row."""
    is_revoked: bool = False
    """Whether its skill lacked the grant from before it was sent until after it was answered."""
    shared_fates: tuple = ()
    """The codes of the calls that were ruining a worker of the same skill while this one was in flight."""
    version_due: int | None = None
    answers: list = field(default_factory=list)


class Ledger:
    def __init__(self, world):
        self.entries = {}
        self.faults = defaultdict(list)
        self.redactions = self.notices = self._excused = 0
        self._world = world

    def hear(self, line):
        if self._world.has_secret(line):
            self.faults["a secret in an answer"].append(line[:300])
        self.redactions += b"[redacted]" in line
        self.notices += b'"notice":' in line
        message = json.loads(line)
        if "method" in message:
            return None
        if entry := self.entries.get(message["id"]):
            entry.answers.append(_gist(message))
        elif message["id"] != "hello":
            self.faults["an answer to no call"].append(line[:300])
        return message["id"]

    def judge(self):
        """Once the servers have stopped. Returns the figures."""
        home, outcomes = self._world.home, Counter()
        rows, count = self._rows()
        for ticket, entry in self.entries.items():
            its_rows = rows.pop(ticket, [])
            for check in self._failed_checks(ticket, entry, its_rows):
                self.faults[check].append(f"{ticket}: {entry}, rows {its_rows}")
            outcomes["abandoned" if entry.is_abandoned or not entry.answers else entry.answers[0][0]] += 1
        for ticket in rows:
            self.faults["a row for no call"].append(ticket)
        for file in (home.stderr_file, *home.state.rglob("*"), *home.user.rglob("*")):
            if file.is_file() and self._world.has_secret(file.read_bytes()):
                self.faults["a secret in a file"].append(str(file))
        for line in home.stderr.splitlines():
            if any(sign in line for sign in _SERVER_FAULTS):
                self.faults["a fault of the server's own"].append(line[:300])
        return {
            "calls": len(self.entries),
            "clients": Counter(entry.client for entry in self.entries.values()),
            "outcomes": outcomes,
            "answers and notices with a redaction": self.redactions,
            "answers from a last good version": self.notices,
            "answers to a stranger": sum(map(_is_from_stranger, self.entries.values())),
            "calls made without the grant": sum(entry.is_revoked for entry in self.entries.values()),
            "versions": self._world.version,
            "versions written too slowly": len(self._world.torn),
            "mixed answers excused by that": self._excused,
            "log rows": count,
            "log bytes a row": sum(file.stat().st_size for file in home.state.glob("calls.sqlite*")) // max(count, 1),
        }

    def _rows(self):
        rows, count = defaultdict(list), 0
        with closing(sqlite3.connect(self._world.home.state / "calls.sqlite")) as log:
            query = "SELECT parent_id, arguments, coalesce(error_code, status), version FROM calls"
            for parent, arguments, outcome, version in log.execute(query):
                count += 1
                # A call that is cancelled while it waits for a reload is logged without its arguments.
                if parent is None and (arguments or outcome != "cancelled"):
                    rows[json.loads(arguments or "{}").get("ticket")].append((outcome, version))
        return rows, count

    def _failed_checks(self, ticket, entry, rows):
        allowed = (0, 1) if entry.is_abandoned else (1,)
        if len(entry.answers) not in allowed:
            yield "not one answer"
        if len(rows) not in allowed:
            yield "not one row"
        if not entry.answers or (entry.is_abandoned and entry.answers[0][0] != "ok"):
            return
        outcome, version, data = entry.answers[0]
        if rows and rows[0] != (outcome, version):
            yield "the row is not the answer"
        if outcome not in {_EXPECTED.get(entry.mode, "ok"), *entry.shared_fates, *_MISHAPS}:
            yield "an outcome with no cause"
        if entry.is_revoked and outcome in ("ok", "skill_error"):
            yield "ran without its grant"
        if entry.version_due and (outcome, version) != ("ok", f"1.0.{entry.version_due}"):
            yield "the last edit does not serve"
        if outcome != "ok":
            return
        versions = {int(version.rpartition(".")[2]), *data["versions"]}
        if data["ticket"] != ticket:
            yield "another call's answer"
        if len(data.get("marks", ())) > 1:
            yield "another folder's data"
        if len(versions) > 1 or versions & self._world.broken:
            if versions & self._world.torn:
                self._excused += 1
            else:
                yield "not one sound version"


def _is_from_stranger(entry):
    return any(data and data.get("marks") == ["stranger"] for _, _, data in entry.answers)


def _gist(message):
    """The outcome, the version and the data."""
    if error := message.get("error"):
        return (error.get("data") or {}).get("code") or str(error), None, None
    envelope = message["result"]["structuredContent"]
    envelope.get("data", {}).pop("padding", None)
    return envelope["error"]["code"] if "error" in envelope else "ok", envelope["version"], envelope.get("data")
