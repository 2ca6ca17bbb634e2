"""The server's view of one worker: its life, and the jobs in it.

Its `Program` is the skill's code and sandbox, and a `Job` is one attempt at a call. The pool adds and removes jobs. A
nested call is one that a running skill makes to another skill.
"""

import itertools
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import anyio

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.platforms.current import launcher
from skillrack.platforms.reaper import Reaper
from skillrack.problems import Problem, printable
from skillrack.runtime import messages
from skillrack.runtime.denials import UNNAMED_DENIAL
from skillrack.workers.background import Background
from skillrack.workers.frames import encode_call, encode_frame, parse_frame
from skillrack.workers.job import Job
from skillrack.workers.process import WorkerProcess
from skillrack.workers.program import ImportFault, Program

# Time for a stopped handler's `finally` blocks.
_GRACE_SECONDS = 0.2
_MAX_NESTED_CALLS_AT_ONCE = 1024


class Worker:
    """A process that runs one program's jobs, several at a time.

    It starts, becomes ready once the code is imported, is retired when it must take no more jobs, and is then killed.
    It is the `PipeListener` of its process, so the pipes call `line_received` and the `process_` and `pipes_` methods.
    """

    def __init__(
        self, program: Program, reaper: Reaper, background: Background, on_change: Callable[["Worker"], None]
    ) -> None:
        """Starts the process soon. `on_change` is told when it may have become idle, begun a nested call, or died."""
        self.program = program
        self.process = WorkerProcess(program, reaper, listener=self)
        self.jobs: dict[int, Job] = {}
        self.is_ready = False
        self.is_retired = False
        self.is_dead = False
        self.born = time.monotonic()
        self.last_used = self.born
        self.closed = anyio.Event()
        """Set once it is dead and its process has gone."""
        self._background = background
        self._on_change = on_change
        self._job_ids = itertools.count()
        self._is_spawned = False
        self._reached_skill_code = False
        """Whether it got as far as the skill's code. Until then, a failure is not the skill's."""
        self._stopping: set[int] = set()
        """The cancelled jobs that still have time to clean up."""
        self._cancelled_began: dict[int, float] = {}
        """When each cancelled job began, for `_on_stopping`. A busy worker may send `Stopping` after the grace time."""
        background.start(self._run)

    @property
    def waits_on_callee(self) -> bool:
        return any(job.nested_call_count for job in self.jobs.values())

    def add(self, job: Job) -> int:
        """Take a job on, and return the id to `remove` it by."""
        job_id = next(self._job_ids)
        self.jobs[job_id] = job
        job.stage = "starting"
        if self.is_ready:
            self._begin(job_id, job)
        return job_id

    def remove(self, job_id: int) -> None:
        """Take a job out, finished or not. Unfinished work cannot be trusted to stop, so it costs the process."""
        job = self.jobs.pop(job_id)
        job.close()
        self.last_used = time.monotonic()
        if job.ending is None:
            if self.is_ready:
                self._cancel(job_id, job)
            elif not self.jobs:  # Nobody waits for the import any more, and it may never end.
                self.is_retired = True
        self._check_idle()

    def retire(self) -> None:
        """Take no more jobs, and end when the present ones have."""
        self.is_retired = True
        self._check_idle()

    def kill(self, ending: Exception | None = None) -> None:
        """End the process now. Its unfinished jobs raise `ending`."""
        if self.is_dead:
            return
        self.is_dead = True
        self.is_retired = True
        self.process.kill()
        if not self._is_spawned:
            self.closed.set()
        for job in self.jobs.values():
            if job.ending is None:
                job.end(ending or SkillError("The server is shutting down. Try again.", code="unavailable"))
        self._on_change(self)

    # Starting

    async def _run(self) -> None:
        """Start the process, then answer its sandbox's requests, such as for connections, until it is killed."""
        if self.is_dead:
            return
        self._is_spawned = True
        try:
            with anyio.CancelScope(shield=True):  # A half-started process would be nobody's to end.
                await self.process.spawn()
        except OSError as error:
            self._fail_to_spawn(error)
            self.closed.set()
        if self.process.sandbox:
            await self.process.sandbox.serve()

    def process_started(self, pid: int) -> None:
        try:
            self.process.adopt(pid)  # From here on, it and its children are sure to end with the server.
        except OSError as error:
            self._fail_to_spawn(error)
        if self.is_dead:  # `kill` may have been called before there was a process to kill.
            self.process.kill()
        else:
            self.process.send_start()

    def _on_started(self, message: messages.Started | messages.CannotStart) -> None:
        if self._reached_skill_code:
            raise ValueError("a worker starts once")
        if message["type"] == "cannot_start":
            self._fail_to_start(message["reason"])
        else:
            self._reached_skill_code = True

    def _on_imported(self, message: messages.Ready | messages.ImportFailed) -> None:
        if self.is_ready:
            raise ValueError("a worker imports once")
        if message["type"] == "fault":
            reason = self.process.explain_refused_connections(since=self.born) or message["reason"]
            self._fail_to_import(message["file"], message["line"], reason)
            return
        self.is_ready = True
        self.program.on_import(None)  # There was no problem.
        for job_id, job in self.jobs.items():
            self._begin(job_id, job)

    # Running jobs

    def line_received(self, line: bytes | bytearray) -> None:
        if self.is_dead:
            return
        message = parse_frame(line)
        if message["type"] == "done" or message["type"] == "failed":
            self._on_ended(message)
        elif message["type"] == "progress":
            self._on_progress(message)
        elif message["type"] == "nested_call":
            self._on_nested_call(message)
        elif message["type"] == "stopping":
            self._on_stopping(message)
        elif message["type"] == "started" or message["type"] == "cannot_start":
            self._on_started(message)
        else:
            self._on_imported(message)

    def _begin(self, job_id: int, job: Job) -> None:
        job.stage = "running"
        job.began = time.monotonic()
        if job.arguments_json is None:  # A probe, which only asks whether the code imports.
            job.end(messages.DoneWithData(type="done", id=job_id, data=None))
        else:
            self.process.pipes.send(encode_call(job_id, job.details, job.arguments_json))

    def _unfinished_job(self, job_id: int) -> Job | None:
        job = self.jobs.get(job_id)
        if job is None or job.ending is not None:
            return None
        return job

    def _on_ended(self, message: messages.Done | messages.Failed) -> None:
        job = self._unfinished_job(message["id"])
        if job is None:
            self._end_grace(message["id"])
            return
        if message["type"] == "failed" and self.process.sandbox:
            _explain_failure(message, self.process.explain_refused_connections(since=job.began))
        job.end(message)

    def _on_progress(self, message: messages.Progress) -> None:
        job = self._unfinished_job(message["id"])
        if job:
            job.add_progress(message)

    def _on_nested_call(self, message: messages.NestedCall) -> None:
        job = self._unfinished_job(message["id"])
        if job is None:
            error = SkillError("The call that this context belongs to has ended.")
            self._send_outcome(message, {"error": error.to_json()})
        elif job.nested_call_count >= _MAX_NESTED_CALLS_AT_ONCE:
            error = SkillError(f"More than {_MAX_NESTED_CALLS_AT_ONCE} nested calls at once.", code="budget_exceeded")
            self._send_outcome(message, {"error": error.to_json()})
        else:
            job.nested_call_count += 1
            self._background.start(partial(self._make_nested_call, job, message))
            self._on_change(self)

    async def _make_nested_call(self, job: Job, message: messages.NestedCall) -> None:
        try:
            outcome = await job.make_nested_call(message["name"], message["arguments"])
            if outcome is not None:
                self._send_outcome(message, outcome)
        finally:
            job.nested_call_count -= 1

    def _send_outcome(self, call: messages.NestedCall, outcome: dict[str, Any]) -> None:
        reply = messages.NestedOutcome(type="nested_outcome", number=call["number"], outcome=outcome)
        self.process.pipes.send(encode_frame(reply))

    # Cancelling jobs

    def _cancel(self, job_id: int, job: Job) -> None:
        self.is_retired = True
        self._stopping.add(job_id)
        self._cancelled_began[job_id] = job.began
        self.process.pipes.send(encode_frame(messages.Cancel(type="cancel", id=job_id)))
        self._background.call_later(_GRACE_SECONDS, partial(self._end_grace, job_id))

    def _on_stopping(self, message: messages.Stopping) -> None:
        """End the processes that a cancelled job started. With no other job, the whole tree goes shortly anyway."""
        tree = self.process.tree
        if self.jobs and tree and message["id"] in self._cancelled_began:
            began = self._cancelled_began.pop(message["id"])
            thread = int(message["thread"])  # JSON Schema takes 1.0 for an integer.
            launcher().kill_children_of_thread(tree.leader, thread, since=began)

    def _end_grace(self, job_id: int) -> None:
        self._stopping.discard(job_id)
        self._check_idle()

    def _check_idle(self) -> None:
        """If there are no jobs, end a retired worker, or tell the pool that this one is free."""
        if self.jobs:
            return
        if self.is_retired and not self._stopping:
            self.kill()
        else:
            self._on_change(self)

    # Ending

    def pipes_broken(self, how: str) -> None:
        if self.is_dead:
            return
        how = self.process.describe_exit() or how
        if self.is_ready:
            advice = "It may have done part of its work. The next call starts it afresh."
            self.kill(SkillError(f"The process of {self.program.name} {how}. {advice}", code="crashed"))
        elif self._reached_skill_code:
            self._fail_to_import(self.program.entry_file, 1, f"the process {how} while importing this", crashed=True)
        else:
            self._fail_to_start(f"its process {how}")

    def process_exited(self) -> None:
        self.is_retired = True
        self.process.clean_up()

    def pipes_closed(self) -> None:
        self.closed.set()

    def _fail_to_spawn(self, error: OSError) -> None:
        self.kill(SkillError(f"No worker could be started: {error.strerror}. Try again later.", code="unavailable"))

    def _fail_to_start(self, reason: str) -> None:
        """End a worker that never reached the skill's code. It is not tried again without the sandbox."""
        where = " in the sandbox" if self.process.sandbox else ""
        message = f"The worker of {self.program.name} cannot start{where}: {reason}."
        self.kill(SkillError(f"{message} None of its code ran. Ask the user to run: skillrack doctor", "unavailable"))

    def _fail_to_import(self, file: str, line: int | None, reason: str, *, crashed: bool = False) -> None:
        def clean(text: str) -> str:
            return printable(self.program.redact(text))[: limits.MESSAGE_CHARS]

        problem = Problem(clean(file), line, clean(reason), self.program.name)
        self.program.on_import(problem)
        self.kill(ImportFault(problem, crashed=crashed))


def _explain_failure(failure: messages.Failed, refused_connections: str | None) -> None:
    """Add to a confined job's failure what only the server knows: refused connections, and the platform's limits.

    Client libraries bury a refused connection in errors of their own, so the worker cannot name it.
    """
    error = failure["error"]
    if refused_connections and error["code"] in ("skill_error", "permission_denied", "unavailable"):
        message = refused_connections
        if not error["message"].startswith(UNNAMED_DENIAL):
            message += f" {error['message']}"
        error = messages.Error(code="permission_denied", message=message)
        failure["error"] = error
        failure["retry"] = False
    error["message"] += launcher().explain_failure(error["message"] + failure["detail"])
