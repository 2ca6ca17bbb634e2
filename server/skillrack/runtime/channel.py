"""The worker's end of the pipes to the server: one JSON object a line, each way."""

import itertools
import json
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, cast

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.runtime.convert import encode
from skillrack.runtime.messages import FromServer, FromWorker, NestedCall, NestedOutcome, Progress, Start

OnOutcome = Callable[[dict[str, Any]], object]
"""Takes the outcome of a call to another skill: an object with `data`, `parts` or `error`."""


class Channel:
    """Takes over stdin and stdout for messages. Any thread may send, and one thread receives."""

    def __init__(self) -> None:
        # The pipes move to private descriptors, so a handler reads an empty stdin and prints to stderr.
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._write_lock = threading.Lock()
        self._nested_call_numbers = itertools.count()
        self._nested_calls: dict[int, OnOutcome] = {}

    def receive_start(self) -> Start:
        return cast(Start, self._read())

    def receive(self) -> FromServer:
        return cast(FromServer, self._read())

    def _read(self) -> Any:
        """Wait for the next message. If the server has closed the pipe, exit at once."""
        line = self._incoming.readline()
        if not line:
            os._exit(0)
        return json.loads(line)

    def send(self, message: FromWorker) -> None:
        self.write(pack(message))

    def write(self, line: bytes) -> None:
        """Send a message that `pack` has encoded."""
        with self._write_lock:
            self._outgoing.write(line)
            self._outgoing.flush()

    def send_progress(self, job_id: int, done: float, total: float | None, message: str | None) -> None:
        self.send(Progress(type="progress", id=job_id, done=done, total=total, message=message))

    def send_nested_call(self, job_id: int, name: str, arguments: dict[str, Any], on_outcome: OnOutcome) -> None:
        """Have the server call another skill. `on_outcome` is called later, on the thread that receives."""
        number = next(self._nested_call_numbers)
        line = pack(NestedCall(type="nested_call", id=job_id, number=number, name=name, arguments=arguments))
        self._nested_calls[number] = on_outcome
        self.write(line)

    def deliver(self, message: NestedOutcome) -> None:
        """Pass a nested call's outcome to the handler that waits for it."""
        on_outcome = self._nested_calls.pop(message["number"])
        try:
            on_outcome(message["outcome"])
        except RuntimeError:
            return  # The event loop that made the call has closed.


def pack(message: FromWorker) -> bytes:
    """A message as a line. Raises `SkillError` if it is too long, and as `encode` does if it is not JSON."""
    line = encode(message)
    if len(line) > limits.FRAME_BYTES:
        raise SkillError(
            f"The skill produced {limits.size(len(line))}; the limit is {limits.size(limits.RESULT_BYTES)}. "
            "Ask for less at a time.",
            code="too_large",
        )
    return line
