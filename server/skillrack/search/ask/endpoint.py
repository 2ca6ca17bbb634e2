"""Posts requests to an OpenAI-compatible endpoint: its URL, its key, its rate limit and its errors."""

import email.utils
import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import anyio
import httpx2

from skillrack import jsontext, limits
from skillrack.config.secrets import SecretError, read_source
from skillrack.config.settings import Endpoint
from skillrack.config.source import Config
from skillrack.problems import printable

_COMPLETIONS_PATH = "/chat/completions"
_AZURE_PARAMETER = "api-version"
_MAX_RETRIES = 3
_FIRST_RETRY_SECONDS = 0.5
_MAX_ERROR_CHARS = 300
# A shorter value in a query is a switch, and to hide every "1" or "true" would garble a message.
_MIN_SECRET_CHARS = 6
# OpenAI quotes a wrong key with only its middle starred out.
_STARRED_KEY = re.compile(r"\S*\*{4}\S*")


class Unusable(Exception):
    """The model was of no help. The message says why, and is safe to show."""


@dataclass(frozen=True)
class ApiError:
    """What the body of an error response says. A part that it lacks is empty. It may quote the key."""

    message: str
    code: str = ""
    type: str = ""
    param: str = ""


class BadRequest(Unusable):
    """The endpoint refused something in the request's body."""

    def __init__(self, message: str, error: ApiError) -> None:
        super().__init__(message)
        self.error = error


class EndpointClient:
    """A client of the endpoint that the config names under [ask]."""

    def __init__(self, config: Config, endpoint: Endpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        address, separator, self._query = endpoint.url.partition("?")
        address = address.rstrip("/").removesuffix(_COMPLETIONS_PATH) + _COMPLETIONS_PATH
        self._url = address + separator + self._query
        parts = urlsplit(address)
        host = parts.netloc.rpartition("@")[2]
        self._shown_url = f"{parts.scheme}://{host}{parts.path}"  # With no password and no query.

    async def post(self, body: dict[str, Any]) -> bytes:
        """Post a request for a completion, and return the response's body. Raises `Unusable`.

        A rate limit is waited out, if that can be done before the caller's cancel scope ends.
        """
        key = await self._read_key()
        retries = 0
        while True:
            response, content = await self._post_once(body, key)
            if response.is_success:
                return content
            error = _parse_error(content)
            description = self._describe(response, error, key)
            if response.status_code in (400, 422):
                raise BadRequest(description, error)
            is_out_of_quota = "insufficient_quota" in (error.code, error.type)
            if response.status_code != 429 or is_out_of_quota or retries == _MAX_RETRIES:
                raise Unusable(description)

            wait_seconds = _retry_after(response.headers)
            if wait_seconds is None:
                wait_seconds = _FIRST_RETRY_SECONDS * 2**retries
            if anyio.current_time() + wait_seconds >= anyio.current_effective_deadline():
                raise Unusable(f"{description}; to wait {wait_seconds:.3g} s for another try would pass ask.timeout")
            await anyio.sleep(wait_seconds)
            retries += 1

    async def _post_once(self, body: dict[str, Any], key: str) -> tuple[httpx2.Response, bytes]:
        """Return the response and its body, whose size is bounded."""
        content = b""
        try:
            async with (
                httpx2.AsyncClient(timeout=None) as client,  # The caller times the whole exchange.
                client.stream("POST", self._url, json=body, headers=self._key_header(key)) as response,
            ):
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > limits.REPLY_BYTES:
                        break
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            # Only its type is shown: its text can quote the key.
            raise Unusable(f"{self._shown_url} cannot be reached ({type(error).__name__})") from None
        if response.is_success and len(content) > limits.REPLY_BYTES:
            raise Unusable(f"its reply is over {limits.size(limits.REPLY_BYTES)}")
        return response, content

    async def _read_key(self) -> str:
        if not self._endpoint.key:
            return ""
        try:
            return await read_source(self._config, self._endpoint.key)
        except SecretError as error:
            raise Unusable(f"its key cannot be read: {error}") from None

    def _key_header(self, key: str) -> dict[str, str]:
        """Azure takes an API key in a header of its own, but a Microsoft Entra token, which is a JWT, as others do."""
        if not key:
            return {}
        is_azure = _AZURE_PARAMETER in dict(parse_qsl(self._query))
        is_jwt = key.startswith("eyJ") and key.count(".") == 2
        if is_azure and not is_jwt:
            return {"api-key": key}
        return {"Authorization": f"Bearer {key}"}

    def _describe(self, response: httpx2.Response, error: ApiError, key: str) -> str:
        """Describe an error response in one short line, with no secret in it."""
        text = f"{response.status_code} {response.reason_phrase}"
        if error.message:
            text += f": {error.message}"
        for secret in sorted(self._secrets(key), key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        text = " ".join(printable(text).split())
        if len(text) > _MAX_ERROR_CHARS:
            text = text[:_MAX_ERROR_CHARS] + "…"
        text = _STARRED_KEY.sub("[hidden]", text)
        return f"{self._shown_url} answered {text.removesuffix('.')}"

    def _secrets(self, key: str) -> list[str]:
        """The key, and whatever in the URL may be one, both as it is sent and as it is decoded."""
        in_url = [urlsplit(self._url).password or ""]
        for pair in self._query.split("&"):
            name, _, value = pair.partition("=")
            if name != _AZURE_PARAMETER:
                in_url.append(value or name)
        secrets = []
        for value in in_url:
            if len(value) >= _MIN_SECRET_CHARS:
                secrets += [value, unquote(value)]
        if key:
            secrets.append(key)
        return secrets


def _parse_error(content: bytes) -> ApiError:
    """Read an error's body. OpenAI's has an object under "error". Other servers have text there, or no such key."""
    text = content.decode("utf-8", "replace").strip()
    try:
        details = jsontext.decode(text)
    except ValueError:
        if text.startswith("<"):  # A proxy's page says no more than its status does.
            return ApiError("")
        return ApiError(text)
    if isinstance(details, list) and details:
        details = details[0]
    if isinstance(details, dict):
        details = details.get("error") or details
    if not isinstance(details, dict):
        return ApiError(str(details))
    return ApiError(
        message=str(details.get("message") or details.get("detail") or ""),
        code=str(details.get("code") or ""),
        type=str(details.get("type") or ""),
        param=str(details.get("param") or ""),
    )


def _retry_after(headers: httpx2.Headers) -> float | None:
    """The seconds that a response asks us to wait, if it says. `Retry-After` has either seconds or a date."""
    value = headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        retry_at = email.utils.parsedate_to_datetime(value).timestamp()
    except (ValueError, OverflowError):
        return None
    return max(retry_at - time.time(), 0)
