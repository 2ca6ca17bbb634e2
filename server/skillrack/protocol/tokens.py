"""Finds the principal behind a bearer token: one of the config's own tokens, or an OAuth access token.

A principal is a caller's name, with a filter that says which skills they may use.
"""

import hmac
import logging
import threading
import time
from collections.abc import Sequence
from typing import Any

import anyio
import anyio.to_thread
import jwt
from mcp.server.auth.provider import AccessToken
from pydantic import AnyHttpUrl
from starlette.authentication import AuthenticationError

from skillrack import limits
from skillrack.config.secrets import SecretError, read_token
from skillrack.config.settings import OAuth
from skillrack.config.source import Config
from skillrack.policy.principal import Principal, principal_of_subject
from skillrack.problems import printable

logger = logging.getLogger(__name__)

# No HMAC: its key would be the public one, which anybody has.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 5


class VerifiedToken(AccessToken):
    """A good token as the SDK wants it, with the `Principal` that it stands for."""

    principal: Any


class MissingKeyIdError(jwt.InvalidTokenError):
    """A token has no `kid`, and the provider does not have exactly one signing key."""


class _SigningKeys(jwt.PyJWKClient):
    """PyJWT's client for the identity provider's public keys."""

    def __init__(self, url: str) -> None:
        super().__init__(url, timeout=5)
        self._retry_at = 0.0
        self._lookup_lock = threading.Lock()  # So that two lookups at once cause one fetch.

    def key_for(self, token: str) -> jwt.PyJWK:
        """The key that a token names or, if it names none, the provider's only signing key.

        A token that names none never has the keys fetched early, since there is no telling that its key is new.
        """
        key_id = jwt.get_unverified_header(token).get("kid")
        with self._lookup_lock:
            if key_id is not None:
                return self.get_signing_key(key_id)
            key_set = self.get_jwk_set()
        # PyJWT's own list of signing keys leaves out those with no id.
        signing_keys = [key for key in key_set.keys if key.public_key_use in ("sig", None)]
        if len(signing_keys) != 1:
            raise MissingKeyIdError
        return signing_keys[0]

    def fetch_data(self) -> Any:
        """Fetch the keys, but not right after a failure: strangers' tokens would queue up behind a dead provider."""
        if time.monotonic() < self._retry_at:
            raise jwt.PyJWKClientConnectionError("it failed a moment ago")
        try:
            return super().fetch_data()
        except (jwt.PyJWTError, ValueError, OSError) as error:
            self._retry_at = time.monotonic() + limits.KEYS_RETRY_SECONDS
            logger.error("The keys at %s cannot be fetched: %s", self.uri, error)
            raise jwt.PyJWKClientConnectionError(str(error)) from None


class TokenVerifier:
    """Checks bearer tokens against one config."""

    def __init__(self, config: Config, required_scopes: Sequence[str]) -> None:
        """The config's own tokens are taken to have the `required_scopes`."""
        self._config = config
        self._auth = config.settings.auth
        self._required_scopes = required_scopes
        self._logged_warnings: set[str] = set()
        # A slow provider must not take up the threads that the rest of the server shares.
        self._key_lookups = anyio.CapacityLimiter(2)
        self._signing_keys: _SigningKeys | None = None
        if self._auth.oauth:
            self._signing_keys = _SigningKeys(self._auth.oauth.jwks_url)

    async def verify_token(self, token: str) -> AccessToken | None:
        """Return None for a bad token. Raises `AuthenticationError` if the provider's keys cannot be fetched."""
        token = token.strip()  # More than one space may follow "Bearer".
        owners = await self._owners_of(token)
        if len(owners) > 1:
            self._warn_once(f"{' and '.join(owners)} have the same token, so it is refused. Give each its own.")
            return None
        if owners:
            [name] = owners
            principal = Principal.of(name, self._auth.tokens[name])
            return VerifiedToken(token=token, client_id=name, scopes=list(self._required_scopes), principal=principal)
        if self._auth.oauth:
            return await self._verify_access_token(token, self._auth.oauth)
        return None

    async def _owners_of(self, token: str) -> list[str]:
        """The names under `[auth.tokens]` that have this token. Each is read anew, so that it can be rotated."""
        owners = []
        for name in self._auth.tokens:
            try:
                expected = await read_token(self._config, name)
            except SecretError as error:
                self._warn_once(f"The token of {name} cannot be used: {error}.")
                continue
            if hmac.compare_digest(token.encode(), expected.encode("utf-8", "replace")):
                owners.append(name)
        return owners

    async def _verify_access_token(self, token: str, oauth: OAuth) -> AccessToken | None:
        try:
            claims = await self._checked_claims(token, oauth)
        except jwt.PyJWKClientConnectionError:
            raise AuthenticationError from None
        except (jwt.PyJWTError, ValueError, TypeError, OSError, RecursionError) as error:
            self._warn_once(f"An access token was refused: {type(error).__name__}.")
            return None
        subject = claims["sub"]
        if "\0" in subject or printable(subject) != subject:  # The log would store it as it does some other subject.
            self._warn_once("An access token was refused: its subject is not valid text.")
            return None
        client_id = claims.get("client_id", claims.get("azp", ""))
        return VerifiedToken(
            token=token,
            client_id=str(client_id),
            subject=subject,
            claims={"iss": claims["iss"]},
            scopes=_scopes_in(claims),
            principal=principal_of_subject(subject, oauth),
        )

    async def _checked_claims(self, token: str, oauth: OAuth) -> dict[str, Any]:
        """Decode a JWT, and raise unless its signature, issuer, audience and times are right."""
        assert self._signing_keys
        find_key = self._signing_keys.key_for
        signing_key = await anyio.to_thread.run_sync(find_key, token, limiter=self._key_lookups)
        return jwt.decode(
            token,
            signing_key.key,
            algorithms=_ALGORITHMS,
            audience=oauth.audience or _spellings_of(self._auth.url),
            issuer=oauth.issuer,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "iss", "aud", "sub"]},
        )

    def _warn_once(self, message: str) -> None:
        """Log a warning only the first time, since strangers can send as many bad tokens as they like."""
        if message not in self._logged_warnings:
            self._logged_warnings.add(message)
            logger.warning("%s", message)


def _spellings_of(url: str | None) -> list[str]:
    """The server's URL as the config has it, and as its metadata does. Clients ask for a token for the second."""
    assert url, "the config has no OAuth without a URL"
    return [url, str(AnyHttpUrl(url))]


def _scopes_in(claims: dict[str, Any]) -> list[str]:
    """A token's scopes. Providers give them as `scope` or `scp`, and as a list or as words."""
    scopes = claims.get("scope", claims.get("scp", ""))
    if isinstance(scopes, list):
        return [str(scope) for scope in scopes]
    return str(scopes).split()
