"""Batches at Gemini, Mistral, Together and Azure: each SDK and we submit the same to the simulator.

The SDK then reads the batch that we made, and we read the one that it made.
"""

import asyncio
import io
import json

import pytest

from hustings.bench.simulator import Scenario, Simulator

pytestmark = pytest.mark.long

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
async def sim():
    async with Simulator(Scenario(log=True), respond=lambda ask: "Hi") as running:
        yield running


async def assert_alike(sim, model, theirs, *unlike):
    first, second = sim.stats.log
    assert (first.model, first.body) == (second.model, second.body)
    ours, given = (batch.given for batch in sim._batches._batches.values())
    assert ours.keys() == given.keys()
    assert {key for key in ours if ours[key] != given[key]} == set(unlike)
    results = model.provider.batches.results(theirs, {"id": model.call()})
    assert [reply.text async for _, reply in results] == ["Hi"]


async def test_gemini(client, sim):
    from google import genai

    model = client("gemini", sim.origin)
    ours = await model.provider.batches.submit("token", {"id": model.call()})

    def through_the_sdk():
        sdk = genai.Client(api_key="k", http_options={"base_url": sim.origin})
        (listed,) = sdk.batches.list()
        assert (listed.name, listed.state.name) == (ours, "JOB_STATE_SUCCEEDED")
        row = json.loads(sdk.files.download(file=sdk.batches.get(name=ours).dest.file_name))
        assert genai.types.GenerateContentResponse.model_validate(row["response"]).text == "Hi"
        line = {
            "key": "id",
            "request": {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]},
        }
        data = io.BytesIO(json.dumps(line).encode())
        file = sdk.files.upload(file=data, config={"mime_type": "application/jsonl"})
        config = {"display_name": listed.display_name}
        return sdk.batches.create(model="m-1", src=file.name, config=config).name

    await assert_alike(sim, model, await asyncio.to_thread(through_the_sdk), "inputConfig")


async def test_mistral(client, sim):
    from mistralai.client import Mistral

    model = client("mistral", sim.url)
    ours = await model.provider.batches.submit("token", {"id": model.call()})

    def through_the_sdk():
        with Mistral(api_key="k", server_url=sim.origin) as sdk:
            (listed,) = sdk.batch.jobs.list(page_size=100, order_by="-created").data
            assert (listed.id, sdk.batch.jobs.get(job_id=ours).status) == (ours, "SUCCESS")
            line = json.dumps({"custom_id": "id", "body": {"messages": HELLO}}).encode()
            file = sdk.files.upload(file={"file_name": "a.jsonl", "content": line}, purpose="batch")
            return sdk.batch.jobs.create(
                input_files=[file.id],
                model="m-1",
                endpoint="/v1/chat/completions",
                metadata={"hustings": "token"},
            ).id

    await assert_alike(sim, model, await asyncio.to_thread(through_the_sdk), "input_files")


async def test_together(client, sim):
    from together import AsyncTogether

    model = client("together", sim.url)
    ours = await model.provider.batches.submit("token", {"id": model.call()})
    async with AsyncTogether(
        api_key="k", base_url=sim.url, _strict_response_validation=True
    ) as sdk:
        (listed,) = await sdk.batches.list()
        assert (listed.id, (await sdk.batches.retrieve(ours)).status) == (ours, "COMPLETED")
        # Its SDK uploads through a storage service, and we through the documented form.
        made = await sdk.batches.create(
            input_file_id=listed.input_file_id, endpoint="/v1/chat/completions"
        )
    await assert_alike(sim, model, made.job.id)


async def test_azure(client, sim):
    from openai import AsyncOpenAI

    model = client("azure", sim.origin)
    ours = await model.provider.batches.submit("token", {"id": model.call()})
    url, endpoint = f"{sim.origin}/openai/v1", "/chat/completions"
    async with AsyncOpenAI(api_key="k", base_url=url, _strict_response_validation=True) as sdk:
        (listed,) = (await sdk.batches.list()).data
        assert (listed.id, (await sdk.batches.retrieve(ours)).status) == (ours, "completed")
        body = {"model": "m-1", "messages": HELLO}
        line = json.dumps({"custom_id": "id", "method": "POST", "url": endpoint, "body": body})
        file = await sdk.files.create(file=("a.jsonl", line.encode()), purpose="batch")
        made = await sdk.batches.create(
            input_file_id=file.id,
            endpoint=endpoint,
            completion_window="24h",
            metadata={"hustings": "token"},
            output_expires_after={"anchor": "created_at", "seconds": 2_592_000},
        )
    await assert_alike(sim, model, made.id, "input_file_id")
