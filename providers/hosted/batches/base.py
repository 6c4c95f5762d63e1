"""What the Batch APIs share: files of one JSON line a call, and lists that come in pages.

Results are downloaded to a temporary file and read from it a line at a time, so neither memory nor
an open connection depends on how fast the engine stores them.
"""

import asyncio
import tempfile
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Protocol
from urllib.parse import quote

import aiohttp
import orjson

from ...calls import Call, Failure, Fault, Reply
from ...provider import DAMAGED_RESULTS, BatchApi
from ..failures import Blocked
from ..formats.common import MALFORMED, table
from ..kind import Body
from ..payloads import MAX_REPLY_BYTES, decode, unreadable
from ..transport import Transport

CLOCK_SKEW = 3600
"""How far this machine's clock may run ahead of the provider's without a batch being missed."""
LABEL = "hustings"
_STATUS_OF_GRPC = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}

Result = Reply | Failure


class Wire(Protocol):
    """How a live call is asked and read. A batched one is asked and read in the same way."""

    def path(self, call: Call, stream: bool = False) -> str: ...

    def request(self, call: Call, stream: bool = False) -> Body: ...

    def reply(self, call: Call, body: Body) -> Reply: ...

    def failed(self, call: Call, failure: Failure) -> None: ...


class Job(NamedTuple):
    """A batch's state, in words that hold for every vendor."""

    status: Literal["running", "completed", "failed", "expired", "cancelled"]
    sources: tuple[str, ...] = ()
    """The paths at which its results are."""
    error: object = None
    """Why it failed."""


class Batches(BatchApi):
    max_requests = 50_000
    max_bytes = 100_000_000
    id_field = "custom_id"
    omits_empty = False
    """Whether an empty list comes as an object without a field."""
    redirects = False
    """Whether a file of results may be fetched from another address."""

    def __init__(self, transport: Transport, wire: Wire) -> None:
        self._transport = transport
        self._wire = wire

    @abstractmethod
    async def _job(self, batch: str) -> Job: ...

    async def ended(self, batch: str) -> bool:
        with reading():
            return (await self._job(batch)).status != "running"

    async def results(
        self, batch: str, calls: Mapping[str, Call]
    ) -> AsyncIterator[tuple[str, Result]]:
        missing = dict.fromkeys(calls)
        with reading():
            job = await self._job(batch)
            for source in job.sources:
                async for row in self._rows(source):
                    if isinstance(key := row.get(self.id_field), str) and key in missing:
                        del missing[key]
                        if isinstance(result := self._row(calls[key], row), Failure):
                            self._wire.failed(calls[key], result)
                        yield key, result
            failure = self._unanswered(job)
        if failure:
            for key in missing:
                yield key, failure

    def _row(self, call: Call, row: Body) -> Result:
        """A line of results as OpenAI writes it, and most others after it."""
        response = table(row.get("response"))
        code = table(row.get("error")).get("code")
        if code in ("batch_expired", "batch_cancelled"):
            return Failure(Fault.RETRY, code.replace("_", " "))
        status, body = response.get("status_code"), response.get("body")
        body = table(body) or {"error": row.get("error") or body}
        return self._result(call, status if isinstance(status, int) else 200, body)

    def _result(self, call: Call, status: int, body: Body) -> Result:
        if status != 200 or body.get("error"):
            code = table(body.get("error")).get("code")
            if status == 200 and isinstance(code, int):
                status = _STATUS_OF_GRPC.get(code, status)
            failure = self._transport.classify(status, body, {})
            return failure.reply(call) if isinstance(failure, Blocked) else failure
        try:
            return self._wire.reply(call, body)
        except Failure as failure:
            return failure

    def _unanswered(self, job: Job) -> Failure | None:
        """Why a call has no row. None if the batch may not have held the call at all."""
        if job.status in ("expired", "cancelled"):
            return Failure(Fault.RETRY, f"batch {job.status}")
        if job.status != "failed":
            return unreadable("missing from batch")
        failure = self._transport.classify(400, {"error": job.error}, {})
        if failure.fault is Fault.ITEM:
            # It is no one item's fault, and the same batch would fail again.
            said = failure.message.rstrip(". ")
            return Failure(Fault.MODEL, "batch failed", f"{said}. Try batch = false.".lstrip(". "))
        if failure.cause == "unknown model":
            failure.message += " If it is right, try batch = false."
        return failure

    async def _rows(self, path: str) -> AsyncIterator[Body]:
        """The rows of a results file. One that cannot be read is left out.

        A web page, or a file that ends within a row, fails: it is fetched again, not paid again.
        """
        with _on_disk(), tempfile.TemporaryFile() as file:

            async def download(response: aiohttp.ClientResponse) -> None:
                async for chunk in response.content.iter_any():
                    with _on_disk():  # The transport would take it for a lost connection.
                        file.write(chunk)

            await self._transport.exchange(
                "GET", path, None, download, bulk=True, redirects=self.redirects
            )
            file.seek(0)
            while line := file.readline(MAX_REPLY_BYTES):
                await asyncio.sleep(0)  # Other lanes must not wait for a whole file.
                try:
                    yield decode(line)
                except Failure:
                    cut = not line.endswith(b"\n") and len(line) < MAX_REPLY_BYTES
                    if line.lstrip().startswith(b"<") or (cut and line.strip()):
                        said = "The file of results is cut off, or is a web page."
                        raise unreadable(DAMAGED_RESULTS, said) from None

    async def _pages(
        self, path: str, entries: str, following: Callable[[Body, int], str | None]
    ) -> AsyncIterator[Body]:
        """The `entries` of every page. `following` gives the query for the page after one."""
        query: str | None = ""
        last = None
        for number in range(1, 100_000):
            page = await self._transport.get(f"{path}&{query}" if query else path)
            # A list that cannot be read must not pass for an empty one, or a batch is paid twice.
            listed: list[Body] = [] if self.omits_empty and not page else page[entries] or []
            if listed == last:
                break
            for entry in listed:
                yield entry
            last, query = listed, following(page, number) if listed else None
            if not query:
                return
        raise unreadable("malformed reply", "A list of the Batch API never ends.")

    async def _state(self, path: str) -> Body:
        """For a batch that tells of its failure in `error`, which is no error of this request."""
        return decode(await self._transport.exchange("GET", path, None, self._transport.read))

    async def _send(self, path: str, data: bytes, headers: Mapping[str, str] | None = None) -> Body:
        transport = self._transport
        body, _ = await transport.exchange(
            "POST", path, data, transport.read_json, headers, bulk=True
        )
        return body

    async def _upload(self, path: str, token: str, lines: bytes, fields: Mapping[str, str]) -> Body:
        form = aiohttp.FormData(fields)
        form.add_field("file", lines, filename=file_name(token), content_type="application/jsonl")
        whole = form()
        return await self._send(path, await whole.as_bytes(), {"Content-Type": whole.content_type})

    async def _is_from(self, batch: Body, token: str) -> bool:
        """Where a batch keeps no label, the name of its input file tells whose it is."""
        if not batch.get("input_file_id"):
            return False
        try:
            file = await self._transport.get(f"files/{segment(batch['input_file_id'])}")
        except Failure as failure:
            if failure.fault in (Fault.ITEM, Fault.MODEL):  # Somebody's file, since deleted.
                return False
            raise
        return file_name(token) in str(file.get("filename"))


def file_name(token: str) -> str:
    return f"{LABEL}-{token}.jsonl"


def files(*ids: str | None) -> tuple[str, ...]:
    return tuple(f"files/{segment(each)}/content" for each in ids if each)


def jsonl(rows: Iterable[Body]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def segment(text: str) -> str:
    return quote(text, safe="")


def status_of(word: str, **words: Any) -> Any:
    """The `Job.status` for a vendor's word, given those of its words that differ from ours."""
    word = words.get(word.lower(), word.lower())
    return word if word in ("completed", "failed", "expired", "cancelled") else "running"


def too_old(created: object, since: float) -> bool:
    """Whether a batch made at that Unix time or ISO date cannot have been submitted `since`."""
    if isinstance(created, str):
        moment = datetime.fromisoformat(created)
        created = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return isinstance(created, int | float) and created < since - CLOCK_SKEW


def id_of(body: Mapping[str, Any], field: str = "id") -> str:
    found = body.get(field)
    if not found or not isinstance(found, str):
        raise unreadable("malformed reply", "The Batch API gave no id.")
    return found


@contextmanager
def _on_disk() -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(
            Fault.ACCOUNT,
            "cannot keep a batch's results",
            f"{error.strerror}. Make room in the temporary folder, or name another in TMPDIR. "
            "The next run fetches them again, at no cost.",
        ) from None


@contextmanager
def reading() -> Generator[None]:
    try:
        yield
    except MALFORMED:
        raise unreadable("malformed reply", "The JSON is not the Batch API's.") from None
