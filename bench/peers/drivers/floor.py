"""The least that a client can do: aiohttp and orjson, with no retries, limits or resume.

With `--store` it is the durable floor: each reply is group-committed by aiosqlite (WAL,
synchronous=FULL), and each worker awaits its commit.
"""

import asyncio
import sys

import aiohttp
import job
import orjson


async def write(database, queue):
    while True:
        group = [await queue.get()]
        while not queue.empty():
            group.append(queue.get_nowait())
        await database.executemany("INSERT INTO replies VALUES (?, ?, ?)", [r for r, _ in group])
        await database.commit()
        for _, committed in group:
            committed.set_result(None)


async def collect(queue):
    loop = asyncio.get_running_loop()
    names = iter(job.NAMES)
    url = f"{job.URL}/chat/completions"
    headers = {"Authorization": "Bearer dummy", "Content-Type": "application/json"}
    connector = aiohttp.TCPConnector(limit=0)

    async def ask(name, stage, prompt):
        messages = [{"role": "user", "content": prompt}]
        body = {"model": job.MODEL, "messages": messages, "max_tokens": job.MAX_TOKENS}
        async with session.post(url, data=orjson.dumps(body)) as response:
            text = orjson.loads(await response.read())["choices"][0]["message"]["content"]
        if queue:
            committed = loop.create_future()
            queue.put_nowait(((name, stage, text), committed))
            await committed
        return text

    async def work():
        for name in names:
            await ask(name, 2, job.rate(name, await ask(name, 1, job.describe(name))))

    async with aiohttp.ClientSession(connector=connector, headers=headers) as session:
        await asyncio.gather(*(work() for _ in range(job.CONCURRENCY)))


async def collect_and_store():
    import aiosqlite

    async with aiosqlite.connect("floor.db") as database:
        await database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
            "CREATE TABLE replies (name TEXT, stage INTEGER, text TEXT);"
        )
        queue = asyncio.Queue()
        writer = asyncio.create_task(write(database, queue))
        await collect(queue)
        writer.cancel()


asyncio.run(collect_and_store() if "--store" in sys.argv else collect(None))
