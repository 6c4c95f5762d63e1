"""One HTTP exchange: a replica, a deadline, a cap on size, and a classified `Failure` if it fails.

No aiohttp exception leaves this module, not even as another's context: their reprs hold the
request's headers, and so the key.
"""

import asyncio
import errno
import socket
import ssl
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from io import BytesIO
from time import monotonic, time
from typing import Any, TypeVar

import aiohttp
import orjson
from aiohttp import ClientResponse
from aiohttp.http_exceptions import ContentEncodingError

from ..calls import Failure, Fault
from ..secrets import Secrets
from .auth import Credentials, Grant
from .failures import classify, holds_error
from .headers import Headers, LimitReader
from .payloads import MAX_REPLY_BYTES, decode, too_large, unreadable
from .replicas import Replica, choose, replicas_at
from .system import allow_more_files

T = TypeVar("T")

_LARGE = 256 * 1024
"""Few replies at a time may grow past this size, so memory does not scale with concurrency."""
_LARGE_AT_ONCE = 4
_MAX_ERROR_BYTES = 64 * 1024
_DROPS_REMEMBERED = 10_000
_LOST = "connection lost"


class Transport:
    def __init__(
        self,
        *,
        headers: Mapping[str, str],
        timeout: float,
        env: Mapping[str, str],
        secrets: Secrets,
        tls: ssl.SSLContext | None = None,
        limit_headers: str = "openai",
        default_path: str = "",
    ) -> None:
        self.secrets = secrets
        self.limits = LimitReader(limit_headers)
        self.credentials: Credentials | None = None
        self._headers = headers
        self._env = env
        self._tls = tls
        self._default_path = default_path
        self._seconds = timeout
        connect = min(30, timeout / 2)
        # A total deadline, since a server that drips blank lines defeats a read timeout.
        self._deadline = aiohttp.ClientTimeout(total=timeout, connect=connect)
        self._bulk_deadline = aiohttp.ClientTimeout(
            total=max(3600, timeout), connect=connect, sock_read=timeout
        )
        self._replicas: list[Replica] = []
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        """By whether each request gets a connection of its own."""
        self._dropped: dict[int, None] = {}
        """The requests that lost their connection, oldest first. Their retries get a new one."""

    def point_at(self, urls: Sequence[str]) -> None:
        """Send from now on to these base URLs, which are replicas of one another."""
        self._replicas = replicas_at(urls, self._default_path, self._env)
        for url in urls:
            self.secrets.add_address(url)
        for replica in self._replicas:
            if (proxy := replica.proxy) and proxy.password:
                self.secrets.add(proxy.password)
                self.secrets.add(
                    b64encode(f"{proxy.user or ''}:{proxy.password}".encode()).decode()
                )

    async def post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """POST JSON to `path` under the base URL, and return the JSON object that comes back."""
        return (await self.exchange("POST", path, orjson.dumps(body), self.read_json))[0]

    async def get(self, path: str) -> dict[str, Any]:
        return (await self.exchange("GET", path, None, self.read_json))[0]

    def exchange(
        self,
        method: str,
        path: str,
        data: bytes | None,
        read: Callable[[ClientResponse], Awaitable[T]],
        headers: Mapping[str, str] | None = None,
        *,
        bulk: bool = False,
        redirects: bool = False,
    ) -> Awaitable[T]:
        """Make a request and `read` its successful response, or raise `Failure`.

        A replica that is away is passed over for the next. `bulk` is for files, which may take
        longer than the deadline so long as they keep moving. `redirects` is only for a key in
        `Authorization`, the one header that aiohttp keeps from another host.
        """
        attempt = partial(self._attempt, method, path, data, read, headers, bulk, redirects)
        return _signed(self.credentials, attempt) if self.credentials else attempt(None)

    async def _attempt(
        self,
        method: str,
        path: str,
        data: bytes | None,
        read: Callable[[ClientResponse], Awaitable[T]],
        headers: Mapping[str, str] | None,
        bulk: bool,
        redirects: bool,
        grant: Grant | None,
    ) -> T:
        fresh = bool(self._dropped) and _name(path, data) in self._dropped
        session = self._sessions.get(fresh) or self._open(fresh)
        replicas = self._replicas
        tried: tuple[Replica, ...] = ()
        while True:
            replica = choose(replicas, tried, monotonic()) if replicas[1:] else replicas[0]
            replica.in_flight += 1
            response = None
            try:
                url = replica.url(path)
                if grant:
                    headers = {**(headers or {}), **await grant.headers(method, str(url), data)}
                response = await session.request(
                    method,
                    url,
                    data=BytesIO(data) if data and bulk else data,
                    headers=headers,
                    allow_redirects=redirects,
                    proxy=replica.proxy,
                    timeout=self._bulk_deadline if bulk else self._deadline,
                )
                if 200 <= response.status < 300:
                    result = await read(response)
                    replica.strikes = 0
                    if fresh:
                        self._dropped.pop(_name(path, data), None)
                    return result
                failure = self.classify(response.status, await _head(response), response.headers)
            except Failure as raised:
                # Its traceback would keep the frames that hold the body.
                failure = raised.with_traceback(None)
            except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
                failure = self._explain(error, replica)
            finally:
                replica.in_flight -= 1
                if response is not None:
                    response.release()
            if failure.cause == _LOST:
                self._dropped[_name(path, data)] = None
                if len(self._dropped) > _DROPS_REMEMBERED:
                    del self._dropped[next(iter(self._dropped))]
            if failure.fault is Fault.RETRY:
                replica.strike(monotonic(), outage=failure.outage)
            tried += (replica,)
            if not failure.outage or len(tried) >= len(replicas):
                raise failure

    def classify(self, status: int, body: object, headers: Headers) -> Failure:
        return classify(status, body, headers, self.limits, self.secrets, time())

    async def read(self, response: ClientResponse) -> bytes:
        """The whole body, unless it is past the limit."""
        content = response.content
        raw = await content.readany()
        if content.at_eof() and len(raw) <= _LARGE:
            return raw
        if (response.content_length or 0) > MAX_REPLY_BYTES:
            raise too_large()
        buffer = bytearray(raw)
        if not await _fill(buffer, content, _LARGE):
            async with self._large:
                if not await _fill(buffer, content, MAX_REPLY_BYTES):
                    raise too_large()
        return bytes(buffer)

    async def read_json(self, response: ClientResponse) -> tuple[dict[str, Any], Headers]:
        body = decode(await self.read(response))
        if holds_error(body):
            raise self.classify(200, body, response.headers)
        return body, response.headers

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()
        if self.credentials:
            await self.credentials.close()

    def _open(self, fresh: bool) -> aiohttp.ClientSession:
        allow_more_files()
        # The engine caps concurrency. A cap here would queue requests with their clocks running.
        connector = aiohttp.TCPConnector(
            limit=0,
            ttl_dns_cache=60,
            ssl=self._tls or True,
            force_close=fresh,
            socket_factory=_kept_alive,
        )
        session = self._sessions[fresh] = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=self._headers,
            read_bufsize=2**16,
        )
        return session

    def _explain(self, error: Exception, replica: Replica) -> Failure:
        host = (replica.proxy or replica.base).host_port_subcomponent
        match error:
            case aiohttp.ClientConnectorCertificateError():
                return Failure(
                    Fault.ACCOUNT,
                    "certificate not trusted",
                    f"{replica.base.host}: {error.certificate_error}. If the server uses a "
                    "certificate authority of its own, name that authority's PEM file in ca_file.",
                )
            case aiohttp.ClientHttpProxyError(status=status):
                away = status not in (403, 407)
                fault = Fault.RETRY if away else Fault.ACCOUNT
                return Failure(fault, "proxy refused", f"{host} said HTTP {status}.", outage=away)
            case OSError(errno=errno.EMFILE):
                remedy = "Lower `concurrency`, or raise the hard limit (`ulimit -Hn`)."
                return Failure(Fault.SLOW_DOWN, "too many open files", remedy)
            case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
                reason = self.secrets.hide(error.strerror or "timed out")
                return Failure(Fault.RETRY, "no connection", f"{host}: {reason}", outage=True)
            case TimeoutError():
                return unreadable("timeout", f"No whole reply in {self._seconds:g} s (`timeout`).")
            case aiohttp.ClientPayloadError(__cause__=ContentEncodingError()):
                said = (
                    f"{host} labels replies as compressed (gzip), and they are not. Correct the "
                    'server or its proxy, or try headers = { Accept-Encoding = "identity" }.'
                )
                return Failure(Fault.MODEL, "wrong content encoding", said, maybe_billed=True)
            case _:
                return unreadable(_LOST, f"{host}: {type(error).__name__}")


async def _signed(credentials: Credentials, attempt: Callable[[Grant], Awaitable[T]]) -> T:
    """A grant can be withdrawn before its time, so a refused one is renewed once."""
    grant = await credentials.grant()
    try:
        return await attempt(grant)
    except Failure as failure:
        if failure.cause != "key refused":
            raise
    return await attempt(await credentials.grant(refused=grant))


def _name(path: str, data: bytes | None) -> int:
    return hash((path, data))


def _kept_alive(address: tuple[int, int, int, str, object]) -> socket.socket:
    """Routers forget a connection that is silent for minutes, as it is while a model thinks."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if option := getattr(socket, name, None):
            made.setsockopt(socket.IPPROTO_TCP, option, 60)
    return made


async def _fill(buffer: bytearray, content: aiohttp.StreamReader, limit: int) -> bool:
    """Read on, and say whether the body ended within `limit`."""
    while len(buffer) <= limit:
        if content.at_eof():
            return True
        buffer += await content.readany()
    return False


async def _head(response: ClientResponse) -> bytes:
    """As much of an error's body as is worth reading."""
    buffer = bytearray()
    await _fill(buffer, response.content, _MAX_ERROR_BYTES)
    return bytes(buffer[:_MAX_ERROR_BYTES])
