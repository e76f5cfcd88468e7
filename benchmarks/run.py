"""Run the benchmarks, or those named, and print their figures as Markdown tables."""

import importlib
import sys
from pathlib import Path


def main(names: list[str]) -> None:
    everything = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "harness"})
    for name in names or everything:
        print(f"\n### {name}\n\n| work | measured | target |\n|---|---|---|")
        for row in importlib.import_module(name).run():
            verdict = {None: "", True: ", met", False: ", **missed**"}[
                None if row.met is None else bool(row.met)
            ]
            print(f"| {row.work} | {row.measured} | {row.target}{verdict} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
