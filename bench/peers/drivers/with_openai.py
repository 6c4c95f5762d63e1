"""The openai SDK on its aiohttp transport, with a pool of workers. It stores nothing."""

import asyncio

import job
from openai import AsyncOpenAI, DefaultAioHttpClient


async def main():
    names = iter(job.NAMES)

    async def ask(prompt):
        reply = await client.chat.completions.create(
            model=job.MODEL,
            messages=[{"role": "user", "content": prompt}],
            max_tokens=job.MAX_TOKENS,
        )
        return reply.choices[0].message.content

    async def work():
        for name in names:
            await ask(job.rate(name, await ask(job.describe(name))))

    transport = DefaultAioHttpClient()
    async with AsyncOpenAI(base_url=job.URL, http_client=transport, max_retries=100) as client:
        await asyncio.gather(*(work() for _ in range(job.CONCURRENCY)))


asyncio.run(main())
