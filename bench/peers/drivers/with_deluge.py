"""lm-deluge with its SQLite cache: one pass for each stage."""

import asyncio

import job
from lm_deluge import LLMClient
from lm_deluge.cache import SqliteCache
from lm_deluge.models import register_model


async def main():
    register_model(job.MODEL, job.MODEL, job.URL, "OPENAI_API_KEY")
    client = LLMClient(
        job.MODEL,
        max_requests_per_minute=job.RPM or job.NO_LIMIT,
        max_tokens_per_minute=job.NO_LIMIT,
        max_concurrent_requests=job.CONCURRENCY,
        max_new_tokens=job.MAX_TOKENS,
        # At its default of 5, most conversations are dropped when the limit is set too high.
        max_attempts=100,
        cache=SqliteCache("cache.db"),
    )

    async def ask(prompts):
        return await client.process_prompts_async(
            prompts, return_completions_only=True, show_progress=False
        )

    descriptions = await ask([job.describe(name) for name in job.NAMES])
    pairs = zip(job.NAMES, descriptions, strict=True)
    await ask([job.rate(name, description) for name, description in pairs if description])


asyncio.run(main())
