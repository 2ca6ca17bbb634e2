"""The worker's end of the pipes to the server: one JSON object a line, each way."""

import itertools
import json
import os
import sys
import threading
from collections.abc import Callable

from skillrack import limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.runtime.convert import encode


class Channel:
    def __init__(self) -> None:
        # The pipes move to private descriptors, so a handler reads an empty stdin and prints to stderr.
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._asked: dict[int, Callable[[Frame], object]] = {}

    def receive(self) -> Frame:
        line = self._incoming.readline()
        if not line:
            os._exit(0)
        frame: Frame = json.loads(line)
        return frame

    def send(self, frame: Frame) -> None:
        self.write(self.pack(frame))

    def pack(self, frame: Frame) -> bytes:
        line = encode(frame)
        if len(line) > limits.FRAME_BYTES:
            raise SkillError(
                f"The skill produced {limits.size(len(line))}; the limit is {limits.size(limits.RESULT_BYTES)}. "
                "Ask for less at a time.",
                code="too_large",
            )
        return line

    def write(self, line: bytes) -> None:
        with self._lock:
            self._outgoing.write(line)
            self._outgoing.flush()

    def ask(self, frame: Frame, deliver: Callable[[Frame], object]) -> None:
        number = next(self._numbers)
        line = self.pack({**frame, "ask": number})
        self._asked[number] = deliver
        self.write(line)

    def answered(self, frame: Frame) -> None:
        try:
            self._asked.pop(frame["ask"])(frame)
        except RuntimeError:
            return  # The event loop that asked has closed.
