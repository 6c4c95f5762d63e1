"""Run the calibration suite, or a part of it.

python -m hustings.bench.calibration [REPORT ...] [--data DIR] [--write docs/calibration.md]
"""

import argparse
import time
from pathlib import Path

from ...analysis.threads import one_thread
from .suite import Result, report_names, scenarios, simulate
from .table import renew, table


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Count how often reports say what is not so.")
    parser.add_argument("reports", nargs="*", help=f"default: {', '.join(report_names())}")
    parser.add_argument("--only", default="", help="the situations whose words have this text")
    parser.add_argument("--quick", action="store_true", help="as few studies as CI simulates")
    parser.add_argument("--studies", type=int, help="so many studies of each situation")
    parser.add_argument("--data", type=Path, help="a folder of real answers, to shuffle")
    parser.add_argument("--write", type=Path, help="renew this page's table and the CSV beside it")
    args = parser.parse_args(arguments)
    if unknown := set(args.reports) - set(report_names()):
        parser.error(f"there is no report {min(unknown)!r}. Use: {', '.join(report_names())}")
    for path in (args.data, args.write):
        if path and not path.exists():
            parser.error(f"{path} does not exist")
    every = scenarios(*args.reports, data=args.data)
    chosen = [(name, one) for name, one in every if args.only.lower() in one.design.lower()]
    if not chosen:
        parser.error(f"no situation has the text {args.only!r}")

    results: list[tuple[str, str, Result]] = []
    with one_thread():
        for report, scenario in chosen:
            start = time.process_time()
            studies = args.studies or (scenario.quick if args.quick else scenario.full)
            found = simulate(scenario, studies)
            print(f"{report}: {scenario.design} ({time.process_time() - start:.1f} CPU s)")
            for one in found:
                counted = f"{one.rate.statistic}: {one.rate.kind}"
                missed = "" if one.holds() else "  MISSED"
                print(f"  {one.share:6.1%} of {one.cases:<7,} {counted}{missed}", flush=True)
            results += [(report, scenario.design, one) for one in found]
    if args.write:
        renew(args.write, table(results), ["report", "situation"] if args.only else ["report"])
    return int(not all(one.holds() for *_, one in results))


if __name__ == "__main__":
    raise SystemExit(main())
