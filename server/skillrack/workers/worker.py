"""The server's view of one worker: its life, and the jobs in it.

Its `Program` is the skill's code and sandbox, and a `Job` is one attempt at a call. The pool adds and removes jobs. A
nested call is one that a running skill makes to another skill.
"""

import itertools
import time
from collections.abc import Callable
from functools import partial

import anyio

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.platforms.current import launcher
from skillrack.problems import Problem, printable
from skillrack.runtime import messages
from skillrack.workers.background import Background
from skillrack.workers.frames import encode_call, encode_frame, parse_frame
from skillrack.workers.job import Job
from skillrack.workers.nested import NestedCalls
from skillrack.workers.nursery import Nursery
from skillrack.workers.process import WorkerProcess
from skillrack.workers.program import ImportFault, Program
from skillrack.workers.refusals import explain_failure

# Time for a stopped handler's `finally` blocks.
_GRACE_SECONDS = 0.2
# Time for the calls in flight to finish, once something has been taken from their worker.
_REVOCATION_SECONDS = 2.0


class Worker:
    """A process that runs one program's jobs, several at a time.

    It starts, becomes ready once the code is imported, is retired when it must take no more jobs, and is then killed.
    It is the `PipeListener` of its process, so the pipes call `line_received` and the `process_` and `pipes_` methods.
    """

    def __init__(
        self,
        program: Program,
        nursery: Nursery,
        background: Background,
        on_change: Callable[["Worker"], None],
    ) -> None:
        """Starts the process soon. `on_change` is told of all that may make room for a job, or for another worker."""
        self.program = program
        self.process = WorkerProcess(program, nursery, listener=self)
        self.jobs: dict[int, Job] = {}
        self.handed_back: list[Job] = []
        """The jobs that it was too busy to begin, until the pool has taken them."""
        self.secrets: set[tuple[str, str]] = set()
        """The name and value of each secret that it has been sent, or has a placeholder for."""
        self.revocation: SkillError | None = None
        self.is_ready = False
        self.is_computing = False
        self.is_draining = False
        """Whether it takes no calls for now, so that it may go idle and make room for another skill."""
        self.is_retired = False
        self.is_dead = False
        self.born = time.monotonic()
        self.last_used = self.born
        self.closed = anyio.Event()
        """Set once it is dead and its process has gone."""
        self._background = background
        self._nested_calls = NestedCalls(self.process.pipes.send, background)
        self._on_change = on_change
        self._job_ids = itertools.count()
        self._room: int | None = None
        """How many more calls it takes, or None for any number."""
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

    def has_room_for(self, job: Job) -> bool:
        if job.is_probe:
            return True
        return self._room != 0 and not self.is_draining

    def add(self, job: Job) -> int:
        """Take a job on, and return the id to `remove` it by."""
        job_id = next(self._job_ids)
        self.jobs[job_id] = job
        job.stage = "starting"
        job.admitted = time.monotonic()
        job.stderr_tail = self.process.output.tail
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

    def revoke(self, error: SkillError) -> None:
        """End it shortly, whatever it is doing. The jobs that have not finished by then raise `error`."""
        if self.revocation:
            return
        self.revocation = error
        if not self.is_ready:
            self.kill(error)
            return
        self.retire()
        self._background.call_later(_REVOCATION_SECONDS, partial(self.kill, error))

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
            self.pipes_closed()
        await self.process.serve()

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
        self.last_used = time.monotonic()
        self._on_change(self)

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
        elif message["type"] == "full":
            self._on_full(message)
        elif message["type"] == "room":
            self._on_room(message)
        elif message["type"] == "worn_out":
            self.retire()
        elif message["type"] == "started" or message["type"] == "cannot_start":
            self._on_started(message)
        else:
            self._on_imported(message)

    def _begin(self, job_id: int, job: Job) -> None:
        job.stage = "running"
        job.began = time.monotonic()
        if job.arguments_json is None:  # A probe, which only asks whether the code imports.
            job.end(messages.DoneWithData(type="done", id=job_id, data=None))
            return
        if self._room:
            self._room -= 1
        if len(self.jobs) > 1:
            for running in self.jobs.values():
                running.has_shared_worker = True
        self.secrets.update(job.details["secrets"].items())
        details = job.details
        if self.process.relay:
            details = details.copy()
            details["secrets"] = self.process.relay.placeholders.conceal(details["secrets"])
        self.process.pipes.send(encode_call(job_id, details, job.arguments_json))

    def _on_full(self, message: messages.Full) -> None:
        """Take back the jobs that the worker has not begun."""
        self._room = 0
        self.is_computing = bool(message["is_computing"])
        self.process.pipes.send(encode_frame(messages.Resume(type="resume")))
        for job_id, job in list(self.jobs.items()):
            if job_id >= message["id"] and job.ending is None:
                del self.jobs[job_id]
                job.stage = "queued"
                job.has_shared_worker = False
                self.handed_back.append(job)
        self._on_change(self)
        self._check_idle()

    def _on_room(self, message: messages.Room) -> None:
        self.is_computing = bool(message["is_computing"])
        if message["calls"] is None:
            self._room = None
        elif self._room is not None:
            self._room += max(0, int(message["calls"]))
        self._on_change(self)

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
        sandbox = self.process.sandbox
        if sandbox and message["type"] == "failed":
            explain_failure(message, job, sandbox.network_filter)
        elif sandbox and self.program.runs_programs:
            job.refused_hosts = sandbox.network_filter.refused_since(job.began)
        job.end(message)

    def _on_progress(self, message: messages.Progress) -> None:
        job = self._unfinished_job(message["id"])
        if job:
            job.add_progress(message)

    def _on_nested_call(self, message: messages.NestedCall) -> None:
        self._nested_calls.start(message, self._unfinished_job(message["id"]))
        self._on_change(self)

    # Cancelling jobs

    def _cancel(self, job_id: int, job: Job) -> None:
        self.process.pipes.send(encode_frame(messages.Cancel(type="cancel", id=job_id)))
        if self.program.is_server and anyio.current_time() < job.deadline:
            return  # MCP has its own way to cancel, and a server may keep state. Only one that hangs is ended.
        self.is_retired = True
        self._stopping.add(job_id)
        self._cancelled_began[job_id] = job.began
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
        self._on_change(self)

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

        if self.program.skill:  # The problem is also shown where no call adds the whole command.
            reason = reason.replace("`skillrack grant`", f"`skillrack grant {self.program.name}`")
        problem = Problem(clean(file), line, clean(reason), self.program.name)
        self.program.on_import(problem)
        self.kill(ImportFault(problem, crashed=crashed))
