"""Measure training time as a fraction of `time_limit`. Each case runs in a fresh process."""

import json
import sys
from typing import NamedTuple

import mlcore
from benchmarks.timing import run_module, time_call


class Case(NamedTuple):
    sample_name: str
    row_count: int
    target: str | None
    time_limit: float
    options: dict


CASES = [
    Case("bank_churn", 2_000, "churn", 3, {"search": "random"}),
    Case("bank_churn", 5_000, "churn", 8, {"search": "optuna"}),
    Case("house_prices", 20_000, "price", 10, {"search": "grid"}),
    Case("house_prices", 20_000, "price", 6, {"models": ["svm", "mlp"]}),
    Case("phone_plans", 50_000, "plan", 10, {"search": "halving"}),
    Case("phone_plans", 100_000, "plan", 8, {"models": "random_forest"}),
    Case("staff_attrition", 3_000, "left", 12, {"search": "random", "nested": True}),
    Case("water_subscribers", 30_000, "tampered", 6, {"imputer": "neighbours"}),
    Case("water_subscribers", 500_000, "tampered", 10, {}),
    Case("water_subscribers", 200_000, None, 8, {}),
]


def add_arguments(parser):
    all_indices = range(len(CASES))
    parser.add_argument(
        "--cases",
        dest="case_indices",
        type=int,
        nargs="+",
        choices=all_indices,
        default=all_indices,
    )


def measure_case(case):
    table = mlcore.sample(case.sample_name, case.row_count)
    seconds, run = time_call(
        mlcore.train, table, case.target, time_limit=case.time_limit, **case.options
    )
    return {
        "seconds": seconds,
        "trial_count": len(run.model_selection.trials),
        "train_row_count": len(run.prepared_data.train_set),
    }


def run_benchmark(case_indices):
    for case_index in case_indices:
        case = CASES[case_index]
        [result] = run_module(sys.executable, __name__, case_index)
        print(
            f"{case.sample_name} {case.row_count:,} {case.options}: "
            f"{result['seconds'] / case.time_limit:.2f} of {case.time_limit} s; "
            f"{result['trial_count']} trials, {result['train_row_count']:,} rows",
            flush=True,
        )


if __name__ == "__main__":  # The fresh process of `run_benchmark`.
    print(json.dumps(measure_case(CASES[int(sys.argv[1])])))
