"""Simulate whether verdicts and confidence intervals hold at their stated rates."""

import joblib
import numpy as np
import pandas as pd

import mlcore
from mlcore.analysis.run_findings import collect_all_findings
from mlcore.data.dataset import Dataset
from mlcore.data.sample_datasets import SAMPLES

ROW_COUNT = 800
POPULATION_ROW_COUNT = 40_000
TASK_CASES = {
    "binary": ("bank_churn", "churn", {}),
    "multiclass": ("phone_plans", "plan", {}),
    "regression": ("house_prices", "price", {}),
    "ranking": ("water_subscribers", "tampered", {"task": "ranking", "top_k": 40}),
}
NOISE_GENERATORS = {
    "normal": lambda rng: rng.normal(size=(ROW_COUNT, 5)),
    "uniform": lambda rng: rng.random((ROW_COUNT, 3)),
    "skewed": lambda rng: rng.lognormal(size=(ROW_COUNT, 4)),
    "correlated": lambda rng: rng.normal(size=(ROW_COUNT, 5)) + rng.normal(size=(ROW_COUNT, 1)),
    "categories": lambda rng: rng.choice(list("abcd"), (ROW_COUNT, 6)),
}
AUDIT_CASES = (
    "staff_attrition linear",
    "staff_attrition boosting",
    "label_noise boosting",
    "bank_churn linear",
    "bank_churn boosting",
    "house_prices boosting",
    "phone_plans linear",
)
LABEL_NOISE_ROW_COUNT = 2_000
LABEL_NOISE_RATE = 0.15
POPULATION_SEED_OFFSET = 10_000  # Keeps the population's rows apart from every run's.


def has_no_signal_finding(run):
    return any(finding.code == "no_signal" for finding in run.findings)


def simulate_permuted_target(task, seed):
    sample_name, target, options = TASK_CASES[task]
    table = mlcore.sample(sample_name, ROW_COUNT, seed)
    table[target] = np.random.default_rng([seed, 1]).permutation(table[target])
    run = mlcore.train(table, target, seed=seed, models=["linear", "tree"], **options)
    return {"no_signal": has_no_signal_finding(run)}


def simulate_cluster_noise(distribution, seed):
    table = pd.DataFrame(NOISE_GENERATORS[distribution](np.random.default_rng(seed)))
    return {"no_signal": has_no_signal_finding(mlcore.train(table, seed=seed, folds=2))}


def simulate_coverage(task, seed):
    """Return interval coverage. The true score is that on a large sample of the same generator."""
    sample_name, target, options = TASK_CASES[task]
    run = mlcore.train(
        mlcore.sample(sample_name, ROW_COUNT, seed), target, seed=seed, models="linear", **options
    )
    population = mlcore.sample(sample_name, POPULATION_ROW_COUNT, seed + POPULATION_SEED_OFFSET)
    dataset = Dataset(population[run.features], run.task.encode_target(population[target]))
    output = run.task.compute_output(run.pipeline, dataset.inputs)
    true_scores = {metric: run.task.compute_score(metric, dataset, output) for metric in run.scores}
    outcomes = {
        metric: score.low <= true_scores[metric] <= score.high
        for metric, score in run.scores.items()
    }
    baselines = run.task.compute_baselines(run.pipeline, run.prepared_data.train_set, dataset)
    baseline_score = run.task.compute_score(run.metric, dataset, baselines[run.metric].output)
    true_gain = abs(true_scores[run.metric] - baseline_score)
    outcomes["gain"] = run.score.gain_low <= true_gain <= run.score.gain_high
    outcomes["signal detected"] = not has_no_signal_finding(run)
    if task == "regression":
        predictions = run.predict(population)
        outcomes["90% prediction intervals"] = (
            population[target].between(predictions["low"], predictions["high"]).mean()
        )
    return outcomes


def simulate_audit(case, seed):
    """Return which audits raise a finding. Only staff_attrition has a weak slice and a proxy."""
    rng = np.random.default_rng([seed, 1])
    sample_name, model = case.split()
    if sample_name == "label_noise":
        table = pd.DataFrame(rng.normal(size=(LABEL_NOISE_ROW_COUNT, 4))).assign(
            shop=rng.choice(list("abcde"), LABEL_NOISE_ROW_COUNT)
        )
        table["y"] = (table[0] + table[1] > 0) != (
            rng.random(LABEL_NOISE_ROW_COUNT) < LABEL_NOISE_RATE
        )
        options = {"target": "y"}
    else:
        table = mlcore.sample(sample_name, seed=seed)
        options = dict(SAMPLES[sample_name].options)
    options.setdefault("sensitive", "random_group")
    run = mlcore.train(
        table.assign(random_group=rng.choice(["a", "b"], len(table))),
        seed=seed,
        models=model,
        **options,
    )
    codes = {finding.code for finding in collect_all_findings(run)}
    has_disparity = (mlcore.group_gaps(run, "random_group")["verdict"] == "differs").any()
    return {
        "weak_slice": "weak_slice" in codes,
        "proxy": "proxy" in codes,
        "random groups differ": has_disparity,
    }


# Each simulation's function, and the cases that it is called with.
SIMULATIONS = {
    "permuted_target": (simulate_permuted_target, TASK_CASES),
    "cluster_noise": (simulate_cluster_noise, NOISE_GENERATORS),
    "coverage": (simulate_coverage, TASK_CASES),
    "audit": (simulate_audit, AUDIT_CASES),
}


def add_arguments(parser):
    parser.add_argument("--runs", dest="run_count", type=int, default=200, help="for each case")
    parser.add_argument("--simulations", nargs="+", choices=SIMULATIONS, default=list(SIMULATIONS))


def run_benchmark(run_count, simulations):
    with joblib.Parallel(-1) as parallel:
        for simulation in simulations:
            simulate, cases = SIMULATIONS[simulation]
            for case in cases:
                calls = (joblib.delayed(simulate)(case, seed) for seed in range(run_count))
                rates = pd.DataFrame(parallel(calls)).mean()
                formatted_rates = (f"{outcome} {rate:.1%}" for outcome, rate in rates.items())
                print(f"{simulation} {case}", *formatted_rates, sep=" | ", flush=True)
