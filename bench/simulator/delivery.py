"""Puts an answer on the wire at the scenario's speed, or spoils it as a fault says."""

import asyncio
from collections.abc import Mapping

import orjson
from aiohttp import web

from .exchange import Format, Problem, Stream
from .scenario import FaultName

EMOJI_MARK = "\ue000"
"""Stands for half an emoji until the JSON is written, since no encoder will write one."""
ERRORS: dict[FaultName, Problem] = {
    "429": Problem("limit", "Too many requests.", wait=1),
    "500": Problem("server", "The server had an error while processing your request."),
    "503": Problem("unavailable", "The service is unavailable."),
    "529": Problem("overloaded", "Overloaded."),
}
MAX_BODY = 256 * 2**20
_TICK = 0.004
"""Tokens due within this time share a write, which keeps fast streams cheap."""


async def read_body(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_BODY:
        raise Problem("invalid", f"The body is larger than {MAX_BODY} bytes.")
    return await request.content.read()


def json_reply(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    data = orjson.dumps(body, option=orjson.OPT_NON_STR_KEYS)
    return web.Response(body=data, status=status, headers=headers, content_type="application/json")


def hang_up(request: web.BaseRequest) -> web.Response:
    if request.transport:
        request.transport.close()
    return web.Response(status=499)


async def spoil(
    request: web.BaseRequest, form: Format, fault: FaultName, drip_time: float
) -> web.StreamResponse:
    """Act out a fault that gives neither an answer nor an error in the vendor's words."""
    match fault:
        case "502":
            page = "<html><head><title>502 Bad Gateway</title></head><body></body></html>"
            return web.Response(status=502, text=page, content_type="text/html")
        case "empty":
            return web.Response(content_type="application/json")
        case "error_body":
            return json_reply(form.error(ERRORS["500"])[1])
        case "no_choices":
            return json_reply({"choices": []})
        case "garbage":
            return web.Response(body=b"\xff\xfe<}garbage", content_type="application/json")
        case "drip":
            response = web.StreamResponse(headers={"Content-Type": "application/json"})
            await response.prepare(request)
            for _ in range(10):
                await response.write(b"\n")
                await asyncio.sleep(drip_time / 10)
            return response
        case "hang":
            return await asyncio.Future[web.StreamResponse]()
        case _:
            return hang_up(request)


async def send_whole(
    request: web.BaseRequest, body: bytes, headers: Mapping[str, str], fault: FaultName | None
) -> web.StreamResponse:
    if fault == "cut":
        response = web.StreamResponse(headers={"Content-Type": "application/json", **headers})
        response.content_length = len(body)
        await response.prepare(request)
        await response.write(body[: len(body) // 2])
        hang_up(request)
        return response
    if fault:
        body = b"\n\n\n" + body if fault == "padded" else _halve_emoji(body)
    return web.Response(body=body, headers=headers, content_type="application/json")


async def send_stream(
    request: web.BaseRequest,
    stream: Stream,
    headers: Mapping[str, str],
    fault: FaultName | None,
    first: float,
    step: float,
) -> web.StreamResponse:
    """Send piece `n` at the loop's time `first + n * step`, so that delays never add up."""
    loop = asyncio.get_running_loop()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **headers})
    await response.prepare(request)
    await response.write(b": keep-alive\n\n" * (fault == "padded") + stream.head)
    pieces = stream.pieces[: len(stream.pieces) // 2] if fault == "cut" else stream.pieces
    if fault == "half_emoji":
        pieces = [_halve_emoji(piece) for piece in pieces]
    sent, due = 0, first
    while True:
        await asyncio.sleep(due - loop.time())
        now = loop.time()
        ready = max(sent + 1, int((now - first) / step) + 1) if step else len(pieces)
        if ready >= len(pieces):
            break
        await response.write(b"".join(pieces[sent:ready]))
        sent = ready
        due = min(max(first + sent * step, now + _TICK), first + (len(pieces) - 1) * step)
    rest = b"".join(pieces[sent:])
    if fault == "cut":
        await response.write(rest)
        hang_up(request)
    else:
        await response.write_eof(rest + stream.tail)
    return response


def _halve_emoji(data: bytes) -> bytes:
    return data.replace(EMOJI_MARK.encode(), rb"\ud83d")
