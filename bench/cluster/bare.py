"""A program that prints the calls a second of bare Ray: `bare CALLS BYTES`, to two actors."""

import asyncio
import logging
import sys
import time
from importlib import import_module

from ..real_vllm.rig import each

IN_FLIGHT = 256


async def main(calls: int, size: int) -> None:
    ray = import_module("ray")
    ray.init("auto", log_to_driver=False, logging_level=logging.ERROR)

    class Echo:
        async def ask(self, prompt: str) -> str:
            return prompt[-16:]

    actors = [ray.remote(num_gpus=1, num_cpus=0)(Echo).remote() for _ in range(2)]
    await asyncio.gather(*(actor.ask.remote("") for actor in actors))
    start = time.perf_counter()
    await each(range(calls), lambda n: actors[n % 2].ask.remote(f"{n:>{size}}"), IN_FLIGHT)
    print(calls / (time.perf_counter() - start))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
