"""MCP's Tasks extension. A client that declares it gets a task where another is told that its call is still running.

A task is a stored run, and has the call's id. So any server on the same call log can answer for it.
"""

from datetime import UTC, datetime
from typing import Any

import mcp_types as types
from mcp import Method
from mcp.server.lowlevel.server import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ConfigDict, Field

from skillrack.api.errors import SkillError
from skillrack.calls.runs.answers import describe_progress, outcome_of
from skillrack.policy.principal import Principal
from skillrack.policy.remote import for_remote
from skillrack.protocol.asking import answer_in, form_request
from skillrack.protocol.auth import principal_of
from skillrack.protocol.messages import Context, JsonObject, invalid_params
from skillrack.protocol.results import tool_result
from skillrack.rack import Rack
from skillrack.store.run import Run, result_seconds

_EXTENSION = "io.modelcontextprotocol/tasks"
_MISSING_CAPABILITY = -32021
_POLL_MS = 1000
# With these codes the tool gave no answer, since its process or its server was lost.
_FAILED_CODES = ("crashed", "interrupted")


class _TaskParams(types.RequestParams):
    task_id: str = Field(max_length=100)


class _UpdateParams(_TaskParams):
    input_responses: dict[str, Any] = Field(default_factory=dict)


class _Result(types.Result):
    model_config = ConfigDict(extra="allow")


def declares_tasks(ctx: Context) -> bool:
    capabilities = ctx.session.client_capabilities
    if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS or capabilities is None:
        return False
    return _EXTENSION in (capabilities.extensions or {})


class Tasks:
    """The handlers of `tasks/get`, `tasks/update` and `tasks/cancel`."""

    def __init__(self, rack: Rack) -> None:
        self._rack = rack

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[_EXTENSION] = {}
        server.add_method(Method("tasks/get", _TaskParams, _Result, name_param="taskId"), self._get)
        server.add_method(Method("tasks/update", _UpdateParams, _Result, name_param="taskId"), self._update)
        server.add_method(Method("tasks/cancel", _TaskParams, _Result, name_param="taskId"), self._cancel)

    async def created(self, call_id: str, ctx: Context) -> JsonObject:
        """The answer to a `tools/call` that is still running."""
        return {"resultType": "task", **self._working(await self._own_run(ctx, call_id))}

    async def _get(self, ctx: Context, params: _TaskParams) -> _Result:
        run = await self._own_run(ctx, params.task_id)
        task = self._working(run)
        if run.status == "cancelled":
            task["status"] = "cancelled"
        elif run.status != "running":
            task |= await self._ending(run, principal_of(ctx.request))
        elif run.open_questions:
            questions = run.open_questions.items()
            requests = {key: form_request(question["message"], question["form"]) for key, question in questions}
            task |= {"status": "input_required", "inputRequests": requests}
        return _complete(task)

    async def _update(self, ctx: Context, params: _UpdateParams) -> _Result:
        run = await self._own_run(ctx, params.task_id)
        responses = {key: params.input_responses[key] for key in run.open_questions if key in params.input_responses}
        answers = {key: answer_in(types.ElicitResult.model_validate(each)) for key, each in responses.items()}
        await self._rack.keeper.answer(run.call_id, answers)
        return _complete({})

    async def _cancel(self, ctx: Context, params: _TaskParams) -> _Result:
        await self._rack.results.cancel(await self._own_run(ctx, params.task_id))
        return _complete({})

    async def _own_run(self, ctx: Context, task_id: str) -> Run:
        if not declares_tasks(ctx):
            required: JsonObject = {"requiredCapabilities": {"extensions": {_EXTENSION: {}}}}
            raise MCPError(_MISSING_CAPABILITY, f"Declare the extension {_EXTENSION}, or call get_result.", required)
        try:
            return await self._rack.results.own_run(task_id, principal_of(ctx.request))
        except SkillError as error:
            if error.code == "invalid_arguments":
                raise invalid_params(error.message) from None
            raise MCPError(types.INTERNAL_ERROR, for_remote(error.message, self._rack.keeper.config)) from None

    def _working(self, run: Run) -> JsonObject:
        task: JsonObject = {
            "taskId": run.call_id,
            "status": "working",
            "createdAt": datetime.fromtimestamp(run.started_at, UTC).isoformat(),
            "lastUpdatedAt": datetime.fromtimestamp(run.updated_at, UTC).isoformat(),
            "ttlMs": None,  # Its time starts when it ends.
            "pollIntervalMs": _POLL_MS,
        }
        if run.status != "running":
            task["ttlMs"] = round((run.updated_at - run.started_at + result_seconds(self._rack.keeper.config)) * 1000)
        if run.progress:
            task["statusMessage"] = describe_progress(run.progress)
        return task

    async def _ending(self, run: Run, principal: Principal) -> JsonObject:
        outcome = await self._rack.results.hand_over(outcome_of(run), offset=0, in_parts=True)
        outcome = outcome.as_seen_by(principal, self._rack.keeper.config)
        error = outcome.error
        if error and error.code in _FAILED_CODES:
            failure = {"code": types.INTERNAL_ERROR, "message": error.message, "data": error.to_json()}
            return {"status": "failed", "statusMessage": error.message, "error": failure}
        return {"status": "completed", "result": tool_result(outcome)}


def _complete(members: JsonObject) -> _Result:
    return _Result.model_validate({"resultType": "complete", **members})
