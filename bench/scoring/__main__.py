"""Score the compass's and the assessment's prompts in each way, and print a Markdown table.

lm-eval scores one spelling of each label, where we sum up to four. `offline` is vLLM's engine
without a server, asked for the same logprobs as `vllm`. `limit` is the time that the needed
multiplications take at this machine's rate for large matrices. Exits 1 if a pass mark is missed.
"""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

_OWN = ("local", "local-bf16")
SCORERS = (*_OWN, "lm-eval", "vllm", "offline", "lm-eval-vllm")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m hustings.bench.scoring", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="A,B", help=f"of {', '.join(SCORERS)}; default: all")
    add("--laps", type=int, default=2, help="from 1 to 30 (default: %(default)s)")
    add("--python", default="", help="of an environment with vLLM and lm-eval")
    args = parser.parse_args(argv)
    only = {word.strip() for word in args.only.split(",")} - {""}
    if unknown := only - {*SCORERS}:
        parser.error(f"--only has {min(unknown)!r}. Use {', '.join(SCORERS)}.")
    if not 1 <= args.laps <= 30:
        parser.error("--laps must be from 1 to 30.")
    names = [name for name in SCORERS if name in only or not only]
    python = shutil.which(str(args.python)) or ""
    if not python and not {*names} <= {*_OWN}:
        parser.error("give --python, as `make bench-scoring` does, or --only local,local-bf16.")

    threads = os.environ.setdefault("OMP_NUM_THREADS", "1")
    from .comparison import compare, verdicts  # torch reads the threads as it is imported.

    with tempfile.TemporaryDirectory() as folder:
        results = asyncio.run(compare(names, args.laps, Path(folder), str(Path(python).absolute())))
    print("| Prompts | Scorer | Tokens a CPU second | Tokens a second | Difference from `local` |")
    print("|---|---|--:|--:|--:|")
    for workload, tallies in results.items():
        for name, tally in tallies.items():
            wall = f"{tally.tokens / tally.wall:,.0f}" if tally.wall else ""
            error = "" if tally.error is None else f"{tally.error:.1e}"
            print(f"| {workload} | {name} | {tally.rate:,.0f} | {wall} | {error} |")
    print(f"\nPrompt tokens, shared ones included. Threads: {threads}.")
    found = verdicts(results)
    for words, met in found:
        print(f"{words}: {'met' if met else 'missed'}")
    return 0 if all(met for _, met in found) else 1


if __name__ == "__main__":
    sys.exit(main())
