"""Bearer tokens and OAuth access tokens, checked in front of every HTTP route against the current config."""

import hmac
import logging
import time
from typing import Any

import anyio
import anyio.to_thread
import jwt
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from pydantic import AnyHttpUrl
from starlette.authentication import AuthenticationError
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.responses import Response
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from skillrack.catalog.reloader import Reloader
from skillrack.config.secrets import SecretError, read_token
from skillrack.config.settings import OAuth, SkillFilter
from skillrack.config.source import Config
from skillrack.policy.principal import LOCAL, Principal

logger = logging.getLogger(__name__)

# No HMAC: its key would be the public one, which anybody has.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW = 5
_RETRY_SECONDS = 10


class _Verified(AccessToken):
    principal: Any


def principal_of(request: Any) -> Principal:
    """Of the HTTP request that carried a message. stdio has none."""
    user = request.scope.get("user") if request is not None else None
    return user.access_token.principal if user else LOCAL


class _Keys(jwt.PyJWKClient):
    """Does not ask again at once after a failure: strangers' tokens would queue up behind a provider that is down."""

    _retry_at = 0.0

    def fetch_data(self) -> Any:
        if time.monotonic() < self._retry_at:
            raise jwt.PyJWKClientConnectionError("it failed a moment ago")
        try:
            return super().fetch_data()
        except (jwt.PyJWTError, ValueError, OSError) as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            logger.error("The keys at %s cannot be fetched: %s", self.uri, error)
            raise jwt.PyJWKClientConnectionError(str(error)) from None


class _Verifier:
    def __init__(self, config: Config, required_scopes: tuple[str, ...]) -> None:
        self._config = config
        self._required_scopes = required_scopes
        self._reported: set[str] = set()
        self._key_lookups = anyio.CapacityLimiter(2)
        oauth = config.settings.auth.oauth
        self._keys = _Keys(oauth.jwks_url, timeout=5) if oauth else None

    async def verify_token(self, token: str) -> AccessToken | None:
        auth, owners = self._config.settings.auth, []
        for name in auth.tokens:
            try:
                if hmac.compare_digest(
                    token.encode(), (await read_token(self._config, name)).encode("utf-8", "replace")
                ):
                    owners.append(name)
            except SecretError as error:
                self._report(f"The token of {name} cannot be used: {error}.")
        if len(owners) > 1:
            self._report(f"{' and '.join(owners)} have the same token, so it is refused. Give each its own.")
        elif owners:
            principal = Principal(owners[0], auth.tokens[owners[0]])
            return _Verified(token=token, client_id=owners[0], scopes=list(self._required_scopes), principal=principal)
        elif auth.oauth:
            return await self._verify_jwt(token, auth.oauth)
        return None

    async def _verify_jwt(self, token: str, oauth: OAuth) -> AccessToken | None:
        assert self._keys
        try:
            key = await anyio.to_thread.run_sync(self._keys.get_signing_key_from_jwt, token, limiter=self._key_lookups)
            claims = jwt.decode(
                token,
                key.key,
                _ALGORITHMS,
                audience=oauth.audience or self._config.settings.auth.url,
                issuer=oauth.issuer,
                leeway=_CLOCK_SKEW,
                options={"require": ["exp", "iss", "aud", "sub"]},
            )
        except jwt.PyJWKClientConnectionError:
            raise AuthenticationError from None
        except (jwt.PyJWTError, ValueError, TypeError, OSError, RecursionError) as error:
            self._report(f"An access token was refused: {type(error).__name__}.")
            return None
        subject = claims["sub"]
        # Once any subject is listed, one that is not gets nothing.
        reach = (
            oauth.subjects.get(subject, oauth.subjects.get("*", SkillFilter(skills=())))
            if oauth.subjects
            else SkillFilter()
        )
        scopes = claims.get("scope", claims.get("scp", ""))
        return _Verified(
            token=token,
            client_id=str(claims.get("client_id", claims.get("azp", ""))),
            subject=subject,
            claims={"iss": claims["iss"]},
            scopes=[str(scope) for scope in scopes] if isinstance(scopes, list) else str(scopes).split(),
            principal=Principal(f"oauth:{subject}", reach),
        )

    def _report(self, message: str) -> None:
        """Once each: strangers can send as many bad tokens as they like."""
        if message not in self._reported:
            self._reported.add(message)
            logger.warning("%s", message)


def _keys_are_down(connection: object, error: AuthenticationError) -> Response:
    """Not 401, which would send a user with a good token to log in again."""
    return Response("The identity provider's keys cannot be fetched.", 503, {"Retry-After": str(_RETRY_SECONDS)})


class Guarded:
    def __init__(self, app: ASGIApp, reloader: Reloader, *, always: bool) -> None:
        self._app = app
        self._reloader = reloader
        self._config = reloader.catalog.config
        self._guard = self._build(self._config) if always or self._config.settings.auth.is_on else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        config = await self._reloader.current_config()
        # Once on, it stays on: a config that is deleted or emptied must not open the server.
        if config is not self._config and (self._guard or config.settings.auth.is_on):
            self._config, self._guard = config, self._build(config)
        await (self._guard or self._app)(scope, receive, send)

    def _build(self, config: Config) -> ASGIApp:
        auth = config.settings.auth
        scopes = auth.oauth.scopes if auth.oauth else ()
        routes, metadata_url = [], None
        if auth.oauth and auth.url:
            metadata_url = build_resource_metadata_url(AnyHttpUrl(auth.url))
            issuer: Any = auth.oauth.issuer  # As text: a URL object would add a slash, and clients compare exactly.
            routes = create_protected_resource_routes(AnyHttpUrl(auth.url), [issuer], list(scopes) or None)
        required = RequireAuthMiddleware(self._app, list(scopes), metadata_url)
        guarded = AuthenticationMiddleware(required, BearerAuthBackend(_Verifier(config, scopes)), _keys_are_down)
        return Router(routes, redirect_slashes=False, default=guarded)
