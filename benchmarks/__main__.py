"""Times tf_warp_ops beside its peers, and prints Markdown tables. Cells are forward / forward plus backward."""

from __future__ import annotations

import argparse
import os
import shutil
from pathlib import Path

from benchmarks import accelerated_suites, block_suites, chart, exported, measures, shape_suites, suites
from benchmarks.suites import PEERS, Run

SUITES = (
    suites.SUITES
    | block_suites.SUITES
    | measures.SUITES
    | shape_suites.SUITES
    | accelerated_suites.SUITES
    | exported.SUITES
)


def main() -> None:
    listing = "\n".join(f"  {name:15} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", default=["workloads"], help="which tables (default: workloads)"
    )
    parser.add_argument("--device", choices=["cpu", "gpu"], default="gpu" if shutil.which("nvidia-smi") else "cpu")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="TEXT", help="only the cases whose names hold one of these"
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="which peers (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="on the CPU, how often to time each case (default: 5)")
    parser.add_argument("--chart", type=Path, metavar="PNG", help="also draw the workloads table")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"unknown suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    run = Run(arguments.device, arguments.only, arguments.peers, arguments.rounds)
    for name in arguments.suites:
        header, *rows = SUITES[name](run)
        print(
            "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)),
            end="\n\n",
            flush=True,
        )
    if arguments.chart and run.times:
        chart.draw(run, arguments.chart)


if __name__ == "__main__":
    main()
