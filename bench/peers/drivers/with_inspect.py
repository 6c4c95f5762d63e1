"""inspect-ai as an eval set with its cache on, and its display and live logging off."""

import job
from inspect_ai import Task, eval_set, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser
from inspect_ai.solver import solver


@solver
def two_stages():
    async def solve(state, generate):
        state = await generate(state, cache=True)
        prompt = job.rate(state.metadata["name"], state.output.completion)
        state.messages = [ChatMessageUser(content=prompt)]
        return await generate(state, cache=True)

    return solve


@task
def assessment():
    samples = [Sample(job.describe(name), id=name, metadata={"name": name}) for name in job.NAMES]
    return Task(dataset=samples, solver=two_stages())


# It has no setting for requests a minute. Under a limit, its own controller finds the pace.
pace = {"adaptive_connections" if job.RPM else "max_connections": job.CONCURRENCY}
finished, _ = eval_set(
    assessment(),
    log_dir="logs",
    model=f"openai-api/openai/{job.MODEL}",
    model_base_url=job.URL,
    max_tokens=job.MAX_TOKENS,
    display="none",
    ctl_server=False,
    log_realtime=False,
    log_model_api=False,
    log_buffer=500,
    score=False,
    **pace,
)
raise SystemExit(not finished)
