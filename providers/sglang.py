"""Exact scores from an SGLang server that the user runs.

Its /generate gives the logprobs of chosen token ids, so each prefix of a label is one request.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .calls import Call, Failure, Fault, Message, Reply, Streamed
from .hosted.formats.common import MALFORMED
from .hosted.kind import Body
from .hosted.payloads import unreadable
from .hosted.provider import HostedProvider
from .hosted.transport import Transport
from .scoring import DATE, Encoder, Labels, Tokens, date_sent, score_answer
from .settings import ModelSettings, ProviderSettings

# SGLang reports logprobs after temperature and penalties, and these leave them as they are.
_ONE_TOKEN = {"max_new_tokens": 1, "temperature": 1, "repetition_penalty": 1}


class SglangProvider(HostedProvider):
    def __init__(
        self,
        name: str,
        settings: ProviderSettings,
        models: Sequence[ModelSettings],
        env: Mapping[str, str],
        folder: Path,
    ) -> None:
        super().__init__(name, settings, models, env, folder)
        self._extra_body = settings.extra_body
        self._encoder = Encoder(_ServerTokenizer(self.transport), settings.extra_body)

    def request(self, call: Call, stream: bool = False) -> Body:
        body = super().request(call, stream) | _continuing(call.messages)
        options = {"date_string": DATE} | body.get("chat_template_kwargs", {})
        return body | {"chat_template_kwargs": options}

    def settings_sent(self, call: Call) -> Body:
        dated = date_sent(call, self._extra_body)
        if not call.candidates:
            return super().settings_sent(call) | dated
        options = super().settings_sent(call).get("chat_template_kwargs")
        template = {"chat_template_kwargs": options} if options and not call.raw else {}
        opening = {"opening": call.params["opening"]} if "opening" in call.params else {}
        return {"sampling_params": dict(_ONE_TOKEN), **template, **opening, **dated}

    async def send(self, call: Call) -> Reply:
        if not call.candidates:
            return await super().send(call)
        return await score_answer(call, self._encoder, self._score, super().send)

    async def stream(self, call: Call) -> Streamed:
        if call.candidates:
            return Streamed(await self.send(call), [time.perf_counter()])
        return await super().stream(call)

    async def _score(self, prompt: Tokens, labels: Labels) -> Reply:
        # One after another, so that each finds the prompt in the server's prefix cache.
        found = {
            prefix: await self._logprobs(prompt + prefix, ids)
            for prefix, ids in labels.branches.items()
        }
        return Reply("", input_tokens=len(prompt), output_tokens=0, masses=[*labels.masses(found)])

    async def _logprobs(self, prompt: Tokens, ids: Tokens) -> dict[int, float]:
        request = {
            "input_ids": prompt,
            "sampling_params": _ONE_TOKEN,
            "return_logprob": True,
            "token_ids_logprob": ids,
        }
        body = await self.transport.post("../generate", request)
        try:
            about = body["meta_info"]
            if about["prompt_tokens"] < len(prompt):
                remedy = "SGLang shortened it. Start SGLang with a longer --context-length."
                raise Failure(Fault.ITEM, "prompt cut", remedy)
            given = {token: logprob for logprob, token, *_ in about["output_token_ids_logprobs"][0]}
            found = {token: float(given[token]) for token in ids}
            if all(logprob < 1e-3 for logprob in found.values()):
                return found
        except MALFORMED:
            pass
        raise Failure(
            Fault.MODEL,
            "the server ignores token_ids_logprob",
            'Exact scores need a recent SGLang. For other servers, use kind = "openai".',
            certain=False,
        )


class _ServerTokenizer:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def text(self, text: str, *, special: bool) -> Sequence[int]:
        return await self._tokenize({"prompt": text, "add_special_tokens": special})

    async def chat(self, messages: list[Message], options: Mapping[str, Any]) -> Sequence[int]:
        request = {"messages": messages, "chat_template_kwargs": options}
        return await self._tokenize(request | _continuing(messages))

    async def _tokenize(self, request: Mapping[str, Any]) -> list[int]:
        body = await self._transport.post("tokenize", request)
        try:
            return list(map(int, body["tokens"]))
        except MALFORMED:
            raise unreadable("malformed reply", "/tokenize gave no tokens.") from None


def _continuing(messages: Sequence[Message]) -> dict[str, Any]:
    return {"continue_final_message": True} if messages[-1]["role"] == "assistant" else {}
