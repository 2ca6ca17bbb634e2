"""Requires a valid bearer token on every HTTP route, and tells handlers whose it was."""

from typing import Any
from urllib.parse import unquote

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from pydantic import AnyHttpUrl
from starlette.authentication import AuthenticationError
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from skillrack import limits
from skillrack.catalog.reloader import Reloader
from skillrack.config.source import Config
from skillrack.policy.principal import LOCAL, Principal
from skillrack.protocol.routes import METADATA_PATH, without_stray_slashes


def principal_of(request: Any) -> Principal:
    """Who sent an HTTP request: their name, and which skills they may use.

    It is the local user, who may use all, if auth is off or there is no request, as on stdio.
    """
    if request is None:
        return LOCAL
    user = request.scope.get("user")
    if not user:
        return LOCAL
    principal: Principal = user.access_token.principal  # See `VerifiedToken`, in tokens.py.
    return principal


class AuthMiddleware:
    """Checks each request against the `[auth]` table of the config as it is now.

    Once auth is on, it stays on: a config that is deleted or emptied must not open the server.
    """

    def __init__(self, app: ASGIApp, reloader: Reloader, *, always_on: bool) -> None:
        """With `always_on`, a token is required even if the config names none, so that nobody gets in."""
        self._app = app
        self._reloader = reloader
        self._config = reloader.catalog.config
        self._protected_app: ASGIApp | None = None
        if always_on or self._config.settings.auth.is_on:
            self._protected_app = _protect(app, self._config)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        config = await self._reloader.current_config()
        if self._protected_app is None and not config.settings.auth.is_on:
            await self._app(scope, receive, send)
            return
        if self._protected_app is None or config is not self._config:
            self._protected_app = _protect(self._app, config)
            self._config = config
        await self._protected_app(scope, receive, send)


def _protect(app: ASGIApp, config: Config) -> ASGIApp:
    """Put an app behind one config's tokens. With OAuth, the page that tells clients where to log in stays open."""
    from skillrack.protocol.tokens import TokenVerifier  # PyJWT is slow to import, and stdio never needs it.

    auth = config.settings.auth
    scopes: list[str] = []
    if auth.oauth:
        scopes = list(auth.oauth.scopes)

    open_routes: list[Route] = []
    metadata_url = None
    if auth.oauth and auth.url:
        resource_url = AnyHttpUrl(auth.url)
        metadata_url = build_resource_metadata_url(resource_url)
        issuer: Any = auth.oauth.issuer  # As text: a URL object would add a slash, and clients compare exactly.
        [page] = create_protected_resource_routes(resource_url, [issuer], scopes_supported=scopes or None)
        # Some clients look for it without the URL's own path.
        for path in (without_stray_slashes(unquote(page.path)), METADATA_PATH):
            open_routes.append(Route(path, page.endpoint, methods=page.methods))

    backend = BearerAuthBackend(TokenVerifier(config, scopes))
    app = RequireAuthMiddleware(app, scopes, metadata_url)
    app = AuthenticationMiddleware(app, backend, on_error=_keys_unavailable)
    return Router(open_routes, redirect_slashes=False, default=app)


def _keys_unavailable(connection: object, error: AuthenticationError) -> Response:
    """Answer 503 when a token cannot be checked. A 401 would send a user with a good token to log in again."""
    headers = {"Retry-After": str(limits.KEYS_RETRY_SECONDS)}
    return Response("The identity provider's keys cannot be fetched.", status_code=503, headers=headers)
