"""Measure the clients, print a Markdown table, and save the figures as JSON."""

import argparse
import asyncio
import os
import platform
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from .clients import CLIENTS, Client, fill_store
from .comparison import MEASURES, Comparison
from .measures import CONCURRENCY, LATENCY, Bench, Figures

_COLUMNS = {
    "Conversations": "{conversations:,.0f}",
    "CPU ms a request": "{cpu_ms:.2f}",
    "× floor": "{floor_ratio:.2f}",
    "Requests a second": "{requests_per_s:,.0f}",
    "Peak MB, small / large": "{small_mb:.0f} / {large_mb:.0f}",
    "Start-up s": "{startup_s:.2f}",
    "Resume s": "{resume_s:.2f}",
    "Requests repeated": "{repeated:.0f}",
    "Share of the limit": "{limit_share:.0%}",
    "429s": "{share_429:.1%}",
    "Unanswered": "{unanswered:.0f}",
    "Short wait: share / 429s": "{short_share:.0%} / {short_429:.1%}",
    "Strays": "{strays_share:.0%} / {strays_429:.1%}",
    "No wait": "{no_wait_share:.0%} / {no_wait_429:.1%}",
}


def table(results: dict[Client, Figures]) -> str:
    """Markdown, without the columns that no client has."""
    cells: dict[str, dict[Client, str]] = defaultdict(dict)
    for title, pattern in _COLUMNS.items():
        for client, figures in results.items():
            if pattern[1:].partition(":")[0] in figures:
                cells[title][client] = pattern.format(**figures)
    rows = [["Client", "Stores", *cells], ["---", "---", *["---:"] * len(cells)]]
    for client in results:
        shown = [column.get(client, "") for column in cells.values()]
        rows.append([client.label, "yes" if client.stores else "no", *shown])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(argv: list[str] | None = None) -> int:
    names = [client.name for client in CLIENTS]
    parser = argparse.ArgumentParser(prog="python -m hustings.bench.peers", description=__doc__)
    parser.add_argument(
        "--only",
        default="",
        metavar="A,B",
        help=f"clients ({', '.join(names)}) and measures ({', '.join(MEASURES)}); default: all",
    )
    parser.add_argument(
        "--size", type=int, default=3000, help="conversations (default: %(default)s)"
    )
    parser.add_argument(
        "--folder", type=Path, default=Path(".venv-peers"), help="for environments and jobs"
    )
    parser.add_argument("--json", type=Path, help="default: results.json in the folder")
    args = parser.parse_args(argv)
    only = {word.strip() for word in args.only.split(",")} - {""}
    if unknown := only - {*names, *MEASURES}:
        parser.error(f"--only has {min(unknown)!r}. Use {', '.join([*names, *MEASURES])}.")
    if args.size < 30:
        parser.error("--size must be at least 30.")
    if os.name != "posix":
        parser.error("CPU time is read as POSIX reports it. Use Linux or macOS.")
    clients = [client for client in CLIENTS if client.name in only] or CLIENTS
    measures = [name for name in MEASURES if name in only] or MEASURES

    args.folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="stores-", dir=args.folder) as stores:
        benches: dict[Client, Bench] = {}
        for client in clients:
            store = Path(stores, f"{client.name}.db") if client.stored else None
            if store:
                asyncio.run(fill_store(store, round(client.stored * args.size)))
            benches[client] = Bench(client.command(args.folder), args.folder, store)
        comparison, began = Comparison(benches, args.size), time.monotonic()
        asyncio.run(comparison.run(measures))
    results = comparison.results()

    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(table(results))
    print(
        f"\n{system}, Python {platform.python_version()}. Two-stage conversations "
        f"against the simulator, {CONCURRENCY} in flight, {LATENCY * 1000:.0f} ms latency."
    )
    record = {
        "system": system,
        "python": platform.python_version(),
        "clients": {client.label: figures for client, figures in results.items()},
    }
    path: Path = args.json or args.folder / "results.json"
    path.write_bytes(orjson.dumps(record, option=orjson.OPT_INDENT_2))
    print(f"Took {time.monotonic() - began:.0f} s. Wrote {path}", file=sys.stderr)
    return int(bool(comparison.failed))


if __name__ == "__main__":
    sys.exit(main())
