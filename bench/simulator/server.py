"""The simulator's HTTP server. It listens on 127.0.0.1 and nowhere else.

Paths are known by how they end, so any base URL on this port works for any format.
"""

import asyncio
import re
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Self

import orjson
from aiohttp import web

from .anthropic import Anthropic
from .batches import Batches
from .converse import Converse
from .delivery import EMOJI_MARK, ERRORS, json_reply, read_body, send_stream, send_whole, spoil
from .exchange import Answer, Ask, Format, Problem
from .gemini import Gemini
from .openai import OpenAi
from .responses import Responses
from .scenario import FaultName, Scenario
from .service import Respond, Service
from .stats import Stats

_OPENAI, _ANTHROPIC, _GEMINI = OpenAi(), Anthropic(), Gemini()
_REPLY_PATHS: dict[str, Format] = {
    "/chat/completions": _OPENAI,
    "/responses": Responses(),
    "/converse": Converse(),
    "/messages": _ANTHROPIC,
    ":rawPredict": _ANTHROPIC,
    ":streamRawPredict": _ANTHROPIC,
    ":generateContent": _GEMINI,
    ":streamGenerateContent": _GEMINI,
}
_ANSWERED = (None, "half_emoji", "padded", "cut")
_BATCH_PATH = re.compile(
    r"/((?:messages/batches|batch/jobs|batches|files)(?:/.*)?|models/.*:batchGenerateContent)$"
)


class Simulator:
    """Use as `async with Simulator(scenario) as sim`, or `with Simulator().in_thread() as sim`."""

    def __init__(
        self, scenario: Scenario | None = None, *, respond: Respond | None = None, port: int = 0
    ) -> None:
        self.port = port
        self._service = Service(scenario or Scenario(), respond)
        self._batches = Batches(self._service)
        self._runner: web.ServerRunner | None = None
        self._slots: dict[int, asyncio.Semaphore] = {}

    @property
    def scenario(self) -> Scenario:
        return self._service.scenario

    @property
    def stats(self) -> Stats:
        return self._service.stats

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    async def start(self) -> None:
        """Listen. After `stop`, listen again on the same port, with all that was known."""
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=8192).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self) -> None:
        """Drop every connection and refuse new ones."""
        if runner := self._runner:
            self._runner = None
            # aiohttp logs an error for each reply that ends just as its wait for it does.
            for connection in runner.server.connections if runner.server else ():
                connection.force_close()
            await runner.cleanup()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    @contextmanager
    def in_thread(self) -> Generator[Self]:
        """Serve from a thread of its own, for callers that block."""
        loop = asyncio.new_event_loop()
        with ThreadPoolExecutor(1) as thread:
            thread.submit(loop.run_forever)
            try:
                asyncio.run_coroutine_threadsafe(self.start(), loop).result()
                yield self
            finally:
                asyncio.run_coroutine_threadsafe(self.stop(), loop).result()
                loop.call_soon_threadsafe(loop.stop)
        loop.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "OPTIONS":  # By this a run tells a rehearsal from a real server.
            return web.Response(headers={"Hustings-Simulator": "1"})
        path = request.path
        form = next((form for end, form in _REPLY_PATHS.items() if path.endswith(end)), None)
        if form is None:
            form = _ANTHROPIC if "/messages" in path else _GEMINI if ":" in path else _OPENAI
            try:
                return await self._other(request, form)
            except Problem as problem:
                return self._error(form, problem, {})
        stats, headers = self.stats, dict[str, str]()
        stats.requests += 1
        stats.second().requests += 1
        stats.in_flight += 1
        stats.peak_in_flight = max(stats.peak_in_flight, stats.in_flight)
        try:
            response = await self._reply(request, form, headers)
        except Problem as problem:
            response = self._error(form, problem, headers)
        except ConnectionError:
            response = web.Response(status=499)
        finally:
            stats.in_flight -= 1
        stats.statuses[response.status] += 1
        if response.status == 429:
            stats.second().limited += 1
        return response

    async def _reply(
        self, request: web.BaseRequest, form: Format, headers: dict[str, str]
    ) -> web.StreamResponse:
        service, scenario = self._service, self.scenario
        data = await read_body(request)
        arrived = asyncio.get_running_loop().time()
        if scenario.outage not in _ANSWERED:
            return await self._fail(request, form, scenario.outage)
        service.check_key(_key(request))
        service.check_account()
        try:
            ask = service.read(form, request.path, orjson.loads(data))
        except orjson.JSONDecodeError as error:
            raise Problem("invalid", f"The body is not JSON: {error}") from error
        if scenario.max_in_flight and self.stats.in_flight > scenario.max_in_flight:
            raise Problem("limit", "Too many concurrent requests.", wait=1)
        answer = service.compose(ask)
        problem, readings = service.limiter.admit(scenario, ask, answer, time.monotonic())
        if readings and scenario.headers:
            headers |= form.limit_headers(readings)
        if problem:
            raise problem
        fault = scenario.outage or service.fault(ask, answer)
        if fault not in _ANSWERED:
            return await self._fail(request, form, fault)
        if fault:
            self.stats.faults[fault] += 1
        if fault == "half_emoji":
            answer = replace(answer, text=answer.text + EMOJI_MARK)
        if fault != "cut":
            self.stats.bill(ask, answer, scenario.count_repeats)
        async with self._slot():
            began = asyncio.get_running_loop().time() if scenario.capacity else arrived
            return await self._deliver(request, form, ask, answer, headers, fault, began)

    async def _deliver(
        self,
        request: web.BaseRequest,
        form: Format,
        ask: Ask,
        answer: Answer,
        headers: dict[str, str],
        fault: FaultName | None,
        began: float,
    ) -> web.StreamResponse:
        scenario, number = self.scenario, self.stats.requests
        pace = 1 + scenario.jitter * self._service.random.uniform(-1, 1) if scenario.jitter else 1
        first, step = began + scenario.latency * pace, scenario.token_time * pace
        if ask.stream:
            stream = form.stream(ask, answer, number)
            return await send_stream(request, stream, headers, fault, first, step)
        done = first + max(0, answer.output_tokens - 1) * step
        if (wait := done - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(wait)
        body = orjson.dumps(form.reply(ask, answer, number))
        return await send_whole(request, body, headers, fault)

    def _slot(self) -> AbstractAsyncContextManager[None]:
        capacity = self.scenario.capacity
        if capacity is None:
            return nullcontext()
        return self._slots.setdefault(capacity, asyncio.Semaphore(capacity))

    async def _fail(
        self, request: web.BaseRequest, form: Format, fault: FaultName
    ) -> web.StreamResponse:
        self.stats.faults[fault] += 1
        if fault in ERRORS:
            raise replace(ERRORS[fault])
        return await spoil(request, form, fault, self.scenario.drip_time)

    def _error(self, form: Format, problem: Problem, headers: dict[str, str]) -> web.Response:
        problem.wait = self._service.advised(problem.wait)
        if problem.wait is not None and form is not _GEMINI:
            headers["Retry-After"] = f"{problem.wait:g}"
        status, body = form.error(problem)
        return json_reply(body, status, headers)

    async def _other(self, request: web.BaseRequest, form: Format) -> web.StreamResponse:
        route = request.method, request.path.removeprefix("/v1")
        if route == ("GET", "/simulator/stats"):
            return json_reply(self.stats.public())
        if route == ("POST", "/simulator/scenario"):
            self._change(await read_body(request))
            return json_reply({})
        if route == ("GET", "/health"):
            return web.Response(status=503 if self.scenario.outage else 200)
        if not (batch_path := _BATCH_PATH.search(request.path)):
            raise Problem("missing", f"There is no {request.method} {request.path}.")
        if self.scenario.outage not in _ANSWERED:
            return await self._fail(request, form, self.scenario.outage)
        self._service.check_key(_key(request))
        return await self._batches.handle(request, batch_path[1].split("/"))

    def _change(self, data: bytes) -> None:
        """Change the named settings: all of them, or none if one is wrong."""
        try:
            changes = orjson.loads(data)
            changed = Scenario.model_validate(dict(self.scenario) | changes)
        except (ValueError, TypeError) as error:
            raise Problem("invalid", str(error)) from error
        for name in changes:
            setattr(self.scenario, name, getattr(changed, name))


def _key(request: web.BaseRequest) -> str:
    headers = request.headers
    if bearer := headers.get("Authorization"):
        return bearer.rpartition(" ")[2]
    return headers.get("x-api-key") or headers.get("x-goog-api-key") or headers.get("api-key", "")
