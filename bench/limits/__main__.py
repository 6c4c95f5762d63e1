"""Run the limiter through the test bed, and print the misses. Exits 1 if there are any."""

import argparse
import sys
from collections import defaultdict
from statistics import fmean

from . import scenarios
from .drive import Outcome
from .server import Scenario


def _group(scenario: Scenario) -> str:
    if scenarios.is_stated(scenario):
        return "Headers state the limit"
    return "A second client on the key" if scenario.shared else "Nothing states the limit"


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m hustings.bench.limits", description=__doc__)
    add = parser.add_argument
    add("--every", type=int, default=1, metavar="N", help="only every Nth scenario of the grid")
    add("--drawn", type=int, metavar="N", help="N random scenarios instead, at other speeds too")
    args = parser.parse_args(argv)
    if args.every < 1:
        parser.error("--every must be at least 1.")
    chosen = scenarios.drawn(args.drawn, 0) if args.drawn else scenarios.grid()
    groups: dict[str, list[tuple[bool, Outcome]]] = defaultdict(list)
    for scenario in list(chosen)[:: args.every]:
        outcome = scenarios.run(scenario)
        met = scenarios.meets(outcome, scenarios.is_stated(scenario))
        groups[_group(scenario)].append((met, outcome))
        if not met:
            print(
                f"missed: {outcome.share:.1%}, {outcome.refused:.1%} 429s: {scenario}", flush=True
            )

    print("\n| Simulated | Passed | Share of the limit, mean / least | 429s, mean / most |")
    print("|---|--:|--:|--:|")
    for name, rows in sorted(groups.items()):
        shares, refused = [row.share for _, row in rows], [row.refused for _, row in rows]
        count = f"{sum(met for met, _ in rows)} of {len(rows)}"
        used, lost = (
            f"{fmean(it):.1%} / {end(it):.1%}" for it, end in ((shares, min), (refused, max))
        )
        print(f"| {name} | {count} | {used} | {lost} |")
    return int(not all(met for rows in groups.values() for met, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
