"""Run one benchmark. docs/benchmarks.md gives the methods and results."""

import argparse
import importlib
import sys

# Each is a module with `add_arguments(parser)` and `run_benchmark(**arguments)`.
BENCHMARK_NAMES = (
    "accuracy",
    "large_table",
    "step_timing",
    "page_latency",
    "concurrent_sessions",
    "csv_reader",
    "explanations",
    "time_limit",
    "statistical_validity",
    "missing_values",
    "encoding_detection",
)


def main():
    name_parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    name_parser.add_argument(
        "name", choices=BENCHMARK_NAMES, metavar="NAME", help="one of: %(choices)s"
    )
    name = name_parser.parse_args(sys.argv[1:2]).name
    # Imported on demand, because some benchmarks need Playwright.
    module = importlib.import_module(f"benchmarks.{name}")
    parser = argparse.ArgumentParser(f"python -m benchmarks {name}", description=module.__doc__)
    module.add_arguments(parser)
    module.run_benchmark(**vars(parser.parse_args(sys.argv[2:])))


if __name__ == "__main__":
    main()
