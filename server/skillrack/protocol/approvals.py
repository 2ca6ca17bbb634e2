"""The HTTP routes by which an approver sees and decides calls. No MCP tool does so: a model could be talked into it."""

import json
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from mcp.server.transport_security import TransportSecurityMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.protocol.auth import principal_of
from skillrack.protocol.routes import APPROVALS_PATH
from skillrack.rack import Rack

if TYPE_CHECKING:
    from skillrack.store.database import Store

logger = logging.getLogger(__name__)


class ApprovalRoutes:
    """`GET /approvals` and `POST /approvals/CALL`. Each needs a bearer token, which no other site's page can send."""

    def __init__(self, rack: Rack, host_check: TransportSecurityMiddleware) -> None:
        self._keeper = rack.keeper
        self._host_check = host_check

    def routes(self) -> list[Route]:
        return [
            Route(APPROVALS_PATH, self._list),
            Route(APPROVALS_PATH + "/{call_id}", self._decide, methods=["POST"]),
        ]

    async def _list(self, request: Request) -> Response:
        from skillrack.reports.approvals import waiting_for

        return await self._answer(request, lambda approver, store: waiting_for(approver, store, self._keeper.config))

    async def _decide(self, request: Request) -> Response:
        from skillrack.reports.approvals import decide, decision_in

        body = b""
        async for part in request.stream():
            body += part
            if len(body) > limits.DECISION_BYTES:
                break

        def take_decision(approver: str, store: "Store") -> object:
            return decide(approver, request.path_params["call_id"], *decision_in(body), store, self._keeper.config)

        return await self._answer(request, take_decision)

    async def _answer(self, request: Request, work: "Callable[[str, Store], object]") -> Response:
        from skillrack.reports.approvals import DecisionError

        refusal = await self._host_check.validate_request(request)
        if refusal:
            return refusal
        approver = principal_of(request).name
        if approver is None:
            return _error("This server has no auth, so only its operator decides, with `skillrack approve`.", 403)
        try:
            return _json(await self._keeper.with_store(lambda runs: work(approver, runs.store)), 200)
        except DecisionError as error:
            return _error(str(error), error.status)
        except SkillError as error:
            logger.error("%s", error.message)
            return _error("The call log cannot be reached. Try again, or tell this server's operator.", 503)


def _error(message: str, status: int) -> Response:
    return _json({"error": {"message": message}}, status)


def _json(value: object, status: int) -> Response:
    return Response(json.dumps(value), status, {"Cache-Control": "no-store"}, media_type="application/json")
