"""Reads and writes runs and their keys, which all the servers on one call log share."""

import json
import re
import time
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from skillrack.store.database import Store, StoreError
from skillrack.store.run import EffectKey, Run, Status
from skillrack.store.sweep import sweep
from skillrack.store.tables import approvals, effect_keys, runs

IS_RUNNING = runs.c.status == "running"
_IS_ONCE_KEY = effect_keys.c.workflow_call_id.is_(None)
_HOLDS_KEY = sa.exists().where(effect_keys.c.call_id == runs.c.call_id)
NEEDS_DECISION = runs.c.status.in_(["interrupted", "cancelled"]) & (_HOLDS_KEY | runs.c.state.is_not(None))
"""The condition that a run waits for `skillrack resume`."""


class RunStore:
    """One server's access to the tables `runs` and `effect_keys`. Every method blocks, and can raise `StoreError`."""

    def __init__(self, store: Store, server_id: str) -> None:
        self.store = store
        self._server_id = server_id

    def select(self, *conditions: sa.ColumnElement[bool]) -> list[Run]:
        awaits_approval = sa.exists().where(approvals.c.call_id == runs.c.call_id, is_undecided())
        query = sa.select(runs, awaits_approval.label("awaits_approval"))
        with self.store.reading() as connection:
            rows = connection.execute(query.where(*conditions).order_by(runs.c.started_at))
            return [Run(**row._asdict()) for row in rows]

    def hold_presence(self) -> None:
        self.store.hold_presence(self._server_id)

    def get(self, call_id: str) -> Run | None:
        """A run, which is no longer "running" if its server has died and no other can go on with it."""
        found = self.select(runs.c.call_id == call_id)
        is_elsewhere = found and found[0].status == "running" and found[0].server_id != self._server_id
        if is_elsewhere and sweep(self.store):
            found = self.select(runs.c.call_id == call_id)
        return found[0] if found else None

    def ids_with_prefix(self, prefix: str) -> list[str]:
        """The ids of up to two matching runs, which is enough to tell whether the prefix is ambiguous."""
        if not re.fullmatch("[0-9a-f]+", prefix):
            return []
        with self.store.reading() as connection:
            return list(connection.scalars(sa.select(runs.c.call_id).where(runs.c.call_id.startswith(prefix)).limit(2)))

    def holder_of(self, digest: str) -> tuple[str, str] | None:
        """The id and the request hash of the call that holds a key, if one does."""
        query = sa.select(effect_keys.c.call_id, effect_keys.c.request_hash).where(effect_keys.c.digest == digest)
        with self.store.reading() as connection:
            row = connection.execute(query).first()
        return None if row is None else (row.call_id, row.request_hash)

    def begun_steps(self, call_id: str) -> list[Run]:
        """The steps of a durable run that have begun, and are not known to have ended."""
        holders = sa.select(effect_keys.c.call_id).where(effect_keys.c.workflow_call_id == call_id)
        return self.select(runs.c.call_id.in_(holders), runs.c.status.not_in(["ended", "skipped"]))

    def begin(self, run: Run, keys: list[EffectKey]) -> bool:
        """Store a run and give it its keys. If another call holds its `once_per` key, store nothing and return False.

        That key comes first.
        """
        self.hold_presence()
        with self.store.writing(is_synced=True) as connection:
            insert = self.store.database.insert_statement
            for key in keys:
                claim = insert(effect_keys).values(call_id=run.call_id, **asdict(key))
                if key.workflow_call_id:
                    self._check_still_mine(connection, key.workflow_call_id)
                    connection.execute(claim.on_conflict_do_nothing())  # An earlier attempt of this call may hold it.
                elif connection.execute(claim.on_conflict_do_nothing().returning(effect_keys.c.digest)).first() is None:
                    return False
            self.put(connection, run)
        return True

    def put(self, connection: sa.Connection, run: Run) -> None:
        """Add a run. One that has waited for an answer is there already, and gets its new state if it is still ours."""
        insert = self.store.database.insert_statement(runs).values(run.to_row())
        is_ours = self._is_mine(run.call_id) & IS_RUNNING
        upsert = insert.on_conflict_do_update(index_elements=["call_id"], set_={"state": run.state}, where=is_ours)
        if connection.execute(upsert.returning(runs.c.call_id)).first() is None:
            raise StoreError("another server has taken this run over")

    def add_ended(self, run: Run) -> None:
        with self.store.writing() as connection:
            connection.execute(runs.insert().values(run.to_row()))

    def free_once_key(self, call_id: str) -> None:
        with self.store.writing() as connection:
            connection.execute(effect_keys.delete().where(effect_keys.c.call_id == call_id, _IS_ONCE_KEY))

    def finish(self, call_id: str, status: Status, outcome: str | None, *, can_resume: bool) -> bool:
        """Store how a run of this server has ended. Returns False if another server has taken it over."""
        values = {"status": status, "outcome": outcome, "news": None, "answers": None, "updated_at": time.time()}
        if not can_resume:
            values["state"] = None
        with self.store.writing() as connection:
            if not connection.execute(runs.update().where(self._is_mine(call_id)).values(values)).rowcount:
                return False
            is_its_step = effect_keys.c.workflow_call_id == call_id
            if can_resume:
                is_step = runs.c.call_id.in_(sa.select(effect_keys.c.call_id).where(is_its_step))
                is_cut_off = is_step & IS_RUNNING & runs.c.state.is_(None)
                connection.execute(runs.update().where(is_cut_off).values(status="interrupted"))
            else:
                forget_steps(connection, is_its_step)
        return True

    def forget_finished_steps(self, digests: Collection[str]) -> None:
        with self.store.writing() as connection:
            for digest in digests:
                forget_steps(connection, effect_keys.c.digest == digest)

    def exchange(self, news_by_id: dict[str, str]) -> list[Run]:
        """Store the news of this server's runs. Return those of its runs that have answers or are to be cancelled."""
        self.hold_presence()
        if news_by_id:
            with self.store.writing() as connection:
                for call_id, news in news_by_id.items():
                    update = runs.update().where(self._is_mine(call_id), IS_RUNNING)
                    connection.execute(update.values(news=news, updated_at=time.time()))
        has_mail = runs.c.is_cancel_wanted | runs.c.answers.is_not(None)
        return self.select(IS_RUNNING, runs.c.server_id == self._server_id, has_mail)

    def answer(self, call_id: str, answers: dict[str, Any]) -> None:
        """Leave the user's answers for a run's server. One to a question that is not open is ignored."""
        is_wanted = (runs.c.call_id == call_id) & IS_RUNNING
        with self.store.writing() as connection:
            row = connection.execute(runs.select().where(is_wanted).with_for_update()).first()
            if row is None:
                return
            run = Run(**row._asdict())
            wanted = {key: answers[key] for key in run.open_questions if key in answers}
            all_answers = json.loads(run.answers or "{}") | wanted
            connection.execute(runs.update().where(is_wanted).values(answers=json.dumps(all_answers)))

    def request_cancel(self, call_id: str) -> None:
        """Ask the servers of a run, and of those below it, to stop them. One that has no server ends here."""
        is_meant = (runs.c.call_id == call_id) | runs.c.callers.contains(call_id)
        has_no_server = IS_RUNNING & runs.c.server_id.is_(None)
        is_stopped = (runs.c.status == "interrupted") & runs.c.state.is_not(None)
        with self.store.writing() as connection:
            connection.execute(runs.update().where(IS_RUNNING, is_meant).values(is_cancel_wanted=True))
            cancelled = {"status": "cancelled", "state": None, "outcome": None, "news": None, "updated_at": time.time()}
            connection.execute(runs.update().where(has_no_server | is_stopped, is_meant).values(cancelled))

    def note_joined(self, call_id: str) -> None:
        with self.store.writing() as connection:
            connection.execute(runs.update().where(runs.c.call_id == call_id).values(is_joined=True))

    def erase_outcome(self, call_id: str) -> None:
        """Erase what a run answered, unless a repeat of it may still be waiting for that."""
        with self.store.writing() as connection:
            connection.execute(runs.update().where(runs.c.call_id == call_id, ~runs.c.is_joined).values(outcome=None))

    def ownerless(self) -> list[Run]:
        """The runs that wait for a server to take them over."""
        sweep(self.store)
        return self.select(IS_RUNNING, runs.c.server_id.is_(None))

    def has_runs_elsewhere(self) -> bool:
        """Whether another server has a run that would be left to take over if it died."""
        is_elsewhere = runs.c.server_id != self._server_id
        query = sa.select(runs.c.call_id).where(IS_RUNNING, is_elsewhere, runs.c.state.is_not(None)).limit(1)
        with self.store.reading() as connection:
            return connection.scalar(query) is not None

    def take_over(self, call_id: str) -> bool:
        """Make an ownerless run this server's. Returns False if another was quicker."""
        self.hold_presence()
        update = runs.update().where(runs.c.call_id == call_id, IS_RUNNING, runs.c.server_id.is_(None))
        with self.store.writing() as connection:
            taken = connection.execute(update.values(server_id=self._server_id, news=None, answers=None))
            return bool(taken.rowcount)

    def can_go_on(self, call_id: str) -> bool:
        return bool(self.select(runs.c.call_id == call_id, runs.c.state.is_not(None)))

    def is_present(self, server_id: str) -> bool:
        with self.store.reading() as connection:
            return self.store.database.is_present(connection, server_id)

    def _is_mine(self, call_id: str) -> sa.ColumnElement[bool]:
        return (runs.c.call_id == call_id) & (runs.c.server_id == self._server_id)

    def _check_still_mine(self, connection: sa.Connection, workflow_call_id: str) -> None:
        """Refuse a step of a run that was taken over, as happens to a server that has been cut off from the log."""
        if connection.scalar(sa.select(runs.c.call_id).where(self._is_mine(workflow_call_id), IS_RUNNING)) is None:
            raise StoreError("another server has taken this run over")


def is_undecided() -> sa.ColumnElement[bool]:
    """The condition that an approval is pending, and has not expired."""
    return (approvals.c.status == "pending") & (approvals.c.expires_at > time.time())


def forget_steps(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Delete the steps' keys that meet a condition, with the runs that were stored only to hold them."""
    is_holder = runs.c.call_id.in_(sa.select(effect_keys.c.call_id).where(condition))
    connection.execute(runs.delete().where(is_holder, runs.c.state.is_(None), ~_HOLDS_KEY.where(_IS_ONCE_KEY)))
    connection.execute(effect_keys.delete().where(condition))


def prune_runs(store: Store, outcomes_before: float, states_before: float) -> None:
    """Erase old outcomes, and the states of runs that nobody has resumed. The keys of `once_per` stay for ever."""
    is_waited_for = IS_RUNNING & runs.c.server_id.is_not(None)
    is_abandoned = ~is_waited_for & runs.c.state.is_not(None) & (runs.c.updated_at < states_before)
    is_old = ~IS_RUNNING & (runs.c.updated_at < outcomes_before)
    live_workflows = sa.select(runs.c.call_id).where(runs.c.state.is_not(None)).correlate(None)
    is_idle_step = effect_keys.c.workflow_call_id.is_not(None) & effect_keys.c.workflow_call_id.not_in(live_workflows)
    with store.writing() as connection:
        connection.execute(runs.update().where(is_abandoned).values(status="interrupted", state=None, news=None))
        forget_steps(connection, is_idle_step)
        connection.execute(runs.update().where(is_old, runs.c.outcome.is_not(None)).values(outcome=None))
        # An ended run is not needed to refuse a repeat. Any other is, so that the operator can still settle it.
        is_needed = runs.c.state.is_not(None) | (_HOLDS_KEY & (runs.c.status != "ended"))
        connection.execute(runs.delete().where(is_old, ~is_needed))
