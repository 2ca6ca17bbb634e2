"""The web server: the page's files, and its data as JSON."""

import json
import signal
import socket
from collections.abc import Callable
from functools import partial
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from skillrack.dashboard.folders import Folders
from skillrack.dashboard.guard import Guard
from skillrack.dashboard.views import VIEWS, BadQuery, View
from skillrack.problems import ProblemError
from skillrack.store.store import StoreError

# Not from `mimetypes`: on Windows the registry can call a script plain text.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def serve(folders: Folders, listener: socket.socket, token: str, on_ready: Callable[[], None]) -> None:
    """Returns after Ctrl-C or SIGTERM."""
    routes = [Route(f"/api/{name}", partial(_data, view, folders)) for name, view in VIEWS.items()]
    for file in files("skillrack.dashboard").joinpath("static").iterdir():
        if media_type := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" + file.name.removesuffix("index.html")
            routes.append(Route(path, partial(_file, file.read_bytes(), media_type)))
    app = Guard(Starlette(routes=routes), token)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="off", proxy_headers=False)
    )
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped.
        signal.signal(number, server.handle_exit)
    on_ready()
    server.run([listener])


async def _file(content: bytes, media_type: str, request: Request) -> Response:
    return Response(content, media_type=media_type)


def _data(view: View, folders: Folders, request: Request) -> Response:
    """Starlette runs this in a thread."""
    query = {key: value.strip() for key, value in request.query_params.items() if value.strip()}
    try:
        if any("\0" in value for value in query.values()):
            raise BadQuery("A filter cannot hold a NUL character.")
        status, body = 200, view(folders, query)
    except BadQuery as error:
        status, body = 400, {"error": str(error)}
    except (StoreError, ProblemError) as error:
        status, body = 503, {"error": str(error)}
    problem = folders.configured().config_problem
    body["config_problem"] = problem and str(problem)
    return Response(json.dumps(body), status, media_type="application/json")
