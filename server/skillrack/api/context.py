"""The `ctx` that a handler receives: its folders and secrets, and its ways to log, report and call other skills."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NotRequired, Protocol, TypedDict

from skillrack.api.errors import SkillError
from skillrack.api.media import part_from_json
from skillrack.files import make_private_folder

Frame = dict[str, Any]
"""A JSON object, such as a call's outcome: `{"data": ...}`, `{"parts": [...]}` or `{"error": {...}}`."""


class CallDetails(TypedDict):
    """What the server sends with a call, besides its arguments. `secrets` has each granted secret's value, by name."""

    call_id: str
    workspace: str
    data_dir: str
    user_dir: str
    secrets: dict[str, str]
    principal: NotRequired[str]
    """Left out for the local user."""
    idempotency_key: NotRequired[str]
    """Left out if it is the call's id."""
    envelope: NotRequired[bool]
    """Whether the handler wraps its result, as the manifest's key of this name says."""


class Link(Protocol):
    """How the worker, the process that runs the handler, sends to the server. `job_id` says which call is sending."""

    def send_progress(self, job_id: int, done: float, total: float | None, message: str | None) -> None: ...

    def send_nested_call(
        self, job_id: int, name: str, arguments: dict[str, Any], on_outcome: Callable[[Frame], object]
    ) -> None: ...


class Log:
    """Writes to the server's stderr, as `ctx.log("text")` or `ctx.log.warning("%d left", count)`."""

    def __call__(self, message: object, *args: object) -> None:
        self._write("", message, args)

    info = debug = __call__

    def warning(self, message: object, *args: object) -> None:
        self._write("warning: ", message, args)

    def error(self, message: object, *args: object) -> None:
        self._write("error: ", message, args)

    def exception(self, message: object, *args: object) -> None:
        """Log an error, with the traceback of the exception that is being handled."""
        import traceback

        self.error(message, *args)
        traceback.print_exc()

    def _write(self, level: str, message: object, args: tuple[object, ...]) -> None:
        try:
            text = str(message)
            if args:
                text %= args
        except (TypeError, ValueError):  # It was called as print() is.
            text = " ".join(map(str, (message, *args)))
        sys.stderr.write(f"{level}{text}\n")


class Context:
    """What one call may use. A handler receives it by naming a parameter `ctx`; it ends with the call."""

    log = Log()

    def __init__(self, link: Link, job_id: int, details: CallDetails) -> None:
        self._link = link
        self._job_id = job_id
        self._details = details
        self.call_id = details["call_id"]
        self.idempotency_key = details.get("idempotency_key", self.call_id)
        """The same on every retry and resumption of one call or step. Pass it to a service that takes such a key."""

    @property
    def workspace(self) -> Path:
        """The folder that `${workspace}` stands for."""
        return Path(self._details["workspace"])

    @property
    def data_dir(self) -> Path:
        """This skill's own folder for data. It outlasts edits, versions and restarts."""
        make_private_folder(self._details["data_dir"])
        return Path(self._details["data_dir"])

    @property
    def principal(self) -> str | None:
        """Who made the top-level call, as the log names them. None on stdio, on the command line and with no auth."""
        return self._details.get("principal")

    @property
    def user_dir(self) -> Path:
        """A folder like `data_dir`, for this skill and this principal alone."""
        make_private_folder(self._details["user_dir"])
        return Path(self._details["user_dir"])

    def secret(self, name: str) -> str:
        """The current value of a secret that the manifest asks for and the operator granted."""
        secrets = self._details["secrets"]
        if name not in secrets:
            raise SkillError(
                f"This skill does not hold the secret {name}. Its author must list it under permissions.secrets, "
                "and the user must then run `skillrack grant`.",
                code="permission_denied",
            )
        return secrets[name]

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tell the client how far the call has come."""
        if total is not None:
            total = float(total)
        if message is not None:
            message = str(message)
        self._link.send_progress(self._job_id, float(done), total, message)

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Call a skill listed in `permissions.calls` and return its data. A failure raises `SkillError`."""
        outcomes: SimpleQueue[Frame] = SimpleQueue()
        self._send_call(name, arguments, outcomes.put)
        return unwrap(outcomes.get())

    async def acall(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """`call` for async handlers. Several can run at once."""
        import asyncio  # Not at the top: it would double the memory of every sync worker.

        loop = asyncio.get_running_loop()
        outcomes: asyncio.Queue[Frame] = asyncio.Queue()
        self._send_call(name, arguments, lambda outcome: loop.call_soon_threadsafe(outcomes.put_nowait, outcome))
        return unwrap(await outcomes.get())

    def _send_call(self, name: str, arguments: Mapping[str, Any] | None, on_outcome: Callable[[Frame], object]) -> None:
        self._link.send_nested_call(self._job_id, str(name), dict(arguments or {}), on_outcome)


def unwrap(outcome: Frame) -> Any:
    """A call's outcome as a handler sees it: the data, the media, or a raised `SkillError`."""
    if "error" in outcome:
        raise SkillError(**outcome["error"])
    if "parts" not in outcome:
        return outcome["data"]
    parts = [part_from_json(part) for part in outcome["parts"]]
    if len(parts) == 1:
        return parts[0]
    return parts
