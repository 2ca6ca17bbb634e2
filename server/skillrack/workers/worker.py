"""One worker process: its pipes, the jobs in it, and its end."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import time
import uuid
from collections.abc import Callable
from typing import cast

from skillrack import limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.platforms.launch import environment, make_home, own_group, python_command
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.reaper import Reaper
from skillrack.platforms.support import kernel_hint
from skillrack.platforms.threads import kill_children_of_thread
from skillrack.platforms.warden import Warden
from skillrack.problems import Problem, printable
from skillrack.runtime.denials import UNNAMED
from skillrack.workers.frames import parse_frame
from skillrack.workers.job import ImportFault, Job, Program
from skillrack.workers.output import Output

# Time for a stopped handler's `finally` blocks, and for the last words of a worker that has exited.
_GRACE_SECONDS = 0.2
_PENDING_ASKS = 1024


class Worker(asyncio.SubprocessProtocol):
    def __init__(self, program: Program, reaper: Reaper, on_change: Callable[["Worker"], None]) -> None:
        """`on_change` is told whenever the worker may have become idle, begun to wait on a callee, or died."""
        self.program = program
        self.jobs: dict[int, Job] = {}
        self.is_ready = self.is_retired = self.is_dead = False
        self._has_started = False
        """Whether it got as far as the skill's code. Until then, a failure is not the skill's."""
        self.tree: ProcessTree | None = None
        self.born = self.last_used = time.monotonic()
        self._loop = asyncio.get_running_loop()
        self.closed = self._loop.create_future()
        self._reaper = reaper
        self._on_change = on_change
        self._token = uuid.uuid4().hex
        self._numbers = itertools.count()
        self._stopping: set[int] = set()
        # When each cancelled job began. Kept past its grace, since a busy worker may name its thread late.
        self._cancelled: dict[int, float] = {}
        self._unread = bytearray()
        self._output = Output(program.name, program.redact)
        self._transport: asyncio.SubprocessTransport | None = None
        self._warden: Warden | None = None
        self._start = self._loop.create_task(self._spawn())

    @property
    def waits_on_callee(self) -> bool:
        return any(job.asks for job in self.jobs.values())

    def add(self, job: Job) -> int:
        number = next(self._numbers)
        self.jobs[number] = job
        job.stage = "starting"
        if self.is_ready:
            self._begin(number, job)
        return number

    def remove(self, number: int) -> None:
        """Take a job out, finished or not. Unfinished work cannot be trusted to stop, so it costs the process."""
        job = self.jobs.pop(number)
        self.last_used = time.monotonic()
        for ask in job.asks:
            ask.cancel()
        if job.ending is None and (self.is_ready or not self.jobs):
            self.is_retired = True
            if self.is_ready:
                self._stopping.add(number)
                self._cancelled[number] = job.began
                self._send(f'{{"type":"cancel","id":{number}}}')
                self._loop.call_later(_GRACE_SECONDS, self._stopped, number)
        self._check()

    def retire(self) -> None:
        """Take no more jobs, and end when the present ones have."""
        self.is_retired = True
        self._check()

    def kill(self, ending: Exception | None = None) -> None:
        if self.is_dead:
            return
        self.is_dead = self.is_retired = True
        self._kill_process()
        if self._warden:
            self._warden.close()
        for job in self.jobs.values():
            if job.ending is None:
                job.ending = ending or SkillError("The server is shutting down. Try again.", code="unavailable")
                job.wake()
        self._on_change(self)

    async def _spawn(self) -> None:
        program = self.program
        self._home = make_home(program.scratch)
        try:
            if program.confinement and not self.is_dead:
                gate = NetworkFilter(program.confinement.network, self._output.write)
                self._warden = Warden(gate, program.confinement, self._home, program.packages)
            variables = environment(self._home or os.devnull, self._token)
            await self._loop.subprocess_exec(
                lambda: self,
                *python_command("skillrack.runtime.main"),
                cwd=self._home or os.path.abspath(os.sep),
                env=variables | (self._warden.environment if self._warden else {}),
                pass_fds=self._warden.inherited if self._warden else (),
                **own_group(),
            )
        except OSError as error:
            self._cannot_start(error)
            self.closed.set_result(None)
            if self._home:
                os.rmdir(self._home)

    def _cannot_start(self, error: OSError) -> None:
        self.kill(SkillError(f"No worker could be started: {error.strerror}. Try again later.", code="unavailable"))

    def _start_failed(self, reason: str) -> None:
        """End a worker that never reached the skill's code. It is not tried again without the sandbox."""
        where = " in the sandbox" if self._warden else ""
        message = f"The worker of {self.program.name} cannot start{where}: {reason}."
        self.kill(SkillError(f"{message} None of its code ran. Ask the user to run: skillrack doctor", "unavailable"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        pid = self._transport.get_pid()
        try:  # No skill code is sent until the process is sure to end with the server.
            self._reaper.started(self._token, pid, self._home)
            self.tree = ProcessTree(pid, self.program.max_memory)
        except OSError as error:
            self._cannot_start(error)
        if self.is_dead:
            self._kill_process()
            return
        program, code = self.program, self.program.code
        sources = {name: source.decode("latin-1") for name, source in code.sources.items()}
        start = {"folder": code.folder, "entry": code.entry, "function": code.function, "sources": sources}
        rules = None
        if self._warden:
            self._warden.watch(pid)
            rules = self._warden.rules
        self._send(
            json.dumps({**start, "rules": rules, "packages": program.packages, "max_memory": program.max_memory})
        )

    def pipe_data_received(self, fd: int, data: bytes | bytearray | str) -> None:
        assert not isinstance(data, str) and self._transport
        if fd == 2:
            if self._output.take(bytes(data)):
                stderr = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(2))
                stderr.pause_reading()
                self._loop.call_later(0.1, stderr.resume_reading)
            return
        self._unread += data
        try:
            if b"\n" in data:
                *lines, self._unread = self._unread.split(b"\n")
                for line in lines:
                    if not self.is_dead:
                        self._receive(parse_frame(line))
            if len(self._unread) > limits.FRAME_BYTES:
                raise ValueError("a frame is too long")
        except ValueError:
            self._crash("wrote nonsense to the server")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._loop.call_later(_GRACE_SECONDS, self._crash, "closed its line to the server")

    def process_exited(self) -> None:
        assert self._transport
        self.is_retired = True
        if self.tree:
            self.tree.kill()
        self._reaper.ended(self._token)
        self._loop.call_later(_GRACE_SECONDS, self._transport.close)  # A child may have kept the pipes open.

    def connection_lost(self, exc: Exception | None) -> None:
        assert self._transport
        self._output.close()
        self._crash("stopped")
        self._transport.close()
        self.closed.set_result(None)

    def _receive(self, frame: Frame) -> None:
        kind = frame["type"]
        if kind in ("started", "cannot_start"):
            if self._has_started:
                raise ValueError("a worker starts once")
            self._has_started = kind == "started"
            if not self._has_started:
                self._start_failed(frame["reason"])
        elif kind in ("ready", "fault"):
            if self.is_ready:
                raise ValueError("a worker imports once")
            self._imported(frame)
        elif kind == "stopping":
            if self.jobs and self.tree and frame["id"] in self._cancelled:  # Otherwise the whole tree goes shortly.
                kill_children_of_thread(self.tree.leader, int(frame["thread"]), self._cancelled.pop(frame["id"]))
        elif (job := self.jobs.get(frame["id"])) is None or job.ending is not None:
            if kind == "ask":
                self._answer(frame, {"error": SkillError("The call that this context belongs to has ended.").to_json()})
            elif kind != "progress":
                self._stopped(frame["id"])
        elif kind == "ask":
            if len(job.asks) >= _PENDING_ASKS:
                error = SkillError(f"More than {_PENDING_ASKS} nested calls at once.", code="budget_exceeded")
                self._answer(frame, {"error": error.to_json()})
                return
            task = self._loop.create_task(self._ask(job, frame))
            job.asks.add(task)
            task.add_done_callback(job.asks.discard)
            self._on_change(self)
        else:
            if kind == "failed":
                self._blame_network(frame, job.began)
                if self._warden:
                    frame["error"]["message"] += kernel_hint(frame["error"]["message"] + frame["detail"])
            if kind != "progress":
                job.ending = frame
            elif job.on_progress:
                job.progress.append(frame)
            job.wake()

    def _blame_network(self, failure: Frame, since: float) -> None:
        """Client libraries bury a refused connection in errors of their own. Only the server knows what was asked."""
        refused = self._warden and self._warden.gate.explain(since)
        error = failure["error"]
        if refused and error["code"] in ("skill_error", "permission_denied", "unavailable"):
            own_words = "" if error["message"].startswith(UNNAMED) else f" {error['message']}"
            failure |= {"error": {"code": "permission_denied", "message": refused + own_words}, "retry": False}

    def _imported(self, frame: Frame) -> None:
        if frame["type"] == "fault":
            refused = self._warden and self._warden.gate.explain(self.born)
            self._import_failed(frame["file"], frame["line"], refused or frame["reason"])
            return
        self.is_ready = True
        self.program.on_import(None)
        for number, job in self.jobs.items():
            self._begin(number, job)

    def _import_failed(self, file: str, line: int | None, reason: str, *, crashed: bool = False) -> None:
        file, reason = (printable(self.program.redact(text))[: limits.MESSAGE_CHARS] for text in (file, reason))
        problem = Problem(file, line, reason, self.program.name)
        self.program.on_import(problem)
        self.kill(ImportFault(problem, crashed=crashed))

    def _begin(self, number: int, job: Job) -> None:
        job.stage, job.began = "running", time.monotonic()
        if job.request:
            self._send(f'{{"type":"call","id":{number},{job.request}}}')
        else:  # A probe, which only asks whether the code imports.
            job.ending = {}
            job.wake()

    async def _ask(self, job: Job, frame: Frame) -> None:
        refusal = {"error": SkillError("No calls can be made from here.", code="permission_denied").to_json()}
        self._answer(frame, await job.on_ask(frame) if job.on_ask else refusal)

    def _answer(self, frame: Frame, members: Frame) -> None:
        self._send(json.dumps({"type": "answer", "ask": frame["ask"], **members}))

    def _send(self, line: str) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line.encode() + b"\n")
            if self._stdin.get_write_buffer_size() > limits.UNREAD_BYTES:
                self._crash("stopped reading from the server")

    def _stopped(self, number: int) -> None:
        self._stopping.discard(number)
        self._check()

    def _check(self) -> None:
        if self.is_retired and not self.jobs and not self._stopping:
            self.kill()
        elif not self.jobs:
            self._on_change(self)

    def _crash(self, how: str) -> None:
        if self.is_dead:
            return
        status = self._transport.get_returncode() if self._transport else None
        if status is not None:
            how = f"exited with status {status}"
            with contextlib.suppress(ValueError):
                how = f"was killed by {signal.Signals(-status).name}"
        if self.is_ready:
            advice = "It may have done part of its work. The next call starts it afresh."
            self.kill(SkillError(f"The process of {self.program.name} {how}. {advice}", code="crashed"))
        elif not self._has_started:
            self._start_failed(f"its process {how}")
        else:
            code = self.program.code
            self._import_failed(code.path(code.entry), 1, f"the process {how} while importing this", crashed=True)

    def _kill_process(self) -> None:
        if self._transport and self._transport.get_returncode() is None:
            if self.tree:
                self.tree.kill()
            else:
                self._transport.kill()
