"""The event loop's side of `local`: it checks settings, encodes calls and waits for the worker."""

import asyncio
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..calls import Call, Failure, Fault, Message, Reply, SetupError, Streamed
from ..loading import ModelLoader, source
from ..provider import Provider
from ..reading import ReplyReader
from ..scoring import TODAY, Encoder, Labels, Tokens, date_sent, score_answer
from ..settings import LocalModelKeys, ModelSettings, ProviderSettings
from .jobs import Job, Wanted
from .worker import Worker

_BATCH_SIZE = 64
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_EXTRA_BODY = ("chat_template_kwargs", "min_p", "repetition_penalty")


class LocalProvider(Provider):
    def __init__(
        self,
        name: str,
        settings: ProviderSettings,
        models: Sequence[ModelSettings],
        env: Mapping[str, str],
        folder: Path,
    ) -> None:
        _require(
            ("torch", "transformers"),
            'kind = "local" needs the extra `local`: pip install "hustings[local]"',
        )
        if settings.device == "auto":
            _require(("accelerate",), 'device = "auto" needs: pip install accelerate')
        for table in (settings, *models):
            for key in ("command", "env", *LocalModelKeys.model_fields):
                if getattr(table, key, None):
                    raise SetupError(f'{key}: only kind = "vllm" takes this key. Remove it.')
        for model in models:
            source(model, folder)
            if model.precision in ("8bit", "4bit"):
                _require(
                    ("bitsandbytes", "accelerate"),
                    f'precision = "{model.precision}" needs: pip install bitsandbytes accelerate',
                )
            for key in (*settings.extra_body, *model.extra_body):
                if key not in _EXTRA_BODY:
                    raise SetupError(
                        f'kind = "local" does not know `{key}` in extra_body;'
                        f" it takes {', '.join(_EXTRA_BODY)}"
                    )
        self._settings = settings
        self._folder = folder
        self._reader = ReplyReader()
        self._token = env.get("HF_TOKEN")
        self._worker: Worker | None = None
        self._loader = ModelLoader(self._load)

    @asynccontextmanager
    async def serving(self, model: ModelSettings) -> AsyncGenerator[None]:
        async with self._loader.hold(model):
            yield

    def settings_sent(self, call: Call) -> dict[str, Any]:
        return super().settings_sent(call) | date_sent(call, self._settings.extra_body)

    async def send(self, call: Call) -> Reply:
        return (await self.stream(call)).reply

    async def stream(self, call: Call) -> Streamed:
        async with self._loader.hold(call.model) as (worker, encoder):
            if call.candidates:
                reply = await score_answer(call, encoder, partial(_score, worker), self.send)
                return Streamed(reply, [])
            params = {**self._settings.extra_body, **call.model.extra_body, **call.params}
            job = Job(await encoder.prompt(call), params, None)
            reply = await _run(worker, job)
            opened = reply.finish == "length" and await encoder.left_open(job.prompt)
        self._reader.read(call, reply, opened=opened)
        return Streamed(reply, job.arrivals)

    async def close(self) -> None:
        await self._loader.close()
        await self._unload()

    async def _load(self, model: ModelSettings) -> tuple[Worker, Encoder]:
        await self._unload()
        settings = self._settings
        wanted = Wanted(source(model, self._folder), model, settings.device, self._token)
        worker = self._worker = Worker(wanted, settings.batch_size or _BATCH_SIZE)
        await asyncio.wrap_future(worker.loaded)
        return worker, Encoder(ModelTokenizer(worker.network.tokenizer), settings.extra_body)

    async def _unload(self) -> None:
        if self._worker:
            await asyncio.to_thread(self._worker.stop)
            self._worker = None


async def _score(worker: Worker, prompt: Tokens, labels: Labels) -> Reply:
    return await _run(worker, Job(prompt, {}, labels))


async def _run(worker: Worker, job: Job) -> Reply:
    needed = len(job.prompt) + (job.labels.depth if job.labels else 1)
    if needed > (context := worker.network.context):
        problem = f"it needs {needed} tokens, and the model reads {context}"
        raise Failure(Fault.ITEM, "prompt too long", problem)
    if not job.prompt:
        raise Failure(Fault.ITEM, "empty prompt")
    worker.submit(job)
    return await asyncio.wrap_future(job.future)


class ModelTokenizer:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        # A template's clock cannot be replaced by an argument, since those must be plain data.
        if isinstance(template := getattr(tokenizer, "chat_template", None), str):
            tokenizer.chat_template = _CLOCK.sub(lambda at: repr(TODAY.strftime(at[2])), template)

    async def text(self, text: str, *, special: bool) -> Sequence[int]:
        return self._tokenizer.encode(text, add_special_tokens=special)

    async def chat(self, messages: list[Message], options: Mapping[str, Any]) -> Sequence[int]:
        if not self._tokenizer.chat_template:
            raise Failure(
                Fault.MODEL,
                "no chat template",
                "this looks like a base model; use its instruction-tuned version",
            )
        begun = messages[-1]["role"] == "assistant"
        try:
            text = self._tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=not begun,
                continue_final_message=begun,
                **options,
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise Failure(Fault.ITEM, "the chat template refused", str(error)[:300]) from None
        return await self.text(text, special=False)


def _require(modules: Sequence[str], remedy: str) -> None:
    if not all(map(find_spec, modules)):
        raise SetupError(remedy)
