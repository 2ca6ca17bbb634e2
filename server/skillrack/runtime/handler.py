"""Runs a skill's `check` and `run` functions for one request."""

import inspect
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

from skillrack import limits
from skillrack.api.context import Context, Frame
from skillrack.api.decorator import OPTIONS
from skillrack.api.errors import SkillError
from skillrack.runtime.channel import Channel
from skillrack.runtime.convert import result_members
from skillrack.runtime.denials import Rules, explain, hint
from skillrack.runtime.loop import EventLoop
from skillrack.runtime.typed import DESCRIBE, TYPED, converter, describe_module

_PASSING = ("busy", "crashed", "rate_limited", "timeout", "unavailable")


class Cancelled(BaseException):
    """Raised inside a handler whose call timed out or was cancelled."""


class _Refused(SkillError):
    """By `check`, so `run` has not begun."""


class _Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function).parameters
        self.function = function
        self.names = frozenset(parameters)
        self.takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())

    def own(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if self.takes_any or name in self.names}

    def __call__(self, arguments: dict[str, Any], ctx: Context) -> Any:
        return self.function(**arguments, ctx=ctx) if "ctx" in self.names else self.function(**arguments)


class Handler:
    def __init__(self, module: ModuleType, function: str, channel: Channel, rules: Rules) -> None:
        run: Any = getattr(module, function.removeprefix(TYPED), None)
        check = getattr(module, "check", None)
        self._convert: Callable[[dict[str, Any]], dict[str, Any]] = dict
        if function == DESCRIBE:
            run, check = partial(describe_module, module), None
        elif function.startswith(TYPED) and hasattr(run, OPTIONS):
            check, self._convert = getattr(run, OPTIONS).get("check"), converter(run)
        if not callable(run):
            raise LookupError(f"there is no function `{function}`. Define it, or name another with `execute`")
        self._run = _Function(run)
        self._check = _Function(check) if callable(check) and check is not run else None
        self._channel = channel
        self._rules = rules
        self._stops: dict[int, Callable[[], object]] = {}
        self._cancelled: set[int] = set()
        self.is_async = inspect.iscoroutinefunction(run)
        self.loop = EventLoop()

    def answer(self, request: Frame) -> bytes:
        """Run a sync handler and return the line that ends the request. Nothing raised gets past."""
        number = request["id"]
        self._stops[number] = partial(self._interrupt, number, threading.current_thread())
        try:
            if number in self._cancelled:  # Before this thread had its turn.
                raise Cancelled
            arguments, ctx = self._convert(request["arguments"]), Context(self._channel, request)
            if check := self._check:
                with _checking():
                    _require(self.loop.finish(check(check.own(arguments), ctx)))
            return self._result(number, self.loop.finish(self._run(arguments, ctx)))
        except BaseException as error:
            return self._ending(number, error)
        finally:
            del self._stops[number]
            request["secrets"] = {}

    def start_async(self, request: Frame) -> None:
        """Run an async handler as a task, which costs no thread."""
        task = self.loop.start(self._answer_async(request))
        self._stops[request["id"]] = task.cancel
        task.add_done_callback(lambda _: self._stops.pop(request["id"]))

    async def _answer_async(self, request: Frame) -> None:
        try:
            arguments, ctx = self._convert(request["arguments"]), Context(self._channel, request)
            if check := self._check:
                with _checking():
                    passed = check(check.own(arguments), ctx)
                    _require(await passed if inspect.isawaitable(passed) else passed)
            line = self._result(request["id"], await self._run(arguments, ctx))
        except BaseException as error:
            line = self._ending(request["id"], error)
        request["secrets"] = {}
        self._channel.write(line)

    def cancel(self, number: int) -> None:
        self._cancelled.add(number)  # Stays small: a worker takes no more calls once one is cancelled.
        if stop := self._stops.get(number):
            stop()

    def _interrupt(self, number: int, thread: threading.Thread) -> None:
        import ctypes

        # Takes effect at the thread's next line of Python. For a thread stuck in C, the server kills the process.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Cancelled))
        self._channel.send({"type": "stopping", "id": number, "thread": thread.native_id})

    def _ending(self, number: int, error: BaseException) -> bytes:
        """The call boundary."""
        detail = traceback.format_exc()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]  # A failure inside a TaskGroup keeps its words and its code.
        if isinstance(error, Cancelled):
            return self._failure(number, SkillError("The call was stopped."))
        denial = explain(error, self._rules)
        if isinstance(error, SkillError):
            own = SkillError(**error.to_json())
            if denial and own.code == "skill_error":
                own.message += f" {denial}"
            return self._failure(number, own, retry=own.code in _PASSING, in_check=isinstance(error, _Refused))
        if isinstance(error, SystemExit):
            message = f"The skill exited with status {error.code!r} instead of returning. Tell its author."
            return self._failure(number, SkillError(message, code="crashed"), retry=True, detail=detail)
        failure = denial or SkillError(f"The skill failed with {describe(error)}{hint(error, self._rules)}")
        return self._failure(number, failure, retry=not denial, detail=detail)

    def _result(self, number: int, value: Any) -> bytes:
        try:
            return self._channel.pack({"type": "done", "id": number, **result_members(value)})
        except (TypeError, ValueError, RecursionError) as error:
            raise SkillError(
                f"The skill's result cannot be sent: {error}. Tell its author.", code="invalid_output"
            ) from None

    def _failure(
        self, number: int, error: SkillError, *, retry: bool = False, in_check: bool = False, detail: str = ""
    ) -> bytes:
        # Cut far beyond what the server keeps: it redacts first, and must see a secret whole to find it.
        room = limits.FRAME_BYTES // 16
        members = {**error.to_json(), "message": error.message[:room]}
        return self._channel.pack(
            {
                "type": "failed",
                "id": number,
                "error": members,
                "retry": retry,
                "in_check": in_check,
                "detail": detail[:room],
            }
        )


def describe(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SkillError(str(error), code="invalid_arguments") from None
    except SkillError as error:
        if error.code == "skill_error" and error.fields:
            error.code = "invalid_arguments"
        raise _Refused(**error.to_json()) from error


def _require(passed: object) -> None:
    if passed is False:
        raise ValueError("The skill's own check refused these arguments.")
