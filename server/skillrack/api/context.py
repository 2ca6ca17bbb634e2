import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol

from skillrack.api.errors import SkillError
from skillrack.api.media import part_from_json
from skillrack.files import make_private_folder

Frame = dict[str, Any]


class Link(Protocol):
    """The worker's line to the server."""

    def send(self, frame: Frame) -> None: ...

    def ask(self, frame: Frame, deliver: Callable[[Frame], object]) -> None: ...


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
        import traceback

        self.error(message, *args)
        traceback.print_exc()

    def _write(self, level: str, message: object, args: tuple[object, ...]) -> None:
        try:
            text = str(message) % args if args else str(message)
        except (TypeError, ValueError):
            text = " ".join(map(str, (message, *args)))
        sys.stderr.write(f"{level}{text}\n")


class Context:
    """What one call may use. A handler receives it by naming a parameter `ctx`; it ends with the call."""

    log = Log()

    def __init__(self, link: Link, request: Frame) -> None:
        self._link = link
        self._request = request
        self.call_id: str = request["call_id"]

    @property
    def workspace(self) -> Path:
        """The folder that `${workspace}` stands for."""
        return Path(self._request["workspace"])

    @property
    def data_dir(self) -> Path:
        """This skill's own folder for data. It outlasts edits, versions and restarts."""
        make_private_folder(self._request["data_dir"])
        return Path(self._request["data_dir"])

    def secret(self, name: str) -> str:
        """The current value of a secret that the manifest asks for and the operator granted."""
        secrets: dict[str, str] = self._request["secrets"]
        if name not in secrets:
            raise SkillError(
                f"This skill does not hold the secret {name}. Its author must list it under permissions.secrets, "
                "and the operator must grant it with `skillrack grant`.",
                code="permission_denied",
            )
        return secrets[name]

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tell the client how far the call has come."""
        total = None if total is None else float(total)
        message = None if message is None else str(message)
        self._link.send(
            {"type": "progress", "id": self._request["id"], "done": float(done), "total": total, "message": message}
        )

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Call a skill listed in `permissions.calls` and return its data. A failure raises `SkillError`."""
        answers: SimpleQueue[Frame] = SimpleQueue()
        self._ask(name, arguments, answers.put)
        return unwrap(answers.get())

    async def acall(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """`call` for async handlers. Several can run at once."""
        import asyncio  # Not at the top: it would double the memory of every sync worker.

        loop = asyncio.get_running_loop()
        answers: asyncio.Queue[Frame] = asyncio.Queue()
        self._ask(name, arguments, lambda answer: loop.call_soon_threadsafe(answers.put_nowait, answer))
        return unwrap(await answers.get())

    def _ask(self, name: str, arguments: Mapping[str, Any] | None, deliver: Callable[[Frame], object]) -> None:
        frame = {"type": "ask", "id": self._request["id"], "name": str(name), "arguments": dict(arguments or {})}
        self._link.ask(frame, deliver)


def unwrap(answer: Frame) -> Any:
    if "error" in answer:
        raise SkillError(**answer["error"])
    if "parts" in answer:
        parts = [part_from_json(part) for part in answer["parts"]]
        return parts[0] if len(parts) == 1 else parts
    return answer["data"]
