"""Replies come through the OpenAI format, scores through `Scorer`, and both from a live server."""

import re
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ..calls import Call, Failure, Fault, Reply, SetupError, Streamed
from ..hosted.checks import base_urls
from ..hosted.kind import Body
from ..hosted.provider import HostedProvider
from ..loading import ModelLoader
from ..scoring import DATE, date_sent, template_options
from ..settings import LocalModelKeys, ModelSettings, ProviderSettings
from .launch import plan
from .scorer import Scorer, continuing
from .server import Server

T = TypeVar("T")

_BATCH_SIZE = 64
_REQUESTS_PER_ENGINE = 4
_TIMEOUT = 1800
"""A full server queues requests, and a deadline runs in the queue too."""


class VllmProvider(HostedProvider):
    def __init__(
        self,
        name: str,
        settings: ProviderSettings,
        models: Sequence[ModelSettings],
        env: Mapping[str, str],
        folder: Path,
    ) -> None:
        if "timeout" not in settings.model_fields_set:
            settings = settings.model_copy(update={"timeout": _TIMEOUT})
        super().__init__(name, settings, models, env, folder)
        self._settings = settings
        self._env = env
        self._folder = folder
        # The tasks of a job array share the study's folder.
        owner = f"{name}.{task}" if (task := env.get("SLURM_ARRAY_TASK_ID")) else name
        self._log = folder / f"vllm-{re.sub(r'[^A-Za-z0-9_.-]', '_', owner)}.log"
        self._engines = len(base_urls(settings))
        self._loader = None if self._engines else ModelLoader(self._start)
        self._server: Server | None = None
        self._address = ""
        self._scorers: dict[str, Scorer] = {}
        self._mistral: set[str] = set()
        """Models whose tokenizer takes no `chat_template_kwargs`."""
        self._opens: dict[tuple[str, str], bool] = {}
        """Whether a model's chat template, with these options, opens a thought."""

        if settings.device:
            raise SetupError("device: give vLLM its GPUs with CUDA_VISIBLE_DEVICES in `env`.")
        for table in (settings, *models):
            if "top_logprobs" in table.extra_body or "logprobs" in table.extra_body:
                raise SetupError("extra_body: top logprobs spoil vLLM's exact scores. Remove them.")
            for key in ("command", "env", *LocalModelKeys.model_fields):
                if self._engines and getattr(table, key, None):
                    raise SetupError(
                        f"{key}: this is for a server that hustings starts, and base_url names one"
                        " that is already running. Remove one of the two."
                    )
        if self._loader:
            for model in models:
                plan(settings, model, env, folder)

    @asynccontextmanager
    async def serving(self, model: ModelSettings) -> AsyncGenerator[None]:
        if self._loader is None:
            yield
        else:
            async with self._loader.hold(model):
                yield

    def request(self, call: Call, stream: bool = False) -> Body:
        body = super().request(call, stream) | continuing(call.messages)
        if call.model.id in self._mistral:
            options = dict(body.pop("chat_template_kwargs", {}))
            if (thinking := options.pop("enable_thinking", None)) is not None:
                body.setdefault("reasoning_effort", "high" if thinking else "none")
            if options:  # The user's own, which the server should go on refusing.
                body["chat_template_kwargs"] = options
        else:
            body["chat_template_kwargs"] = {"date_string": DATE} | body.get(
                "chat_template_kwargs", {}
            )
        return body

    def settings_sent(self, call: Call) -> Body:
        dated = {} if call.model.id in self._mistral else date_sent(call, self._settings.extra_body)
        return super().settings_sent(call) | dated

    async def send(self, call: Call) -> Reply:
        return await self._served(call, self._score if call.candidates else self._write)

    async def stream(self, call: Call) -> Streamed:
        if call.candidates:
            return Streamed(await self.send(call), [time.perf_counter()])
        return await self._served(call, self._write_streamed)

    async def close(self) -> None:
        if self._loader:
            await self._loader.close()
        await self._stop()

    async def _served(self, call: Call, attempt: Callable[[Call], Awaitable[T]]) -> T:
        if self._loader is None:
            return await attempt(call)
        async with self._loader.hold(call.model) as server:
            address = await server.address()
            if address != self._address:
                self._address = address
                self.transport.point_at([address])
            try:
                return await attempt(call)
            except Failure as failure:
                if failure.fault is not Fault.RETRY or await server.survived(address):
                    raise
        # No fault of this call's, so it must not cost the call an attempt.
        raise Failure(Fault.RETRY, "vLLM died", f"It is restarted; see {self._log}.", outage=True)

    async def _write(self, call: Call) -> Reply:
        return await self._read_cut_thought(call, await self._asked(call, super().send))

    async def _write_streamed(self, call: Call) -> Streamed:
        streamed = await self._asked(call, super().stream)
        await self._read_cut_thought(call, streamed.reply)
        return streamed

    async def _asked(self, call: Call, attempt: Callable[[Call], Awaitable[T]]) -> T:
        """Only the server knows that it chose Mistral's tokenizer, and says so by refusing."""
        known = call.model.id in self._mistral
        try:
            return await attempt(call)
        except Failure as failure:
            if known or "not supported for Mistral tokenizers" not in failure.message:
                raise
        self._mistral.add(call.model.id)
        return await attempt(call)

    async def _read_cut_thought(self, call: Call, reply: Reply) -> Reply:
        """A cut reply is all thought if the chat template opened one. Its text cannot tell."""
        begun = call.messages[-1]["role"] == "assistant"
        if reply.finish == "length" and reply.text and not reply.reasoning and not begun:
            mode = (call.model.id, repr(template_options(call, self._settings.extra_body)))
            if mode not in self._opens:
                encoder = self._scorer(call).encoder
                with suppress(Failure):  # The reply is worth keeping without this.
                    prompt = await encoder.prompt(replace(call, raw=False))
                    self._opens[mode] = await encoder.left_open(prompt)
            if self._opens.get(mode):
                self.reader.read(call, reply, opened=True)
        return reply

    def _score(self, call: Call) -> Awaitable[Reply]:
        return self._scorer(call).score(call, self._write)

    def _scorer(self, call: Call) -> Scorer:
        model = call.model.id
        if model not in self._scorers:
            self._scorers[model] = Scorer(
                self.transport,
                model,
                self._settings.extra_body,
                batch_size=self._settings.batch_size or _BATCH_SIZE,
                requests=_REQUESTS_PER_ENGINE * self._engines,
            )
        return self._scorers[model]

    async def _start(self, model: ModelSettings) -> Server:
        await self._stop()
        launch = plan(self._settings, model, self._env, self._folder)
        self._engines = launch.engines
        server = self._server = Server(launch, self._log, self._settings.startup_timeout)
        await server.address()
        return server

    async def _stop(self) -> None:
        while self._scorers:
            await self._scorers.popitem()[1].close()
        await super().close()
        if self._server:
            await self._server.stop()
            self._server = None
