"""Runs a skill's `check` and `run` functions for one request."""

import inspect
import threading
import traceback
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from skillrack import limits
from skillrack.api.context import Context, Frame
from skillrack.api.errors import SkillError
from skillrack.worker.channel import Channel
from skillrack.worker.convert import result_members
from skillrack.worker.denials import explain

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_PASSING = ("busy", "crashed", "rate_limited", "timeout", "unavailable")


class Cancelled(BaseException):
    """Raised inside a handler whose call timed out or was cancelled."""


class _Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function).parameters
        self.function = function
        self.names = frozenset(parameters)
        self.takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())

    def __call__(self, arguments: dict[str, Any], ctx: Context) -> Any:
        return self.function(**arguments, ctx=ctx) if "ctx" in self.names else self.function(**arguments)


class Handler:
    def __init__(self, module: ModuleType, function: str, channel: Channel, *, confined: bool) -> None:
        run, check = getattr(module, function, None), getattr(module, "check", None)
        if not callable(run):
            raise LookupError(f"there is no function `{function}`. Define it, or name another with `execute`")
        self._run = _Function(run)
        self._check = _Function(check) if callable(check) and check is not run else None
        self._channel = channel
        self._confined = confined
        self._loop: AbstractEventLoop | None = None
        self._loop_lock = threading.Lock()
        self._stops: dict[int, Callable[[], object]] = {}

    def answer(self, request: Frame) -> bytes:
        """Run the request and return the line that ends it. This is the call boundary: nothing raised gets past."""
        number = request["id"]
        self._stops[number] = _interrupter(threading.get_ident())
        try:
            return self._result(number, self._invoke(request))
        except Cancelled:
            return self._failure(number, SkillError("The call was stopped."))
        except SkillError as error:
            return self._failure(number, error, retry=error.code in _PASSING)
        except SystemExit as stop:
            message = f"The skill exited with status {stop.code!r} instead of returning. Tell its author."
            return self._failure(number, SkillError(message, code="crashed"), retry=True, detail=traceback.format_exc())
        except BaseException as error:
            denial = explain(error, confined=self._confined)
            failure = denial or SkillError(f"The skill failed with {describe(error)}")
            return self._failure(number, failure, retry=not denial, detail=traceback.format_exc())
        finally:
            del self._stops[number]
            request["secrets"] = {}

    def cancel(self, number: int) -> None:
        if stop := self._stops.get(number):
            stop()

    def _invoke(self, request: Frame) -> Any:
        arguments, ctx = request["arguments"], Context(self._channel, request)
        if check := self._check:
            wanted = {name: value for name, value in arguments.items() if check.takes_any or name in check.names}
            try:
                passed = self._finish(request["id"], check(wanted, ctx))
            except ValueError as error:
                raise SkillError(str(error), code="invalid_arguments") from None
            if passed is False:
                raise SkillError("The skill's own check refused these arguments.", code="invalid_arguments")
        return self._finish(request["id"], self._run(arguments, ctx))

    def _finish(self, number: int, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value
        import asyncio

        with self._loop_lock:
            if self._loop is None:
                # One lasting loop, so that a client or pool made in one call still works in the next.
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, daemon=True).start()
        loop, interrupt = self._loop, self._stops[number]

        async def outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
            task = asyncio.current_task()
            assert task is not None
            self._stops[number] = lambda: loop.call_soon_threadsafe(task.cancel)
            try:
                return await awaitable, None
            except BaseException as error:  # SystemExit would otherwise end the loop for every call.
                return None, error
            finally:
                self._stops[number] = interrupt

        result, error = asyncio.run_coroutine_threadsafe(outcome(value), loop).result()
        while isinstance(error, BaseExceptionGroup) and isinstance(
            error.exceptions[0], SkillError | BaseExceptionGroup
        ):
            error = error.exceptions[0]  # A callee that fails inside a TaskGroup keeps its code too.
        if error is not None:
            raise error
        return result

    def _result(self, number: int, value: Any) -> bytes:
        try:
            return self._channel.pack({"type": "done", "id": number, **result_members(value)})
        except (TypeError, ValueError, RecursionError) as error:
            raise SkillError(
                f"The skill's result cannot be sent: {error}. Tell its author.", code="invalid_output"
            ) from None

    def _failure(self, number: int, error: SkillError, *, retry: bool = False, detail: str = "") -> bytes:
        # Cut far beyond what the server keeps: it redacts first, and must see a secret whole to find it.
        room = limits.FRAME_BYTES // 16
        members = {**error.to_json(), "message": error.message[:room]}
        return self._channel.pack(
            {"type": "failed", "id": number, "error": members, "retry": retry, "detail": detail[:room]}
        )


def describe(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _interrupter(thread: int) -> Callable[[], None]:
    def interrupt() -> None:
        import ctypes

        # Takes effect at the thread's next line of Python. For a thread stuck in C, the server kills the process.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Cancelled))

    return interrupt
