"""OpenAI's Batch API, and Azure's form of it."""

import asyncio
from collections.abc import Mapping

from ...calls import Call, Failure, Fault
from ..formats.common import table
from ..kind import Body
from ..rules import QUEUE_FULL
from .base import LABEL, Batches, Job, files, id_of, jsonl, reading, segment, status_of, too_old

_FILE_CHECKS = 30


class OpenAIBatches(Batches):
    max_bytes = 200_000_000
    terms: Body = {}
    """Added to each request for a batch."""

    async def submit(self, token: str, calls: Mapping[str, Call]) -> str:
        endpoint = self._endpoint(next(iter(calls.values())))
        lines = jsonl(
            {"custom_id": key, "method": "POST", "url": endpoint, "body": self._wire.request(call)}
            for key, call in calls.items()
        )
        return await self._create(token, await self._input(token, lines), endpoint)

    async def find(self, token: str, count: int, since: float) -> list[str]:
        with reading():
            async for batch in self._pages("batches?limit=100", "data", _after):
                if await self._is_ours(batch, token):
                    return [id_of(batch)]
                if too_old(batch["created_at"], since):
                    break
        return []

    def _endpoint(self, call: Call) -> str:
        return f"/v1/{self._wire.path(call)}"

    async def _input(self, token: str, lines: bytes) -> str:
        return id_of(await self._upload("files", token, lines, {"purpose": "batch"}))

    async def _create(self, token: str, file: str, endpoint: str) -> str:
        batch = {
            "input_file_id": file,
            "endpoint": endpoint,
            "completion_window": "24h",
            "metadata": {LABEL: token},
            **self.terms,
        }
        return id_of(await self._transport.post("batches", batch))

    async def _is_ours(self, batch: Body, token: str) -> bool:
        return table(batch.get("metadata")).get(LABEL) == token

    async def _job(self, batch: str) -> Job:
        state = await self._transport.get(f"batches/{segment(batch)}")
        errors: list[Body] = table(state.get("errors")).get("data") or [{}]
        sources = files(state.get("output_file_id"), state.get("error_file_id"))
        return Job(status_of(state["status"]), sources, errors[0])

    def _unanswered(self, job: Job) -> Failure | None:
        if table(job.error).get("code") in ("token_limit_exceeded", "request_limit_exceeded"):
            said = self._transport.classify(400, {"error": job.error}, {}).message
            return Failure(Fault.SLOW_DOWN, QUEUE_FULL, said, retry_after=60)
        return super()._unanswered(job)


class AzureBatches(OpenAIBatches):
    # A resource holds only 500 files that never expire. Terms run from 14 to 30 days.
    terms = {"output_expires_after": {"anchor": "created_at", "seconds": 30 * 86_400}}

    def _endpoint(self, call: Call) -> str:
        return super()._endpoint(call).replace("/v1/chat", "/chat")

    async def _input(self, token: str, lines: bytes) -> str:
        term = {"expires_after.seconds": "1209600", "expires_after.anchor": "created_at"}
        file = await self._upload("files", token, lines, {"purpose": "batch", **term})
        for _ in range(_FILE_CHECKS):
            if file.get("status") not in ("pending", "running"):
                return id_of(file)
            await asyncio.sleep(2)
            file = await self._transport.get(f"files/{segment(id_of(file))}")
        raise Failure(Fault.RETRY, "batch file not ready", "Azure has not yet checked the upload.")

    async def _is_ours(self, batch: Body, token: str) -> bool:
        if batch.get("metadata"):
            return await super()._is_ours(batch, token)
        return await self._is_from(batch, token)


def _after(page: Body, number: int) -> str | None:
    return f"after={segment(id_of(page['data'][-1]))}" if page.get("has_more") else None
