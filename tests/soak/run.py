"""The soak itself. The seed fixes the calls and the upsets; how they interleave is up to the machine."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter
from random import Random

import psutil

from harness import eventually, workers_of
from soak.clients import LEGACY, MODERN, Http, Stdio
from soak.gauges import Gauges
from soak.ledger import RUINOUS, Entry, Ledger
from soak.world import World

_MODES = {"plain": 142, "nap": 8, "nest": 12, "leak": 20, "raise": 8, "invalid": 6, "big": 2, "burn": 1, "cancel": 1}
_CHANGES = {"edit": 4, "spoil": 3, "rename": 2, "delete": 1, "check_out": 1, "change_grant": 3, "rotate_secret": 1}
_FAULTS = {"kill": 4, "drop": 2, "half_save": 1, "squat": 1, "burst": 1, "stall": 1, "abandon": 1}
UPSETS = _CHANGES | _FAULTS | dict.fromkeys(RUINOUS, 1)
_CALLS_PER_UPSET = 100
_CALLS_AT_ONCE = 4
_FATES_KEPT = 8
_PATIENCE_SECONDS = 90
# A server gives freed memory back every 5 s. An earlier reading counts megabytes that it no longer uses.
_REST_SECONDS = 6


class Soak:
    def __init__(self, home, seed, calls_per_upset=_CALLS_PER_UPSET):
        self._calls_per_upset = calls_per_upset
        self._home = home
        self._calls, self._chaos = Random(f"calls {seed}"), Random(f"chaos {seed}")
        self._modes, self._kinds = _dealt(self._calls, _MODES), _dealt(self._chaos, UPSETS)
        self._world = World(home, Random(f"world {seed}"))
        self._ledger = Ledger(self._world)
        self._tickets = itertools.count(1)
        self._upsets = Counter()
        self._flying = {}
        self._left = 0
        self._upsetting = asyncio.Lock()
        self._unfinished_requests = []

    async def run(self, calls, rounds):
        """The figures, and the failed checks with their cases."""
        home, hear, began = self._home, self._ledger.hear, time.monotonic()
        async with home.http(command=home.command) as (web, url), home.process() as old, home.process() as new:
            self._url = url
            self._servers = {"http": web, f"stdio {LEGACY}": old, f"stdio {MODERN}": new}
            self._web = [await Http(url, era, hear).open() for era in (LEGACY, MODERN) * 2]
            self._clients = [await Stdio(old, LEGACY, hear).open(), await Stdio(new, MODERN, hear).open(), *self._web]
            gauges = Gauges(self._servers, home.state)
            for number in range(rounds):
                self._left = calls * (number + 1) // rounds - calls * number // rounds
                lanes = [self._lane(client) for client in self._clients for _ in range(_CALLS_AT_ONCE)]
                await asyncio.gather(*lanes, self._visit((LEGACY, MODERN)[number % 2]))
                await self._rest(gauges)
            await self._check_recovery()
            for client in self._clients:
                await client.close()
        figures = self._ledger.judge() | {"upsets": self._upsets, "seconds": round(time.monotonic() - began)}
        if growing := gauges.still_growing():
            self._ledger.faults["does not level off"] = growing
        return figures | {" ".join(key): values for key, values in gauges.readings.items()}, dict(self._ledger.faults)

    async def _lane(self, client):
        while self._left > 0 and "no end to a call" not in self._ledger.faults:
            self._left -= 1
            name, mode = self._calls.choice(self._world.slots).name, next(self._modes)
            if self._left % self._calls_per_upset == 0:
                async with self._upsetting:
                    await self._upset()
            await self._call(client, name, mode)

    async def _call(self, client, name, mode):
        ticket, world = next(self._tickets), self._world
        entry = self._ledger.entries[ticket] = Entry(client.label, name, mode)
        arguments = {"ticket": ticket, "mode": {"invalid": 0, "cancel": "nap"}.get(mode, mode)}
        grant_changes = world.grant_changes
        task = asyncio.create_task(client.call(ticket, name, arguments))
        self._flying[task] = client, entry
        self._note_shared_fates(name)
        await asyncio.wait([task], timeout=ticket % 30 / 1000 if mode == "cancel" else _PATIENCE_SECONDS)
        del self._flying[task]
        if not task.done():
            if mode == "cancel":
                entry.is_abandoned = True
                await client.cancel(ticket)
            else:
                self._ledger.faults["no end to a call"].append(f"{ticket}: {entry}")
            task.cancel()
        elif not task.cancelled():
            task.result()
            entry.is_revoked = world.revoked == name and world.grant_changes == grant_changes
            entry.is_revoked &= not world.is_config_broken  # The last good one may be older than the revocation.
        return entry

    def _note_shared_fates(self, name):
        """Let a skill's calls in flight end with the code of any among them that ruins its worker."""
        together = [entry for _, entry in self._flying.values() if entry.name == name]
        fates = {RUINOUS[entry.mode] for entry in together if entry.mode in RUINOUS}
        if not fates:
            return
        for entry in together:
            entry.shared_fates = (*fates, *entry.shared_fates)[:_FATES_KEPT]

    async def _upset(self):
        kind, slot = next(self._kinds), self._chaos.choice(self._world.slots)
        which, mends = self._chaos.randrange(1 << 30), self._chaos.random() < 0.3
        self._upsets[kind] += 1
        # Or most calls would end up going to skills that are not there.
        if mends and (unsound := [each for each in self._world.slots if not each.is_sound]):
            self._world.edit(unsound[which % len(unsound)])
        client = self._clients[which % len(self._clients)]
        if kind in _CHANGES:
            getattr(self._world, kind)(slot)
        elif kind in RUINOUS:
            await self._call(client, slot.name, kind)
        else:
            await getattr(self, f"_upset_{kind}")(which, client, slot)

    async def _upset_kill(self, which, client, slot):
        workers = [worker for server in self._servers.values() for worker in workers_of(server)]
        with contextlib.suppress(psutil.NoSuchProcess, ZeroDivisionError):
            workers[which % len(workers)].kill()

    async def _upset_drop(self, which, client, slot):
        client = self._web[which % len(self._web)]
        await self._drop(client)
        await client.open()

    async def _upset_half_save(self, which, client, slot):
        await self._world.save_broken_config()

    async def _upset_squat(self, which, client, slot):
        owner = self._world.slots[0]
        self._world.edit(owner)
        answers = (await self._call(client, owner.name, "plain")).answers
        if answers and answers[0][0] == "ok":  # It has run, and so owns its data.
            with self._world.squatted(owner):
                await self._call(client, owner.name, "plain")

    async def _upset_burst(self, which, client, slot):
        await asyncio.gather(*(self._call(client, slot.name, "burn") for _ in range(10)))

    async def _upset_stall(self, which, client, slot):
        stdio = self._clients[which % 2]
        await asyncio.gather(stdio.stall(0.3), *(self._call(stdio, slot.name, "big") for _ in range(20)))

    async def _upset_abandon(self, which, client, slot):
        """Leave sessions open, and a request unfinished."""
        stranger = Http(self._url, LEGACY, self._ledger.hear)
        for _ in range(8):
            await stranger.open()
        await stranger.close()
        self._unfinished_requests.append(await stranger.begin_request())

    async def _drop(self, client):
        for task, (its_client, entry) in self._flying.items():
            if its_client is client and task.cancel():
                entry.is_abandoned = True
        await client.close()

    async def _visit(self, era):
        """A stdio client takes its server with it, so the one that is dropped has a server of its own."""
        async with self._upsetting, self._home.process() as server:  # No server starts with a broken config.
            client = await Stdio(server, era, self._ledger.hear).open()
            names = [slot.name for slot in self._world.slots[:2]]
            await self._call(client, names[0], "plain")
            calls = [asyncio.create_task(self._call(client, name, "nap")) for name in names * 2]
            await asyncio.sleep(0.01)
            await self._drop(client)
            await asyncio.gather(*calls)
            self._upsets["drop on stdio"] += 1

    async def _rest(self, gauges):
        """With every worker timed out, whatever a server still holds is its own or has leaked."""
        for client in self._web:
            await client.close()
        while self._unfinished_requests:
            self._unfinished_requests.pop().abort()
        self._world.configure(idle_timeout=0.01)
        try:
            await eventually(gauges.is_at_rest)
        except TimeoutError:
            self._ledger.faults["a worker or its folder stays"].append(list(self._home.state.glob("tmp/*")))
        await asyncio.sleep(_REST_SECONDS)
        gauges.read()
        self._world.configure()

    async def _check_recovery(self):
        if self._world.revoked:
            self._world.change_grant(None)
        due = {slot.name: self._world.edit(slot) for slot in self._world.slots}
        for client, (name, version) in itertools.product(self._clients[:3], due.items()):
            for _ in range(5):  # A call waits only so long for an edit to import.
                entry = await self._call(client, name, "plain")
                if entry.answers and entry.answers[0][:2] == ("ok", f"1.0.{version}"):
                    break
                await asyncio.sleep(1)
            entry.version_due = version


def _dealt(random, counts):
    """As from a deck of cards, so that a short run sees every kind."""
    while True:
        yield from random.sample(list(counts), sum(counts.values()), counts=counts.values())
