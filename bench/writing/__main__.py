"""Write the starter assessment's descriptions with each writer, and print a Markdown table.

Exits 1 if a pass mark is missed.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .comparison import PERSONS, Size, compare, verdicts

_NEEDS = {
    "local": (),
    "generate": (),
    "generate_batch": (),
    "release": ("release",),
    "llama.cpp": ("python", "llama_server"),
    "vllm": ("python",),
}
"""For each writer, the flags that must name a program. The first one's program runs its driver."""


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m hustings.bench.writing", description=__doc__)
    add = parser.add_argument
    add("--persons", type=int, default=PERSONS, help="the size, at most %(default)s (the default)")
    add("--batch", type=int, default=64, help="replies at a time (default: %(default)s)")
    add("--max-tokens", type=int, default=512, help="of a reply (default: %(default)s)")
    add("--only", default="", metavar="A,B", help=f"of {', '.join(_NEEDS)}; default: all at hand")
    add("--python", default="", help="of an environment with vLLM and gguf")
    add("--release", default="", help="the Python of an environment with an earlier hustings")
    add("--llama-server", default="llama-server", help="llama.cpp's server (default: on the PATH)")
    args = parser.parse_args(argv)
    size = Size(args.persons, args.batch, args.max_tokens)
    if min(size) < 1 or size.persons > PERSONS:
        parser.error(f"--persons must be from 1 to {PERSONS}; --batch and --max-tokens at least 1.")
    only = {word.strip() for word in args.only.split(",")} - {""}
    if unknown := only - {*_NEEDS}:
        parser.error(f"--only has {min(unknown)!r}. Use {', '.join(_NEEDS)}.")

    writers: dict[str, list[str]] = {}
    for name, flags in _NEEDS.items():
        if only and name not in only:
            continue
        programs = [shutil.which(str(getattr(args, flag))) or "" for flag in flags]
        if all(programs):
            writers[name] = [str(Path(path).absolute()) for path in programs] or [sys.executable]
            continue
        lack = f"{name} needs a program at --{flags[programs.index('')].replace('_', '-')}"
        if only:
            parser.error(f"{lack}.")
        print(f"Left out: {lack}.", file=sys.stderr)

    threads = os.environ.setdefault("OMP_NUM_THREADS", "1")
    with tempfile.TemporaryDirectory() as folder:
        results = compare(writers, size, Path(folder))
    print("| Writer | Tokens | Shortest to longest reply | Tokens a second | Tokens a CPU second |")
    print("|---|--:|--:|--:|--:|")
    for name, result in results.items():
        tokens, lengths = sum(result.lengths), f"{min(result.lengths)} to {max(result.lengths)}"
        rates = f"{result.rate:,.0f} | {tokens / result.cpu:,.0f}"
        print(f"| {name} | {tokens:,} | {lengths} | {rates} |")
    print(f"\nPersons: {size.persons}, {size.batch} at a time. Threads: {threads}.")
    found = verdicts(results)
    for words, met in found:
        print(f"{words}: {'met' if met else 'missed'}")
    return 0 if all(met for _, met in found) else 1


if __name__ == "__main__":
    sys.exit(main())
