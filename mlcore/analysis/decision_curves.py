"""Tables for acting on the model: thresholds, budgets, calibration and prediction intervals."""

from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.sampling import select_spaced_indices
from mlcore.cache import cached
from mlcore.data.dataset import Dataset
from mlcore.metrics.group_metrics import GroupAggregator
from mlcore.run import Run
from mlcore.runtime.outputs import append_columns, build_rank_table, predict_table
from mlcore.tasks.classification import Classification, TwoClassTask
from mlcore.tasks.ranking import Ranking
from mlcore.tasks.threshold_selection import CONFUSION_LABELS

INTERVAL_EXAMPLE_ROWS = 120
DECISION_CURVE_POINTS = 200
ROWS_PER_CALIBRATION_BIN = 40
MAX_CALIBRATION_BINS = 10


def count_outcomes_at_threshold(
    task: TwoClassTask, dataset: Dataset, output: np.ndarray, threshold: float
) -> pd.DataFrame:
    """Return the confusion counts at `threshold`, with all rows selected, and with none selected."""
    is_positive = dataset.y_true == task.positive
    policies: dict[str, Any] = {
        "model": output[:, task.positive] >= threshold,
        "everyone": True,
        "no one": False,
    }
    counts = {}
    for policy, is_selected in policies.items():
        # The codes are indices into `CONFUSION_LABELS`.
        codes = 2 * ~np.broadcast_to(is_selected, len(dataset)) + ~is_positive
        counts[policy] = np.bincount(codes, dataset.effective_weights, len(CONFUSION_LABELS))
    return pd.DataFrame(counts, index=list(CONFUSION_LABELS)).T


@cached
def threshold_table(run: Run) -> pd.DataFrame:
    """Return the confusion counts at every threshold.

    The counts are out of fold, because the threshold is selected out of fold.

    Parameters
    ----------
    run : Run
        A binary classification or ranking run.

    Returns
    -------
    pandas.DataFrame
        The true and false positives and negatives at each threshold.
    """
    assert isinstance(run.task, TwoClassTask)
    return run.task.compute_threshold_counts(*run.out_of_fold_results)


def downsample_curve(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[select_spaced_indices(len(table), DECISION_CURVE_POINTS)]


def compute_cumulative_gains(task: Ranking, dataset: Dataset, output: np.ndarray) -> pd.DataFrame:
    """Return the expected hits in the population at each budget, for the model and its baselines."""
    outputs_by_ranker = {
        "model": output,
        "heuristic": task.get_heuristic_output("hits_at_k", dataset),
        "random": task.convert_to_output(np.zeros(len(dataset))),
        "ceiling": task.convert_to_output(dataset.y_true == task.positive),
    }
    scale = task.population / dataset.effective_weights.sum()
    curves = {}
    for name, ranker_output in outputs_by_ranker.items():
        if ranker_output is not None:
            table = task.compute_threshold_counts(dataset, ranker_output)
            curves[name] = [
                np.r_[0, cumulative_counts] * scale
                for cumulative_counts in (table["tp"] + table["fp"], table["tp"])
            ]
    # The most profitable budget can lie far from any of the evenly spaced ones.
    best_budget = curves["model"][0][np.argmax(task.economics.compute_profit(*curves["model"]))]
    budget_grid = np.linspace(0, task.population, DECISION_CURVE_POINTS)
    budgets = np.unique(np.r_[budget_grid, task.top_k, best_budget].round())
    # Linear interpolation across tied rows gives their expected hits.
    return pd.DataFrame(
        {name: np.interp(budgets, *curve) for name, curve in curves.items()}, budgets
    )


def ordered_list(run: Run) -> pd.DataFrame:
    """Return the scored rows in rank order.

    Parameters
    ----------
    run : Run
        The trained run.

    Returns
    -------
    pandas.DataFrame
        All columns of the scored rows, with their `score` and `rank`.
    """
    dataset, output = run.scored_results
    rank_table = build_rank_table(run.task.select_explained_output(output, None))
    scored_frame = run.prepared_data.table.frame.loc[dataset.inputs.index]
    return append_columns(scored_frame, rank_table).sort_values("rank")


@cached
def compute_calibration_curve(run: Run) -> pd.DataFrame:
    """Return the mean probability (`said`) and observed rate (`happened`) of binned scored rows."""
    task = run.task
    dataset, output = run.scored_results
    assert isinstance(task, Classification)
    class_code = task.positive if isinstance(task, TwoClassTask) else output.argmax(axis=1)
    probabilities = output[np.arange(len(dataset)), class_code]
    bin_count = int(np.clip(len(dataset) // ROWS_PER_CALIBRATION_BIN, 2, MAX_CALIBRATION_BINS))
    edges = np.quantile(probabilities, np.linspace(0, 1, bin_count + 1)[1:-1])
    aggregator = GroupAggregator(
        pd.Series(np.searchsorted(edges, probabilities)), dataset.effective_weights, dataset.groups
    )
    aggregator.add_mean("said", probabilities)
    aggregator.add_rate("happened", dataset.y_true == class_code)
    return aggregator.table


@cached
def compute_interval_coverage(run: Run) -> pd.DataFrame:
    """Return the coverage and the widths of the prediction intervals. Requires a test set."""
    test_set = run.prepared_data.test_set
    predictions = predict_table(run.model, test_set.inputs, run.task.get_prediction_metadata())
    low = predictions["low"].to_numpy()
    high = predictions["high"].to_numpy()
    aggregator = GroupAggregator(
        pd.Series(np.zeros(len(test_set))), test_set.effective_weights, test_set.groups
    )
    aggregator.add_rate("covered", (low <= test_set.y_true) & (test_set.y_true <= high))
    p10_width, median_width, p90_width = np.quantile(high - low, [0.1, 0.5, 0.9])
    nominal_level = run.model.interval_["level"]
    return aggregator.table.assign(
        stated=nominal_level, narrow=p10_width, usual=median_width, wide=p90_width
    )


def sample_prediction_intervals(run: Run) -> pd.DataFrame:
    sample = run.prepared_data.test_set.sample_rows(INTERVAL_EXAMPLE_ROWS, run.plan.seed)
    predictions = predict_table(run.model, sample.inputs, run.task.get_prediction_metadata())
    return predictions.assign(actual=sample.y_true).sort_values("prediction", ignore_index=True)
