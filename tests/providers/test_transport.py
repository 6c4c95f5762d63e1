"""Servers that misbehave, replicas, proxies, certificates and tokens, over real sockets."""

import asyncio
import gzip
import json
import subprocess
import sys
import time
import traceback
import zlib
from types import SimpleNamespace
from urllib.parse import quote

import orjson
import pytest
from aiohttp import web

from hustings.providers import Failure, Fault
from hustings.providers.hosted import replicas, system
from hustings.providers.hosted.payloads import MAX_DEPTH, MAX_REPLY_BYTES, MAX_VALUES, decode
from hustings.providers.hosted.replicas import STRIKES, choose, replicas_at


async def failure_of(attempt):
    with pytest.raises(Failure) as caught:
        await attempt
    return caught.value


async def hang(request):
    await asyncio.sleep(30)


async def drop(request):
    request.transport.abort()
    return web.Response()


def pieces(chunks, pause=0.0, **headers):
    async def respond(request):
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(pause)
        return response

    return respond


@pytest.mark.parametrize("how", ["send", "stream"])
@pytest.mark.parametrize("script", [hang, pieces([b"\n"] * 1000, 0.02)])
async def test_an_attempt_ends_at_its_deadline(client, serve, script, how):
    model = client(url=(await serve(script)).url, timeout=0.3)
    failure = await failure_of(getattr(model, how)())
    assert (failure.fault, failure.cause) == (Fault.RETRY, "timeout")
    assert failure.maybe_billed
    assert not failure.outage


async def test_no_request_waits_for_a_pooled_connection(client, serve, completion):
    together = asyncio.Barrier(120)

    async def respond(request):
        await together.wait()
        return completion()

    model = client(url=(await serve(respond)).url, timeout=20)
    assert len(await asyncio.gather(*(model.send() for _ in range(120)))) == 120


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty reply"),
        (pieces([b"\n", b" \n"]), "empty reply"),
        (b"null", "malformed reply"),
        (b"[]", "malformed reply"),
        (b"<html>Log in</html>", "malformed reply"),
        (b'{"choices": [{"mess', "malformed reply"),
        ({"choices": [{}]}, "malformed reply"),
        ({"choices": [{"message": {"content": 5}}]}, "malformed reply"),
        ({"choices": []}, "no choices in reply"),
        ({}, "no choices in reply"),
        (drop, "connection lost"),
    ],
)
async def test_a_200_without_a_reply_is_never_a_success(client, serve, body, cause):
    failure = await failure_of(client(url=(await serve(body)).url).send())
    assert (failure.fault, failure.cause, failure.maybe_billed) == (Fault.RETRY, cause, True)


async def test_a_200_that_holds_an_error_is_sorted_by_it(client, serve):
    server = await serve({"error": {"code": 402, "message": "Pay"}})
    assert (await failure_of(client(url=server.url).send())).fault is Fault.ACCOUNT


async def test_a_kept_alive_connection_that_closes_is_a_retry(client, serve, completion):
    model = client(url=(await serve(completion(), drop, completion())).url)
    await model.send()
    assert (await failure_of(model.send())).fault is Fault.RETRY
    assert (await model.send()).text == "Hi"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (rb"half \ud83d", "half \ufffd"),
        (rb"whole \ud83d\ude00 \ude00", "whole 😀 \ufffd"),
        (b"cut \xf0\x9f", "cut \ufffd"),
        (b"raw\ttab", "raw\ttab"),
    ],
)
async def test_a_paid_reply_is_kept_though_strict_json_forbids_it(client, serve, content, text):
    body = b'\n\n{"choices": [{"message": {"content": "%s"}}], "x": NaN}' % content
    assert (await client(url=(await serve(body)).url).send()).text == text


async def test_logprobs_that_are_not_numbers(client, serve, completion):
    values = {"A": -0.5, "B": float("-inf"), "C": float("nan"), "D": None, "E": -9999.0}
    top = [{"token": token, "logprob": logprob} for token, logprob in values.items()]
    body = completion("A", logprobs={"content": [{**top[0], "top_logprobs": top}]})
    reply = await client(url=(await serve(json.dumps(body).encode())).url).send(candidates="ABCDE")
    assert reply.masses == [pytest.approx(0.6065, abs=1e-4), 0, None, None, 0]


async def test_limits_come_with_a_reply(client, serve, completion):
    server = await serve((200, completion(), {"X-Ratelimit-Limit-Requests": "600"}))
    assert (await client(url=server.url).send()).limits == {"requests": 600}


async def test_no_key_gets_out_even_when_the_server_echoes_it(client, serve, completion):
    key, other = client.key, "gateway-secret-99"
    escaped = json.dumps({"error": f"{key} {other}"}).replace("/", "\\/").replace("sk", "\\u0073k")
    failing = [
        (502, f"<html>Authorization: Bearer {key}</html>".encode()),
        (401, escaped.encode()),
        (401, {"error": {"message": "x" * 390 + key}}),
        (400, {"error": {"message": json.dumps(key).replace("/", "\\/")}}),
        completion("", "error", error={"message": key}),
        (307, {}, {"Location": f"/elsewhere?{key}"}),
        drop,
    ]
    server = await serve(
        *failing, completion(key, key, message={"reasoning": other}) | {"model": key}
    )
    model = client(url=server.url, headers={"X-Gateway-Token": f"Bearer {other}"})
    for _ in failing:
        failure = await failure_of(model.send())
        shown = repr(failure) + "".join(traceback.format_exception(failure))
        assert not any(part in shown for part in (key[:7], key[-8:], other))
        assert failure.__context__ is None
    reply = await model.send()
    assert {reply.text, reply.detail, reply.reasoning, reply.model} == {"[hidden]"}
    assert len(server.seen) == len(failing) + 1, "a redirect was followed"


async def test_nor_does_a_key_in_a_query_or_a_proxys_password(client, serve):
    async def echo(request):
        return 502, f"{request.raw_path} {dict(request.headers)} {quote(client.key, '')}".encode()

    server = await serve(echo)
    failure = await failure_of(client(url=f"{server.url}?key=query-key-1&v=visible-1").send())
    assert "?key=[hidden]&v=visible-1" in failure.message
    assert client.key[-8:] not in failure.message

    env = {"HTTP_PROXY": f"me:pass-word-1@127.0.0.1:{server.port}"}
    assert replicas_at(["http://far.test"], "", env)[0].proxy.port == server.port
    failure = await failure_of(client(url="http://far.test", env=env).send())
    assert "'Proxy-Authorization': 'Basic [hidden]'" in failure.message


async def test_nor_a_token_in_the_path_or_in_any_header(client, serve, completion):
    async def echo(request):
        return 404, {"error": f"Cannot POST {request.path} with {list(request.headers.values())}"}

    tokens = ["madeup0123456789abcdef", "Ab-3_dEf-9hIj", "open-sesame", "part.of.1.value"]
    headers = {"X-Pass": tokens[2], "X-Route": f"id={tokens[3]}; v=1", "X-Model": "llama-3.1-70b"}
    server = await serve(echo, completion("I am llama-3.1-70b") | {"model": "llama-3.1-70b"})
    model = client(url=f"{server.origin}/{tokens[0]}/{tokens[1]}/v1", headers=headers)
    said = (await failure_of(model.send())).message
    assert "POST /[hidden]/[hidden]/v1/chat" in said
    assert not [token for token in tokens if token in said]
    reply = await model.send()
    assert (reply.text, reply.model) == ("I am llama-3.1-70b", "llama-3.1-70b")


def test_the_systems_proxy_serves_where_no_variable_names_one(monkeypatch):
    monkeypatch.setattr(replicas, "getproxies", lambda: {"https": "http://system.test:3128"})
    monkeypatch.setattr(replicas, "proxy_bypass", lambda host: host == "near.test")

    def proxy(host, **env):
        found = replicas_at([f"https://{host}"], "", env)[0].proxy
        return found and found.host

    assert proxy("far.test") == "system.test"
    assert proxy("far.test", HTTPS_PROXY="own.test:1") == "own.test"
    assert proxy("near.test") is proxy("far.test", NO_PROXY="far.test") is None


def test_macos_and_windows_are_asked_whom_to_trust(monkeypatch, tmp_path, own_authority):
    import truststore

    monkeypatch.setattr(system, "sys", SimpleNamespace(platform="darwin"))
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    for own in (None, tmp_path / "ca.pem"):
        assert isinstance(system.tls_context(own), truststore.SSLContext)


async def test_more_requests_go_at_once_than_macos_allows_files(client, serve, completion):
    resource = pytest.importorskip("resource")
    before, together = resource.getrlimit(resource.RLIMIT_NOFILE), asyncio.Barrier(150)

    async def once_all_have_come(request):
        await together.wait()
        return completion()

    model = client(url=(await serve(once_all_have_come)).url, timeout=30)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        replies = await asyncio.gather(*(model.send() for _ in range(150)))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert {reply.text for reply in replies} == {"Hi"}


async def test_bedrocks_error_of_the_model_is_retried(client, serve):
    server = await serve((424, {"message": "The model failed.", "originalStatusCode": 500}))
    failure = await failure_of(client("bedrock", server.origin, region="eu-west-1").send())
    assert failure.fault is Fault.RETRY


async def test_a_model_that_thinks_only_in_a_stream_is_streamed(client, serve):
    async def answer(request):
        if not (await request.json()).get("stream"):
            said = "parameter.enable_thinking must be set to false for non-streaming calls"
            return 400, {"error": {"message": said, "code": "invalid_parameter_error"}}
        choice = {"delta": {"reasoning_content": "Hm", "content": "Hi"}, "finish_reason": "stop"}
        return f"data: {json.dumps({'choices': [choice]})}\n\n"

    server = await serve(answer)
    model = client("qwen", server.url, model={"thinking": True})
    replies = [await model.send() for _ in range(2)]
    assert {(reply.reasoning, reply.text) for reply in replies} == {("Hm", "Hi")}
    assert len(server.seen) == 3


async def test_a_placeholder_key_does_not_spoil_replies(client, serve, completion):
    text = "There is none, if anything."
    server = await serve(completion(text), completion(text), (401, {"error": text}))
    for key in ("none", "anything"):
        model = client(url=server.url, env={"K": key}, api_key_env="K")
        assert (await model.send()).text == text
    assert "none, if [hidden]" in (await failure_of(model.send())).message


async def test_a_prompt_that_cannot_be_encoded_fails_its_item(client, serve):
    model = client(url=(await serve({})).url)
    assert (await failure_of(model.send("\ud83d"))).fault is Fault.ITEM


def sse(*events):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events)


def delta(text, finish=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}


async def test_a_stream_may_be_cut_anywhere(client, serve):
    whole = (
        ": keep-alive\n\n" + sse(delta(""), delta("你"), delta("好", "stop")) + "data: [DONE]"
    ).encode()
    server = await serve(pieces([whole[i : i + 7] for i in range(0, len(whole), 7)]))
    start = time.perf_counter()
    reply, arrivals = await client(url=server.url).stream()
    assert (reply.text, len(arrivals)) == ("你好", 2)
    assert start < arrivals[0] <= arrivals[1] < time.perf_counter()


@pytest.mark.parametrize(
    ("kind", "body", "fault", "cause"),
    [
        ("openai", sse(delta("Half")), Fault.RETRY, "broken stream"),
        ("openai", sse({"choices": [5]}), Fault.RETRY, "broken stream"),
        ("openai", sse(delta("Half"), {"error": {"code": 429}}), Fault.SLOW_DOWN, "HTTP 429"),
        ("anthropic", sse({"error": {"type": "overloaded_error"}}), Fault.RETRY, "HTTP 529"),
        ("anthropic", sse({"type": "ping"}), Fault.RETRY, "broken stream"),
        (
            "gemini",
            sse({"candidates": [{"content": {"parts": [{"text": "Ha"}]}}]}),
            Fault.RETRY,
            "broken stream",
        ),
    ],
)
async def test_a_stream_can_fail_after_its_200(client, serve, kind, body, fault, cause):
    failure = await failure_of(client(kind, (await serve(body)).url).stream())
    assert (failure.fault, failure.cause) == (fault, cause)


async def test_done_ends_a_stream_that_gives_no_reason(client, serve):
    done = "data: [DONE]\n\n"
    model = client(url=(await serve(sse(delta("Hi")) + done, done)).url)
    assert (await model.stream()).reply.text == "Hi"
    assert (await failure_of(model.stream())).cause == "broken stream"


@pytest.mark.parametrize(("server", "connections"), [("llama.cpp", 2), ("another", 1)])
async def test_llama_cpps_connection_is_not_reused_after_a_stream(
    client, serve, server, connections
):
    transports = set()

    async def respond(request):
        transports.add(request.transport)
        chunks = [sse(delta("H")).encode(), sse(delta("i", "stop")).encode()]
        return await pieces(chunks, 0.02, Server=server)(request)

    model = client(url=(await serve(respond)).url)
    for _ in range(2):
        await model.stream()
    assert len(transports) == connections


async def test_a_server_that_cannot_stream_answers_in_one_piece(client, serve, completion):
    reply, arrivals = await client(url=(await serve(completion())).url).stream()
    assert (reply.text, len(arrivals)) == ("Hi", 1)


async def test_the_limit_on_size_is_exact(client, serve, completion):
    room = MAX_REPLY_BYTES - len(json.dumps(completion("")))
    bodies = [json.dumps(completion("," * size)).encode() for size in (room, room + 1)]
    model = client(url=(await serve(*bodies, pieces(bodies[1:]))).url)
    assert len((await model.send()).text) == room
    for _ in range(2):
        failure = await failure_of(model.send())
        assert (failure.fault, failure.cause) == (Fault.ITEM, "reply too large")


def test_the_limits_on_nesting_and_values():
    def nested(depth):
        return b'{"a":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert decode(nested(MAX_DEPTH))
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(Failure, match="too deeply nested"):
            decode(nested(depth))
    assert decode(b'{"a":[%s0]}' % (b"0," * (MAX_VALUES - 10)))
    with pytest.raises(Failure, match="too large"):
        decode(b'{"a":[%s0]}' % (b"0," * MAX_VALUES))


CAPPED = """
import asyncio, resource, sys
from pathlib import Path
from hustings.providers import *

async def main():
    model = ModelSettings(provider="p", id="m")
    settings = ProviderSettings(kind="openai", base_url=sys.argv[1])
    provider = connect("p", settings, [model], {}, Path())
    with open("/proc/self/statm", encoding="ascii") as file:
        cap = int(file.read().split()[0]) * resource.getpagesize() + 150 * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    call = Call(model, [{"role": "user", "content": "Hello"}], {})
    attempts = [how(call) for how in (provider.send, provider.stream) for _ in range(20)]
    failures = await asyncio.gather(*attempts, return_exceptions=True)
    print(*{getattr(failure, "cause", repr(failure)) for failure in failures})
    await provider.close()

asyncio.run(main())
"""


def inflating():
    packer = zlib.compressobj(9, wbits=31)
    first, block = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return pieces([first + block * 400], **{"Content-Encoding": "gzip"})


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
async def test_oversized_replies_at_once_under_a_memory_cap(serve):
    """Forty replies, of up to 400 MB each, with 150 MB to spare."""
    endless = pieces([b"x" * 2**18] * 1600)
    many_values = b'{"a":[%s[]]}' % (b"[]," * 2_000_000)
    server = await serve(*[endless, endless, inflating(), inflating(), many_values] * 8)
    program = [sys.executable, "-c", CAPPED, server.url]
    done = await asyncio.to_thread(subprocess.run, program, capture_output=True, timeout=100)
    assert done.stdout.decode().strip() == "reply too large", done.stderr.decode()


async def test_a_dead_replica_is_passed_over_and_found_again(
    client, serve, completion, monkeypatch
):
    live, dead = await serve(completion()), await serve(completion())
    await dead.stop()
    model = client(url=[dead.url, live.url])
    await asyncio.gather(*(model.send() for _ in range(6)))
    await dead.start()
    await asyncio.gather(*(model.send() for _ in range(6)))
    assert (len(live.seen), len(dead.seen)) == (12, 0)

    monkeypatch.setattr(
        "hustings.providers.hosted.transport.monotonic", lambda: time.monotonic() + 60
    )
    await asyncio.gather(*(model.send() for _ in range(6)))
    assert len(dead.seen) == 1, "one trial request"
    await asyncio.gather(*(model.send() for _ in range(6)))
    assert len(dead.seen) == 4


async def test_an_outage_is_reported_only_when_every_replica_is_away(client, serve, completion):
    away, live = await serve((503, {})), await serve(completion(), (502, {}))
    model = client(url=[away.url, live.url])
    assert (await model.send()).text == "Hi"
    assert (await failure_of(model.send())).outage
    await away.stop()
    await live.stop()
    failure = await failure_of(client(url=[away.url, live.url]).send())
    assert (failure.cause, failure.outage, failure.maybe_billed) == ("no connection", True, False)


async def test_a_busy_replica_gets_fewer_requests(client, serve, completion):
    stuck, quick = await serve(hang), await serve(completion())
    model = client(url=[stuck.url, quick.url])
    waiting = asyncio.create_task(model.send())
    await asyncio.sleep(0)
    for _ in range(10):
        await model.send()
    waiting.cancel()
    assert len(quick.seen) == 10


def test_a_replica_that_fails_quickly_does_not_draw_all_the_work():
    replicas = replicas_at(["http://a.test", "http://b.test"], "", {})
    failing, busy = replicas
    busy.in_flight = 50
    for _ in range(STRIKES):
        assert choose(replicas, (), 0) is failing
        failing.strike(0, outage=False)
    assert choose(replicas, (), 0.5) is busy
    assert choose(replicas, (), 60) is failing


async def test_proxy_variables(client, serve, completion):
    proxy, direct = await serve(completion()), await serve(completion())
    env = {
        "HTTP_PROXY": f"me:pass-word-1@127.0.0.1:{proxy.port}",
        "no_proxy": "lab.test, .inner.test",
    }
    # Checked first, so that a fault here cannot send a request off this machine.
    urls = [
        "http://far.test/v1",
        "http://lab.test:80/v1",
        "http://a.inner.test",
        "https://far.test",
    ]
    assert [bool(r.proxy) for r in replicas_at(urls, "", env)] == [True, False, False, False]
    await client(url=urls[0], env=env).send()
    assert proxy.seen[0].headers["Host"] == "far.test"
    assert proxy.seen[0].headers["Proxy-Authorization"].startswith("Basic ")
    await client(url=direct.url, env=env).send()
    assert (len(proxy.seen), len(direct.seen)) == (1, 1)


def token(number, seconds=1800):
    return {
        "access_token": f"access-token-{number}",
        "expires_at": int((time.time() + seconds) * 1000),
    }


async def test_a_ca_file_serves_for_the_api_and_its_tokens(
    client, serve, completion, own_authority
):
    server = await serve(token(1), completion(), tls=own_authority)
    url = server.url.replace("http:", "https:")
    failure = await failure_of(client("gigachat", url, token_url=url).send())
    assert failure.fault is Fault.ACCOUNT
    assert "ca_file" in failure.message
    assert (await client("gigachat", url, token_url=url, ca_file="ca.pem").send()).text == "Hi"


async def test_one_token_serves_all_callers_until_it_nears_its_end(
    client, serve, completion, monkeypatch
):
    issuer, api = await serve(token(1), token(2, 3600)), await serve(completion("access-token-1"))
    model = client(
        "gigachat", api.url, token_url=f"{issuer.origin}/oauth", scope="GIGACHAT_API_B2B"
    )
    replies = await asyncio.gather(*(model.send() for _ in range(5)))
    assert replies[0].text == "[hidden]"
    (asked,) = issuer.seen
    assert (asked.path, asked.raw) == ("/oauth", b"scope=GIGACHAT_API_B2B")
    assert asked.headers["Authorization"] == f"Basic {client.key}"
    assert len(asked.headers["RqUID"]) == 36
    monkeypatch.setattr("hustings.providers.hosted.auth.time", lambda: time.time() + 1745)
    await model.send()
    sent = [seen.headers["Authorization"] for seen in api.seen]
    assert sent == ["Bearer access-token-1"] * 5 + ["Bearer access-token-2"]


async def test_a_refused_token_is_renewed_once(client, serve, completion):
    issuer = await serve(token(1), {"tok": "access-token-2", "exp": time.time() + 1800}, token(3))
    api = await serve((401, {"message": "Token has expired"}), completion(), (401, {}))
    model = client("gigachat", api.url, token_url=issuer.url)
    assert (await model.send()).text == "Hi"
    assert (await failure_of(model.send())).fault is Fault.ACCOUNT
    assert (len(issuer.seen), len(api.seen)) == (3, 4)


@pytest.mark.parametrize(("status", "fault"), [(400, Fault.ACCOUNT), (500, Fault.RETRY)])
async def test_a_failed_renewal_is_no_items_fault_and_is_tried_once(client, serve, status, fault):
    issuer = await serve((status, {"message": "No"}))
    model = client("gigachat", issuer.url, token_url=issuer.url)
    failures = await asyncio.gather(*(failure_of(model.send()) for _ in range(4)))
    assert {(failure.fault, failure.outage) for failure in failures} == {(fault, status == 500)}
    assert len(issuer.seen) == 1


async def test_a_false_gzip_header_is_a_clear_failure(client, serve, completion):
    packed = (200, gzip.compress(orjson.dumps(completion("Packed"))), {"Content-Encoding": "gzip"})
    plain = (200, completion("Plain"), {"Content-Encoding": "gzip"})
    model = client(url=(await serve(plain, packed)).url)
    failure = await failure_of(model.send())
    assert (failure.fault, failure.maybe_billed) == (Fault.MODEL, True)
    assert "gzip" in failure.message
    assert (await model.send()).text == "Packed"


async def test_a_request_that_lost_its_connection_is_retried_on_a_new_one(
    client, serve, completion
):
    used, together = set(), asyncio.Barrier(3)

    async def once_a_connection(request):
        if request.transport in used:
            return await drop(request)
        used.add(request.transport)
        if len(used) <= 3:
            await together.wait()
        return completion()

    model = client(url=(await serve(once_a_connection)).url)
    await asyncio.gather(*(model.send("Fill the pool") for _ in range(3)))
    assert (await failure_of(model.send())).cause == "connection lost"
    assert (await model.send()).text == "Hi"
