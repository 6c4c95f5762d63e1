"""A provider over HTTP: a kind's row, its format and a transport, put together."""

import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import orjson
from aiohttp import ClientResponse

from ..calls import Call, Failure, Fault, Reply, SetupError, Streamed, trimmed
from ..provider import Provider
from ..reading import ReplyReader
from ..secrets import Secrets
from ..settings import Droppable, ModelSettings, ProviderSettings
from .batches import BATCH_APIS
from .bodies import Bodies
from .checks import addresses, api_key, at_vendor, base_urls, check_url, filled, kind_of, signs_in
from .clouds import CLOUDS
from .failures import Blocked, holds_error
from .formats import FORMATS, Format
from .formats.common import DONE, MALFORMED, table
from .gigachat import GigaChatTokens
from .kind import Body, Kind
from .payloads import MAX_LINE_BYTES, MAX_REPLY_BYTES, decode, too_large, unreadable
from .receipts import receipt, thought_tokens
from .rules import LOGPROBS_REFUSED, NO_CHOOSE, NO_LOGPROBS, PARAMETER_REFUSED, STREAMS_ONLY
from .search import searched, sources
from .structured import unwrap
from .system import tls_context
from .transport import Transport

T = TypeVar("T")

_SHORT = 400
_EMPTY_THOUGHT = 4
"""Tokens that a server may count for the marks around no thought."""
_LIST_TOO_LONG = re.compile(r"less than|at most|maximum|between|range|exceed|[<≤]")


class HostedProvider(Provider):
    def __init__(
        self,
        name: str,
        settings: ProviderSettings,
        models: Sequence[ModelSettings],
        env: Mapping[str, str],
        folder: Path,
    ) -> None:
        self.kind = kind = kind_of(settings)
        self.reader = ReplyReader(NO_LOGPROBS)
        self._bodies = Bodies(settings)
        self._streamed: set[str] = set()
        """The models that have refused to answer without a stream."""
        key = api_key(kind, settings, env)
        self._secrets = Secrets([key])
        self._secrets.add_headers(settings.headers)
        self._secrets.add_nested([each.extra_body for each in (settings, *models)])
        transport = partial(
            Transport,
            timeout=settings.timeout,
            env=env,
            secrets=self._secrets,
            tls=tls_context(folder / Path(own).expanduser() if (own := settings.ca_file) else None),
        )
        api = partial(
            transport,
            headers=_headers(kind, settings, models, "" if kind.token_url else key),
            limit_headers=kind.limit_headers,
            default_path=filled(kind.path, settings),
        )
        self.transport = self._for_batches = api()
        self.transport.point_at(addresses(settings))

        if signs_in(kind, settings, env):
            self.transport.credentials = CLOUDS[kind.cloud](settings, env, folder, self._secrets)
        elif kind.token_url and key:
            if not settings.token_url and not at_vendor(kind, settings):
                raise SetupError("token_url: with your own base_url, say where tokens come from.")
            issuer = transport(headers={"Authorization": f"Basic {key}"})
            issuer.point_at([check_url("token_url", settings.token_url or kind.token_url)])
            scope = settings.scope or "GIGACHAT_API_PERS"
            self.transport.credentials = GigaChatTokens(issuer, scope)
        if kind.batch_url and not base_urls(settings):
            self._for_batches = api()
            self._for_batches.point_at([kind.batch_url])
        if kind.batches:
            self.batches = BATCH_APIS[kind.batches](self._for_batches, self)

    def path(self, call: Call, stream: bool = False) -> str:
        return self._format(call).path(call, stream)

    def request(self, call: Call, stream: bool = False) -> Body:
        """The body that asks `call`."""
        return self._bodies.body(call, stream)

    def settings_sent(self, call: Call) -> Body:
        return self._bodies.settings_sent(call)

    def reply(self, call: Call, body: Body) -> Reply:
        """The reply in `body`, free of keys, or a `Failure`."""
        hide, form = self._secrets.hide, self._format(call)
        params, searches = call.params, None
        try:
            reply = form.reply(call, body)
            if params.get("search"):
                found = searched(self._bodies.kind(call.model).format, body)
                reply.sources = sources(found, partial(hide, prose=True))
                reply.searches = found.billed
            searches = reply.searches
            if params.get("thinking") is False or params.get("reasoning_effort") == "none":
                self._check_thought(call, reply, body)
            self.reader.read(call, reply, form.steps(body) if call.candidates else None)
            if options := params.get("options"):
                unwrap(reply, options)
        except Failure as raised:
            failure = raised
            failure.message = hide(failure.message)[:_SHORT]
        except MALFORMED:
            failure = _misshapen(self._bodies.kind(call.model))
        else:
            reply.text = hide(reply.text, prose=True)
            reply.reasoning = reply.reasoning and hide(reply.reasoning, prose=True)
            reply.model = hide(reply.model, prose=True)[:_SHORT]
            reply.detail = hide(reply.detail)[:_SHORT]
            if upstream := _upstream(body):
                reply.upstream = hide(upstream, prose=True)[:_SHORT]
            reply.stated_cost, reply.tier = receipt(body)
            return reply
        billed = form.usage(table(body))
        failure.input_tokens, failure.output_tokens, failure.cached_tokens = billed
        failure.stated_cost, failure.tier = receipt(table(body))
        failure.searches = searches
        raise failure

    def _check_thought(self, call: Call, reply: Reply, body: Body) -> None:
        """A reply that thought must not be stored under a setting which says that it did not."""
        inline = reply.text.partition("</think>")[0] if "</think>" in reply.text else ""
        written = reply.reasoning.strip() or inline.replace("<think>", "").strip()
        thought = written or thought_tokens(body) > _EMPTY_THOUGHT
        if thought and self._bodies.switches_thinking_off(call):
            said = (
                "The request switched thinking off, and the reply holds or bills some. Choose "
                "another model, or ask this one only with thinking: remove `thinking = false`, "
                'or, where the protocol sets it, add omit = ["thinking"].'
            )
            raise Failure(Fault.MODEL, "thinks anyway", said, maybe_billed=True, conclusive=True)

    def failed(self, call: Call, failure: Failure) -> None:
        """Pass on a refusal of something that the study may be able to do without."""
        if self.on_refusal and failure.fault is Fault.MODEL and (name := _refused(call, failure)):
            self.on_refusal(call.model, name)

    async def send(self, call: Call) -> Reply:
        try:
            if self._streamed and call.model.id in self._streamed:
                return (await self.stream(call)).reply
            body, headers = await self._post(call, False, self.transport.read_json)
            reply = self.reply(call, body)
        except Blocked as blocked:
            return blocked.reply(call)
        except Failure as failure:
            if failure.cause == STREAMS_ONLY:
                self._streamed.add(call.model.id)
                return (await self.stream(call)).reply
            self.failed(call, failure)
            if call.model.logprobs is False:  # Only a Python protocol has such a model scored.
                failure.message = failure.message.replace(NO_LOGPROBS, NO_CHOOSE)
            raise
        reply.limits = self.transport.limits.read(headers)
        return reply

    async def stream(self, call: Call) -> Streamed:
        try:
            return await self._post(call, True, partial(self._read_stream, call))
        except Blocked as blocked:
            return Streamed(blocked.reply(call), [])

    async def close(self) -> None:
        await self.transport.close()
        await self._for_batches.close()

    def _format(self, call: Call) -> Format:
        return FORMATS[self._bodies.kind(call.model).format]

    def _post(
        self, call: Call, stream: bool, read: Callable[[ClientResponse], Awaitable[T]]
    ) -> Awaitable[T]:
        path = self.path(call, stream)
        try:
            data = trimmed(orjson.dumps(self.request(call, stream)))
        except orjson.JSONEncodeError as error:
            raise Failure(Fault.ITEM, "request cannot be sent as JSON", str(error)) from None
        return self.transport.exchange("POST", path, data, read)

    async def _read_stream(self, call: Call, response: ClientResponse) -> Streamed:
        arrivals: list[float] = []
        # llama.cpp hangs up after a stream without saying so, which would fail the next request.
        protocol = response.connection.protocol if response.connection else None
        if protocol is not None and response.headers.get("Server") == "llama.cpp":
            protocol.force_close()
        if response.content_type == "application/json":  # The server does not stream.
            body, _ = await self.transport.read_json(response)
            arrivals.append(time.perf_counter())
        else:
            assembler = self._format(call).assembler()
            try:
                async for arrived, event in _events(response):
                    if holds_error(event):
                        failure = self.transport.classify(200, event, response.headers)
                        failure.maybe_billed = bool(arrivals)
                        raise failure
                    if assembler.add(event):
                        arrivals.append(arrived)
                body = assembler.body()
            except MALFORMED:
                body = None
            if body is None:
                raise unreadable("broken stream", "It stopped early, or is in another format.")
        reply = self.reply(call, body)
        reply.limits = self.transport.limits.read(response.headers)
        return Streamed(reply, arrivals)


async def _events(response: ClientResponse) -> AsyncIterator[tuple[float, Body]]:
    """Server-sent events, each with the time at which its last byte was read."""
    pending, size = bytearray(), 0
    data: list[bytes] = []
    while True:
        chunk = await response.content.readany()
        arrived = time.perf_counter()
        size += len(chunk)
        if size > MAX_REPLY_BYTES or len(pending) > MAX_LINE_BYTES:
            raise too_large()
        pending += chunk or b"\n\n"
        if b"\n" in chunk or not chunk:
            *lines, rest = bytes(pending).split(b"\n")
            pending[:] = rest
            for line in lines:
                if line.startswith(b"data:"):
                    data.append(line[5:].strip())
                elif data and not line.strip():
                    event, data = b"\n".join(data), []
                    if event:
                        yield arrived, DONE if event == b"[DONE]" else decode(event)
        if not chunk:
            return


def _refused(call: Call, failure: Failure) -> Droppable | None:
    said = failure.message.partition(NO_LOGPROBS)[0].lower()
    if failure.cause == PARAMETER_REFUSED:
        sets_one = bool(call.candidates) or "temperature" in call.params
        has_temperature = sets_one and "temperature" not in (*call.model.omit, *call.model.refused)
        if "no endpoints found" in said:  # A router does not say which parameter its hosts lack.
            if call.model.extra_body or call.model.params.keys() - {"max_tokens"}:
                return None
            return "temperature" if has_temperature else "logprobs" if call.candidates else None
        # An error that names no field for certain may only be quoting the prompt.
        quoted = not failure.certain and "temperature" in str(call.messages).lower()
        return "temperature" if has_temperature and "temperature" in said and not quoted else None
    if not call.candidates or failure.cause not in (LOGPROBS_REFUSED, "no logprobs"):
        return None
    too_long = failure.cause == LOGPROBS_REFUSED and _LIST_TOO_LONG.search(said)
    return "top_logprobs" if too_long else "logprobs"


def _upstream(body: Body) -> str:
    """The host that a router chose, or else the server's name for its own configuration."""
    for name in (body.get("provider"), body.get("system_fingerprint")):
        if name and isinstance(name, str):
            return name
    return ""


def _misshapen(kind: Kind) -> Failure:
    return unreadable("malformed reply", f"The JSON is not a reply in the {kind.format} format.")


def _headers(
    kind: Kind, settings: ProviderSettings, models: Sequence[ModelSettings], key: str
) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "User-Agent": "hustings", **kind.headers}
    if any(name in model.params for model in models for name in kind.retired):
        headers |= kind.retired_headers
    if key:
        headers[kind.auth[0]] = kind.auth[1].format(key)
    if "folder_id" in kind.keys:
        named = (model.id.split("/")[2] for model in models if model.id.startswith("gpt://"))
        if folder := settings.folder_id or next(named, None):
            if not re.fullmatch(r"[\w-]+", folder, re.ASCII):
                raise SetupError(f"folder_id: {folder!r} is not the id of a folder.")
            headers["OpenAI-Project"] = folder
    replaced = {name.lower() for name in settings.headers}
    return {k: v for k, v in headers.items() if k.lower() not in replaced} | settings.headers
