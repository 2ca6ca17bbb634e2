"""Carries out the operator's decision on what was cut off: to run it again, or to count it as done."""

import time
from dataclasses import dataclass

from skillrack.store.run import Run
from skillrack.store.runs import NEEDS_DECISION, RunStore
from skillrack.store.sweep import sweep
from skillrack.store.tables import effect_keys, runs


@dataclass(frozen=True)
class Settled:
    """What one decision has changed."""

    effects: list[Run]
    """The calls that may now run again, or that now count as done."""
    workflows: list[Run]
    """The durable runs that now wait for a server to go on with them."""


def settle(run_store: RunStore, call_id: str, *, retry: bool) -> Settled:
    """Settle a call, the calls below it, and the durable runs that those have stopped. Raises `StoreError`."""
    sweep(run_store.store)
    stopped = run_store.select(NEEDS_DECISION)
    meant = [run for run in stopped if call_id in (run.call_id, *run.callers.split())]
    ids: set[str] = set()
    for run in meant:
        ids.add(run.call_id)
        ids.update(run.callers.split())
    effects = [run for run in meant if run.state is None]
    workflows = [run for run in stopped if run.state and run.call_id in ids]

    with run_store.store.writing(is_synced=True) as connection:

        def update(run: Run, **values: object) -> None:
            is_unchanged = (runs.c.call_id == run.call_id) & (runs.c.status == run.status)
            connection.execute(runs.update().where(is_unchanged).values(updated_at=time.time(), **values))

        for run in effects:
            if retry:
                connection.execute(effect_keys.delete().where(effect_keys.c.call_id == run.call_id))
            else:
                update(run, status="skipped")
        for run in workflows:
            update(run, status="running", server_id=None, outcome=None, is_cancel_wanted=False)
    return Settled(effects, workflows)
