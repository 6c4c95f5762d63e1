"""Bedrock, Vertex AI and Entra ID, with the clouds' own libraries, on loopback."""

import asyncio
import json
import socket
import threading
import time
from urllib.parse import parse_qs

import pytest
import tomli_w

from hustings.bench.simulator import Scenario, Simulator
from hustings.cli import main
from hustings.providers import Failure, Fault, ProviderSettings, SetupError
from hustings.providers.hosted import clouds
from hustings.providers.hosted.checks import addresses, kind_of, signs_in

TURNS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Who is 毛泽东?"},
]
CLAUDE = "eu.anthropic.claude-sonnet-4-6-v1:0"
AWS = {
    "AWS_ACCESS_KEY_ID": "AKIDEXAMPLE1",
    "AWS_SECRET_ACCESS_KEY": "secret/example/1",
    "AWS_SESSION_TOKEN": "session-token-1",
}
CONVERSED = {
    "output": {"message": {"role": "assistant", "content": [{"text": "Hi"}]}},
    "stopReason": "end_turn",
    "usage": {
        "inputTokens": 5,
        "outputTokens": 2,
        "totalTokens": 30,
        "cacheReadInputTokens": 20,
        "cacheWriteInputTokens": 3,
    },
    "metrics": {"latencyMs": 1},
}
GENERATED = {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A library that seeks a host of its own is stopped, and the test fails."""
    look_up, sought = socket.getaddrinfo, []

    def guarded(host, *args, **keys):
        if host != "127.0.0.1":
            sought.append(host)
            raise OSError(f"{host} is not loopback")
        return look_up(host, *args, **keys)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not sought


@pytest.fixture
def bedrock(client):
    def make(url, env=AWS, **model):
        model = {"id": CLAUDE, **model}
        return client("bedrock", url, region="eu-west-1", sign_in=True, env=env, model=model)

    return make


def boto(url):
    from botocore.session import Session

    keys = {name.lower(): value for name, value in AWS.items()}
    return Session().create_client("bedrock-runtime", "eu-west-1", endpoint_url=url, **keys)


@pytest.mark.parametrize(
    ("kind", "keys", "address"),
    [
        ("bedrock", {"region": "eu-west-1"}, "bedrock-runtime.eu-west-1.amazonaws.com"),
        ("vertex", {"region": "europe-west4"}, "europe-west4-aiplatform.googleapis.com"),
        ("vertex", {"region": "global"}, "aiplatform.googleapis.com"),
        ("vertex", {"region": "eu"}, "aiplatform.eu.rep.googleapis.com"),
    ],
)
def test_a_cloud_signs_in_unasked_only_at_its_own_address(kind, keys, address):
    settings = ProviderSettings(kind=kind, **keys)
    assert addresses(settings) == [f"https://{address}"]
    assert signs_in(kind_of(settings), settings, {})
    elsewhere = ProviderSettings(kind=kind, base_url="http://127.0.0.1:1", **keys)
    assert not signs_in(kind_of(settings), elsewhere, {})


async def test_a_missing_library_is_named_with_its_extra(bedrock, monkeypatch):
    monkeypatch.setattr(clouds, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"hustings\[bedrock\]"):
        bedrock("http://127.0.0.1:1")


@pytest.mark.long
async def test_converse_is_sent_as_botocore_sends_it_and_signed_as_it_arrives(bedrock, serve):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    server = await serve(CONVERSED)
    keys = {"max_tokens": 64, "temperature": 0.5, "thinking": False, "reasoning_effort": "low"}
    model = bedrock(server.origin, cache="system", **keys)
    await model.send(TURNS)
    schema = model.request(options=["A"])["outputConfig"]["textFormat"]
    with pytest.raises(Failure, match="structured output ignored"):
        await model.send(TURNS, options=["A"])
    await asyncio.to_thread(
        boto(server.origin).converse,
        modelId=CLAUDE,
        system=[{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        messages=[{"role": "user", "content": [{"text": TURNS[1]["content"]}]}],
        inferenceConfig={"maxTokens": 64, "temperature": 0.5},
        additionalModelRequestFields={"thinking": {"type": "disabled"}},
        outputConfig={"effort": "low", "textFormat": schema},
    )
    _, ours, theirs = server.seen
    assert (ours.path, ours.body) == (theirs.path, theirs.body)

    scope, names, signature = (p.split("=")[1] for p in ours.headers["Authorization"].split(", "))
    assert scope.endswith("/eu-west-1/bedrock/aws4_request")
    headers = {name: ours.headers[name] for name in names.split(";")}
    arrived = AWSRequest("POST", server.origin + ours.path, headers, ours.raw)
    arrived.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS.values()), "bedrock", "eu-west-1")
    text = signer.string_to_sign(arrived, signer.canonical_request(arrived))
    assert signer.signature(text, arrived) == signature


@pytest.mark.long
async def test_botocore_and_we_read_the_same_from_the_simulator(bedrock):
    from botocore.validate import validate_parameters

    async with Simulator(Scenario(description_size=40, reasoning_tokens=3)) as sim:
        runtime = boto(sim.origin)
        messages = [{"role": "user", "content": [{"text": "Hello"}]}]
        theirs = await asyncio.to_thread(runtime.converse, modelId=CLAUDE, messages=messages)
        ours = await bedrock(sim.origin).send()
        assert (await bedrock(sim.origin).stream()).reply == ours
    del theirs["ResponseMetadata"]
    validate_parameters(theirs, runtime.meta.service_model.shape_for("ConverseResponse"))
    thought, answer = theirs["output"]["message"]["content"]
    assert ours.reasoning == thought["reasoningContent"]["reasoningText"]["text"]
    assert (ours.text, ours.output_tokens) == (answer["text"], theirs["usage"]["outputTokens"])
    assert ours.model == f"simulated/{CLAUDE}"


@pytest.mark.long
async def test_every_stop_reason_of_converse(bedrock):
    model, ends = bedrock("http://127.0.0.1:1"), {}
    for reason in boto("http://127.0.0.1:1").meta.service_model.shape_for("StopReason").enum:
        try:
            reply = model.read(CONVERSED | {"stopReason": reason})
            ends.setdefault(reply.finish, set()).add(reason)
        except Failure as failure:
            ends.setdefault(failure.fault, set()).add(reason)
    assert ends["refused"] == {"guardrail_intervened", "content_filtered"}
    assert ends["length"] == {"max_tokens", "model_context_window_exceeded"}
    assert ends[Fault.RETRY] == {"malformed_model_output", "malformed_tool_use"}
    reply = model.read(CONVERSED)
    assert (reply.input_tokens, reply.cached_tokens) == (28, 20)


async def test_expired_aws_credentials_are_read_again_and_never_shown(bedrock, serve, tmp_path):
    def save(number):
        text = f"[default]\naws_access_key_id=AKID{number}\naws_secret_access_key=secret{number}\n"
        (tmp_path / "aws-credentials").write_text(f"{text}aws_session_token=session-{number}\n")

    async def expired(request):
        save(2)
        return 403, {"message": "The security token included in the request is expired"}

    save(1)
    server = await serve(expired, CONVERSED, (400, {"message": "Bad: session-2"}))
    model = bedrock(server.origin, env={})
    assert (await model.send()).text == "Hi"
    assert [s.headers["X-Amz-Security-Token"] for s in server.seen] == ["session-1", "session-2"]
    with pytest.raises(Failure, match=r"Bad: \[hidden\]"):
        await model.send()


async def test_without_credentials_the_account_stops_with_the_remedy(bedrock, serve):
    server = await serve(CONVERSED)
    with pytest.raises(Failure, match="AWS_PROFILE") as raised:
        await bedrock(server.origin, env={}).send()
    assert (raised.value.fault, server.seen) == (Fault.ACCOUNT, [])


@pytest.fixture
def vertex(client, tmp_path):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    def make(url, issuer, **model):
        key = rsa.generate_private_key(65537, 2048)
        pem = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
        account = {
            "type": "service_account",
            "project_id": "lab",
            "client_email": "study@lab.test",
            "private_key": pem.decode(),
            "token_uri": issuer.url,
        }
        (tmp_path / "account.json").write_text(json.dumps(account))
        env = {"GOOGLE_APPLICATION_CREDENTIALS": "account.json"}
        place = {"project": "lab", "region": "europe-west4"}
        return client("vertex", url, sign_in=True, env=env, model=model, **place)

    return make


def granted(number):
    return {"access_token": f"access-token-{number}", "expires_in": 3600, "token_type": "Bearer"}


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:The load_credentials_from_file")
async def test_googles_token_is_renewed_off_the_loop_and_its_issuer_is_waited_for(
    vertex, serve, monkeypatch
):
    threads, sign_in = set(), clouds.Google._sign_in

    def watched(self):
        threads.add(threading.current_thread())
        return sign_in(self)

    monkeypatch.setattr(clouds.Google, "_sign_in", watched)
    issuer = await serve(granted(1), (400, {"error": "invalid_grant"}), granted(2))
    api = await serve(GENERATED)
    model = vertex(api.origin, issuer)
    await asyncio.gather(model.send(), model.send())
    monkeypatch.setattr("hustings.providers.hosted.auth.time", lambda: time.time() + 3570)
    with pytest.raises(Failure, match="invalid_grant") as raised:
        await model.send()
    assert (raised.value.fault, raised.value.outage) == (Fault.RETRY, True)
    await model.send()
    assert [seen.headers["Authorization"][-1] for seen in api.seen] == ["1", "1", "2"]
    assert "x-goog-user-project" not in api.seen[0].headers
    assert threads and threading.current_thread() not in threads


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:The load_credentials_from_file")
async def test_vertex_is_told_the_project_whose_quota_counts(vertex, serve, monkeypatch):
    api = await serve(GENERATED)
    monkeypatch.setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "payer")  # Google's library reads it.
    await vertex(api.origin, await serve(granted(1))).send()
    assert api.seen[0].headers["x-goog-user-project"] == "payer"


@pytest.mark.long
async def test_vertex_is_asked_as_googles_and_anthropics_clients_ask_it(client, serve):
    from anthropic import AsyncAnthropicVertex
    from google import genai
    from google.oauth2.credentials import Credentials

    place = {"project": "lab", "region": "europe-west4"}
    server = await serve(GENERATED)
    await client("vertex", server.origin, model={"max_tokens": 9}, **place).send("Hello")
    google = genai.Client(
        vertexai=True,
        project="lab",
        location="europe-west4",
        credentials=Credentials(client.key),
        http_options={"base_url": server.origin, "api_version": "v1"},
    )
    config = {"max_output_tokens": 9}
    await asyncio.to_thread(
        google.models.generate_content, model="m-1", contents="Hello", config=config
    )
    claude = await serve({"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"})
    keys = {"id": "claude-sonnet-4-6@20260217", "max_tokens": 9}
    assert (await client("vertex", claude.origin, model=keys, **place).send(TURNS)).text == "Hi"
    async with AsyncAnthropicVertex(
        region="europe-west4", project_id="lab", access_token=client.key, base_url=claude.url
    ) as anthropic:
        await anthropic.messages.create(
            model=keys["id"], max_tokens=9, system="Be brief.", messages=TURNS[1:]
        )
    for ours, theirs in (server.seen, claude.seen):
        assert (ours.path, ours.body) == (theirs.path, theirs.body)
        assert ours.headers["x-goog-api-key"] == client.key


@pytest.mark.long
async def test_entra_id_signs_live_calls_and_batches(
    client, serve, own_authority, tmp_path, monkeypatch
):
    async def entra(request):
        tenant = f"https://{request.host}/tenant"
        if request.method == "POST":
            return granted(1)
        return {
            "issuer": f"{tenant}/v2.0",
            "authorization_endpoint": f"{tenant}/oauth2/v2.0/authorize",
            "token_endpoint": f"{tenant}/oauth2/v2.0/token",
        }

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    issuer = await serve(entra, tls=own_authority)
    env = {
        "AZURE_TENANT_ID": "tenant",
        "AZURE_CLIENT_ID": "app",
        "AZURE_CLIENT_SECRET": "client-secret-1",
        "AZURE_AUTHORITY_HOST": issuer.origin.replace("http:", "https:"),
    }
    async with Simulator(Scenario(api_key="access-token-1", description_size=9)) as sim:
        model = client("azure", sim.origin, sign_in=True, env=env)
        assert (await model.send()).text
        batch = await model.provider.batches.submit("token", {"id-0": model.call()})
        assert await model.provider.batches.ended(batch)
    (asked,) = [parse_qs(seen.raw.decode()) for seen in issuer.seen if seen.method == "POST"]
    assert asked["scope"] == ["https://cognitiveservices.azure.com/.default"]


async def test_a_service_account_given_in_place_of_its_path_is_not_quoted(client, monkeypatch):
    content = json.dumps({"private_key": "pem-body-1"})
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", content)
    env, place = {"GOOGLE_APPLICATION_CREDENTIALS": content}, {"project": "lab", "region": "eu"}
    with pytest.raises(Failure, match="a file's path") as raised:
        await client("vertex", "http://127.0.0.1:1", sign_in=True, env=env, **place).send()
    assert "pem-body-1" not in str(raised.value)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:The load_credentials_from_file")
async def test_no_credential_is_stored_shown_or_bundled(vertex, serve, tmp_path, capsys):
    async def echo(request):
        sent = " ".join(request.headers.values())
        if b"Ben" in await request.read():
            return 400, {"message": f"Cannot take {sent}"}
        text = [{"text": f"Positive. I was sent {sent}"}]
        if request.path.endswith("converse"):
            return CONVERSED | {"output": {"message": {"content": text}}}
        return {"candidates": [{"content": {"parts": text}, "finishReason": "STOP"}]}

    issuer, api = await serve(granted(1)), await serve(echo)
    vertex(api.origin, issuer)
    env = AWS | {"GOOGLE_APPLICATION_CREDENTIALS": "account.json"}
    (tmp_path / ".env").write_text("\n".join(map("=".join, env.items())))
    (tmp_path / "persons.csv").write_text("name\nAda Example\nBen Sample")
    place = {"base_url": api.origin, "sign_in": True, "region": "eu"}
    study = {
        "protocol": "assessment",
        "items": "persons.csv",
        "languages": ["en"],
        "assessment": {"rating": "text"},
        "providers": {
            "aws": {"kind": "bedrock", **place},
            "google": {"kind": "vertex", "project": "lab", **place},
        },
        "models": {name: {"provider": name, "id": "m-1"} for name in ("aws", "google")},
    }
    path = tmp_path / "study.toml"
    path.write_text(tomli_w.dumps(study))
    await asyncio.to_thread(main, ["run", str(path)])
    assert await asyncio.to_thread(main, ["bundle", str(path), "--out", str(tmp_path / "b")]) == 0

    pem = json.loads((tmp_path / "account.json").read_text())["private_key"].splitlines()[2]
    given = {tmp_path / ".env", tmp_path / "account.json"}
    made = {f: f.read_bytes() for f in tmp_path.rglob("*") if f.is_file() and f not in given}
    made["terminal"] = "".join(capsys.readouterr()).encode()
    assert made[tmp_path / "b/answers.csv"].count(b"[hidden]") == 3  # Each was echoed once.
    for secret in (*AWS.values(), "access-token-1", pem):
        assert not [name for name, content in made.items() if secret.encode() in content], secret


async def test_claude_on_vertex_gets_a_temperature_under_the_version_that_takes_one(client):
    place, model = {"project": "lab", "region": "eu"}, {"id": "claude-x", "max_tokens": 9}
    body = client("vertex", model=model | {"temperature": 0}, **place).request()
    assert (body["temperature"], body["anthropic_version"]) == (0, "vertex-2023-10-16")
    assert "temperature" not in client("vertex", model=model, **place).request(temperature=0)
