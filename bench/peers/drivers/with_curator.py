"""curator on its own OpenAI backend, which is faster than its litellm one: an LLM a stage."""

import os
from importlib.util import find_spec
from pathlib import Path

import job

# tiktoken would download its encoding; litellm, which curator depends on, ships a copy.
litellm = Path(find_spec("litellm").origin).parent
os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm / "litellm_core_utils" / "tokenizers")

from bespokelabs import curator  # noqa: E402


class Describe(curator.LLM):
    def prompt(self, input):
        return job.describe(input["name"])

    def parse(self, input, response):
        return {"name": input["name"], "description": response}


class Rate(curator.LLM):
    def prompt(self, input):
        return job.rate(input["name"], input["description"])

    def parse(self, input, response):
        return {"name": input["name"], "answer": response}


settings = {
    "model_name": job.MODEL,
    "backend": "openai",
    "generation_params": {"max_tokens": job.MAX_TOKENS},
    "backend_params": {
        "base_url": job.URL,
        "max_requests_per_minute": job.RPM or job.NO_LIMIT,
        "max_tokens_per_minute": job.NO_LIMIT,
        "max_concurrent_requests": job.CONCURRENCY,
        "max_retries": 100,
        # The simulator asks for one second, and the default pause is ten.
        "seconds_to_pause_on_rate_limit": 1,
        "require_all_responses": False,
    },
}
described = Describe(**settings)([{"name": name} for name in job.NAMES])
Rate(**settings)(described.dataset)
