"""Runs a skill's `check` and `run` functions for each call.

This is inside the worker. `run` is the skill's handler, and `check` an optional function that may refuse the arguments
first. Each call is a job, which ends with one line of JSON for the server.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

from skillrack.api.context import Context
from skillrack.api.decorator import OPTIONS
from skillrack.api.errors import SkillError
from skillrack.platforms.worker_side import Rules
from skillrack.runtime.channel import Channel, pack
from skillrack.runtime.convert import done_message
from skillrack.runtime.failures import Cancelled, RefusedByCheck, call_failure
from skillrack.runtime.loop import EventLoop
from skillrack.runtime.messages import Call, Stopping
from skillrack.runtime.typed import DESCRIBE, TYPED, Converter, converter, describe_module
from skillrack.runtime.wear import Wear


class _Function:
    """One of the skill's functions. It is given `ctx` only if it names that parameter."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function).parameters
        self._function = function
        self._names = frozenset(parameters)
        self._takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())

    def call(self, arguments: dict[str, Any], ctx: Context) -> Any:
        if "ctx" in self._names:
            return self._function(**arguments, ctx=ctx)
        return self._function(**arguments)

    def call_with_known(self, arguments: dict[str, Any], ctx: Context) -> Any:
        """Call it with only those arguments that it takes."""
        known = {name: value for name, value in arguments.items() if self._takes_any or name in self._names}
        return self.call(known, ctx)


class Handler:
    """The functions of an imported skill, and the calls that they are running."""

    def __init__(self, module: ModuleType, function: str, channel: Channel, rules: Rules | None) -> None:
        """`function` is the handler's name in the module. `rules` are the sandbox's, to explain what it refuses.

        With the prefix `TYPED`, the name is that of a `@skill` function, whose arguments are converted to its type
        hints. `DESCRIBE`, in place of a name, makes each call list the module's `@skill` functions.
        """
        run: Any = getattr(module, function.removeprefix(TYPED), None)
        check = getattr(module, "check", None)
        self._convert: Converter = dict  # By default the arguments are only copied.
        if function == DESCRIBE:
            run = partial(describe_module, module)
            check = None
        elif function.startswith(TYPED) and hasattr(run, OPTIONS):
            check = getattr(run, OPTIONS).get("check")
            self._convert = converter(run)
        if not callable(run):
            raise LookupError(f"there is no function `{function}`. Define it, or name another with `execute`")
        self._run = _Function(run)
        self._check: _Function | None = None
        if callable(check) and check is not run:
            self._check = _Function(check)
        self._channel = channel
        self._rules = rules
        self._stoppers: dict[int, Callable[[], object]] = {}
        """For each running job, what stops it."""
        self._cancelled: set[int] = set()
        self.is_async = inspect.iscoroutinefunction(run)
        self.loop = EventLoop()
        self.wear = Wear(channel)

    def run_sync(self, call: Call) -> bytes:
        """Run a sync handler on this thread, and return the line that ends the job."""
        job_id = call["id"]
        self._stoppers[job_id] = partial(self._interrupt, job_id, threading.current_thread())
        has_run = False
        try:
            if job_id in self._cancelled:  # It was cancelled before this thread began it.
                raise Cancelled
            arguments = self._convert(call["arguments"])
            ctx = Context(self._channel, job_id, call["details"])
            if self._check:
                with _checking():
                    verdict = self._check.call_with_known(arguments, ctx)
                    _raise_if_refused(self.loop.finish(verdict))
            has_run = True
            value = self.loop.finish(self._run.call(arguments, ctx))
            return _pack_result(call, value)
        except BaseException as error:  # The call boundary.
            return self._pack_failure(job_id, error, has_run=has_run)
        finally:
            del self._stoppers[job_id]
            _forget_secrets(call)

    async def run_async(self, call: Call) -> bytes:
        """Run an async handler, and return the line that ends the job."""
        job_id = call["id"]
        self._stoppers[job_id] = self.loop.canceller()
        has_run = False
        try:
            if job_id in self._cancelled:  # It was cancelled before the loop came to it.
                raise Cancelled
            arguments = self._convert(call["arguments"])
            ctx = Context(self._channel, job_id, call["details"])
            if self._check:
                with _checking():
                    verdict = self._check.call_with_known(arguments, ctx)
                    if inspect.isawaitable(verdict):
                        verdict = await verdict
                    _raise_if_refused(verdict)
            has_run = True
            value = await self._run.call(arguments, ctx)
            return _pack_result(call, value)
        except BaseException as error:  # The call boundary.
            return self._pack_failure(job_id, error, has_run=has_run)
        finally:
            del self._stoppers[job_id]
            self._cancelled.discard(job_id)
            _forget_secrets(call)

    def _pack_failure(self, job_id: int, error: BaseException, *, has_run: bool) -> bytes:
        self.wear.check_failure(error)
        return pack(call_failure(job_id, error, self._rules, has_run=has_run))

    def cancel(self, job_id: int) -> None:
        self._cancelled.add(job_id)
        stop = self._stoppers.get(job_id)
        if stop:
            stop()

    def _interrupt(self, job_id: int, thread: threading.Thread) -> None:
        """Raise `Cancelled` at a thread's next line of Python. If it is stuck in C, the server ends the worker."""
        import ctypes

        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Cancelled))
        assert thread.native_id is not None
        self._channel.send(Stopping(type="stopping", id=job_id, thread=thread.native_id))


def _pack_result(call: Call, value: Any) -> bytes:
    try:
        if call["details"].get("envelope"):
            from skillrack.runtime.envelope import open_envelope

            value = open_envelope(value)
        return pack(done_message(call["id"], value))
    except (TypeError, ValueError, RecursionError) as error:
        message = f"The skill's result cannot be sent: {error}. Tell its author."
        raise SkillError(message, code="invalid_output") from None


def _forget_secrets(call: Call) -> None:
    """Drop a call's secrets, so that a `ctx` that the skill keeps past its call gives none."""
    call["details"]["secrets"] = {}


@contextmanager
def _checking() -> Iterator[None]:
    """Report what `check` raises as a refusal of the arguments."""
    try:
        yield
    except ValueError as error:
        raise SkillError(str(error), code="invalid_arguments") from None
    except SkillError as error:
        if error.code == "skill_error" and error.fields:
            error.code = "invalid_arguments"
        raise RefusedByCheck(**error.to_json()) from error


def _raise_if_refused(verdict: object) -> None:
    """`check` refuses by returning False. None, like any other value, is a pass."""
    if verdict is False:
        raise ValueError("The skill's own check refused these arguments.")
