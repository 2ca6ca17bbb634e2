"""The dashboard's web server. It serves the page's files from static/, and the page's data as JSON under /api/."""

import json
import signal
import socket
from collections.abc import Callable
from functools import partial
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from skillrack.dashboard.approvals_view import take_decision, waiting_calls
from skillrack.dashboard.folders import Folders
from skillrack.dashboard.guard import Guard
from skillrack.dashboard.query import BadQuery, Query
from skillrack.dashboard.views import VIEWS, View
from skillrack.problems import ProblemError
from skillrack.reports.approvals import DecisionError
from skillrack.store.database import StoreError

# Not from `mimetypes`: on Windows the registry can call a script plain text.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def serve(
    folders: Folders, listener: socket.socket, token: str, on_ready: Callable[[], None], *, can_decide: bool = False
) -> None:
    """Serve the dashboard at /TOKEN/ until Ctrl-C or SIGTERM. `folders` gives the config and the skills on disk.

    With `can_decide`, the page can approve and deny calls. It can change nothing else.
    """
    routes = _api_routes(folders, can_decide=can_decide) + _static_routes()
    app = Guard(Starlette(routes=routes), token, takes_posts=can_decide)  # It takes the token off the path.
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="off", proxy_headers=False)
    )
    # uvicorn raises the signal again once it has stopped. With these handlers, that does not kill the process.
    signal.signal(signal.SIGINT, server.handle_exit)
    signal.signal(signal.SIGTERM, server.handle_exit)
    on_ready()
    server.run([listener])


def _api_routes(folders: Folders, *, can_decide: bool) -> list[Route]:
    views: dict[str, View] = {**VIEWS, "approvals": partial(waiting_calls, can_decide=can_decide)}
    routes = [Route(f"/api/{name}", partial(_answer_view, view, folders)) for name, view in views.items()]
    if can_decide:
        answer = partial(_answer_decision, folders)
        routes.append(Route("/api/approvals/{call_id}", answer, methods=["POST"]))
    return routes


def _static_routes() -> list[Route]:
    """One route for each of the page's files, so that no request ever names a path on the disk."""
    routes = []
    for file in files("skillrack.dashboard").joinpath("static").iterdir():
        extension = file.name.rpartition(".")[2]
        if extension not in _MEDIA_TYPES:
            continue
        path = "/" + file.name.removesuffix("index.html")
        routes.append(Route(path, partial(_answer_file, file.read_bytes(), _MEDIA_TYPES[extension])))
    return routes


async def _answer_file(content: bytes, media_type: str, request: Request) -> Response:
    return Response(content, media_type=media_type)


def _answer_view(view: View, folders: Folders, request: Request) -> Response:
    """A view's data or its error, along with any fault in the config. Starlette runs this in a thread."""
    try:
        body = view(folders, _query_of(request))
        status = 200
    except BadQuery as error:
        body = {"error": str(error)}
        status = 400
    except (StoreError, ProblemError) as error:
        body = {"error": str(error)}
        status = 503
    problem = folders.config_problem()
    body["config_problem"] = str(problem) if problem else None
    return Response(json.dumps(body), status_code=status, media_type="application/json")


async def _answer_decision(folders: Folders, request: Request) -> Response:
    try:
        body = await run_in_threadpool(take_decision, folders, request.path_params["call_id"], await request.body())
        status = 200
    except DecisionError as error:
        body = {"error": str(error)}
        status = error.status
    except StoreError as error:
        body = {"error": str(error)}
        status = 503
    return Response(json.dumps(body), status_code=status, media_type="application/json")


def _query_of(request: Request) -> Query:
    """The request's parameters, trimmed, without those that are blank."""
    query = {}
    for key, value in request.query_params.items():
        if "\0" in value:
            raise BadQuery("A filter cannot hold a NUL character.")
        if value.strip():
            query[key] = value.strip()
    return query
