"""Permutation importance: the score drop when a column, or a correlated set, is permuted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mlcore.analysis.inspection.correlated_features import find_correlated_columns
from mlcore.analysis.inspection.perturbation import (
    ColumnSubstitution,
    PredictionEngine,
    SubstitutionRequest,
)
from mlcore.cache import cached
from mlcore.data.dataset import Dataset
from mlcore.models.refitting import refit_best_model
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError

DEFAULT_IMPORTANCE_ROWS = 2_000
DEFAULT_PERMUTATION_REPEATS = 5
MIN_RARE_CLASS_ROWS = 50
MAX_SAMPLE_GROWTH = 25  # The largest factor by which the default sample grows.


def select_importance_metric(run: Run) -> str:
    metric = run.task.get_stable_metric(run.metric)
    return metric if run.scores[metric].model is not None else run.task.fallback_metric


def sample_importance_rows(run: Run, sample_size: int = DEFAULT_IMPORTANCE_ROWS) -> Dataset:
    """Sample rows unseen by the model. The default `sample_size` grows to cover a rare class."""
    dataset = run.scored_results[0]
    if run.task.is_supervised and not run.has_holdout:
        dataset = run.prepared_data.train_set.take(run.prepared_data.split.folds[-1][1])
    if sample_size == DEFAULT_IMPORTANCE_ROWS:
        min_class_count = int(np.unique_counts(run.task.get_strata(dataset.y_true)).counts.min())
        required_size = MIN_RARE_CLASS_ROWS * len(dataset) // min_class_count
        sample_size = min(max(required_size, sample_size), MAX_SAMPLE_GROWTH * sample_size)
    return dataset.sample_rows(sample_size, run.plan.seed)


def _build_out_of_sample_run(run: Run) -> Run:
    """Return `run`, with the last fold's model if it has no test set.

    On its own training rows, a model assigns importance even to noise columns.
    """
    if run.has_holdout or not run.task.is_supervised:
        return run
    train_set = run.prepared_data.train_set.take(run.prepared_data.split.folds[-1][0])
    return replace(run, pipeline=refit_best_model(run, train_set))


def predict_permutations(
    run: Run, inputs: pd.DataFrame, column_sets: Sequence[tuple[str, ...]], repeats: int
) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """Return the output for `inputs`, and the output with each of `column_sets` permuted.

    The latter concatenates `repeats` permutations, which are the same for every set.
    """
    engine = PredictionEngine(run)
    encoded = engine.encode(inputs)
    substitution = ColumnSubstitution(engine, encoded, encoded)
    rng = np.random.default_rng(run.plan.seed)
    row_indices = np.tile(np.arange(len(inputs)), repeats)
    permuted_indices = np.concatenate([rng.permutation(len(inputs)) for _ in range(repeats)])
    requests = (SubstitutionRequest(names, row_indices, permuted_indices) for names in column_sets)
    return substitution.baseline_output, substitution.predict_substitutions(requests)


def _compute_score_drops(
    run: Run,
    column_sets: Sequence[tuple[str, ...]],
    repeats: int = DEFAULT_PERMUTATION_REPEATS,
    sample_size: int = DEFAULT_IMPORTANCE_ROWS,
    metric: str | None = None,
) -> pd.DataFrame:
    for parameter, value in {"repeats": repeats, "rows": sample_size}.items():
        if value < 1:
            raise InputError(f"{parameter}={value} is invalid. Set {parameter} to at least 1.")
    sample = sample_importance_rows(run, sample_size)
    metric = run.task.resolve_metric(metric) if metric else select_importance_metric(run)
    baseline_output, outputs = predict_permutations(
        _build_out_of_sample_run(run), sample.inputs, column_sets, repeats
    )
    compute_score_drop = run.task.build_score_drop_function(metric, sample, baseline_output)
    score_drops = np.reshape(
        [list(map(compute_score_drop, np.split(output, repeats))) for output in outputs],
        (-1, repeats),
    )
    summary = {"mean": score_drops.mean(axis=1), "std": score_drops.std(axis=1)}
    repeat_columns = {f"repeat_{number}": drops for number, drops in enumerate(score_drops.T, 1)}
    return pd.DataFrame(summary | repeat_columns)


@cached
def importance(
    run: Run,
    repeats: int = DEFAULT_PERMUTATION_REPEATS,
    rows: int = DEFAULT_IMPORTANCE_ROWS,
    metric: str | None = None,
) -> pd.DataFrame:
    """Return the permutation importance of each input column.

    Parameters
    ----------
    run : Run
        The trained run.
    repeats : int, default 5
        The number of permutations of each column.
    rows : int, default 2000
        The number of rows to sample. The default grows to include enough rows of a rare class.
    metric : str, optional
        The metric to score with. By default, the run's metric or a more stable substitute.

    Returns
    -------
    pandas.DataFrame
        One row per `column`, most important first, with the score drop in each repeat and its
        `mean` and `std`.
    """
    table = _compute_score_drops(run, [(column,) for column in run.features], repeats, rows, metric)
    table.insert(0, "column", run.features)
    return table.sort_values("mean", ascending=False, kind="stable", ignore_index=True)


@cached
def related_importance(run: Run) -> pd.DataFrame:
    """Return the permutation importance of each set of strongly associated columns.

    Parameters
    ----------
    run : Run
        The trained run.

    Returns
    -------
    pandas.DataFrame
        One row per set of `columns`, with the importance of permuting them `together` and the sum
        of their importances when permuted `apart`.
    """
    column_sets = find_correlated_columns(run)
    column_importances = importance(run).set_index("column")["mean"]
    joint_importances = _compute_score_drops(run, column_sets)["mean"] if column_sets else []
    summed_importances = [column_importances[list(columns)].sum() for columns in column_sets]
    table = pd.DataFrame(
        {"columns": column_sets, "together": joint_importances, "apart": summed_importances}
    )
    return table.sort_values("together", ascending=False, ignore_index=True)
