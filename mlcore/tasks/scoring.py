"""Scores with their baseline, their gain and 95% confidence intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlcore.data.dataset import Dataset
from mlcore.metrics.bootstrap import compute_unit_codes, iter_bootstrap_weights
from mlcore.metrics.confidence_intervals import compute_difference_interval, compute_score_interval
from mlcore.tasks.base import Task

MAX_TRAIN_SCORE_ROWS = 5_000
MIN_POSSIBLE_GAIN = 1e-12


@dataclass(frozen=True)
class Score:
    """One metric's results. A value is `None` if it is undefined, and `unavailable` gives the reason."""

    metric: str
    rows: int
    model: float | None
    low: float | None
    high: float | None
    baseline: float | None
    baseline_name: str
    gain: float | None  # Positive if the model beats the baseline.
    gain_low: float | None
    gain_high: float | None
    share_won: float | None  # The gain, as a fraction of the largest possible gain.
    unavailable: str | None
    best: float | None  # The best possible score.
    training: float | None  # The score on the training rows.
    training_baseline: float | None
    heuristic: float | None = None
    over_heuristic_low: float | None = None
    over_heuristic_high: float | None = None

    @property
    def beats_baseline(self) -> bool:
        return self.gain_low is not None and self.gain_low > 0


def to_finite_or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def compute_bootstrap_scores(
    task: Task, dataset: Dataset, requests: Sequence[tuple[str, np.ndarray]], seed: int
) -> np.ndarray:
    """Return, for each (metric, output) of `requests`, its score, then those on shared resamples."""
    with np.errstate(all="ignore"):
        batches = [
            [
                task.metrics[name].compute(task, dataset.y_true, output, weights)
                for name, output in requests
            ]
            for weights in iter_bootstrap_weights(dataset, seed)
        ]
    return np.concatenate(batches, axis=1)


def compute_all_scores(
    task: Task, model: Any, train_set: Dataset, dataset: Dataset, output: np.ndarray, seed: int
) -> dict[str, Score]:
    """Return every metric of `task` on `dataset`, against baselines fitted on `train_set`."""
    baselines = task.compute_baselines(model, train_set, dataset)
    requests = {(name, "model"): output for name in task.metrics}
    requests |= {(name, "baseline"): baseline.output for name, baseline in baselines.items()}
    for name in task.metrics:
        if (heuristic_output := task.get_heuristic_output(name, dataset)) is not None:
            requests[name, "heuristic"] = heuristic_output
    draws = compute_bootstrap_scores(
        task,
        dataset,
        [(name, requested_output) for (name, _), requested_output in requests.items()],
        seed,
    )
    draws_by_request = dict(zip(requests, draws, strict=True))

    train_sample = train_set.sample_rows(MAX_TRAIN_SCORE_ROWS, seed)
    train_output = task.compute_output(model, train_sample.inputs)
    train_baselines = task.compute_baselines(model, train_set, train_sample)
    unit_codes = compute_unit_codes(dataset)
    strata = task.get_strata(dataset.y_true)
    unit_count = int(unit_codes.max()) + 1
    min_class_size = min(
        len(np.unique(unit_codes[strata == stratum])) for stratum in np.unique(strata)
    )
    scores = {}
    for name, metric in task.metrics.items():
        model_draws = draws_by_request[name, "model"]
        baseline_draws = draws_by_request[name, "baseline"]
        best_score = task.compute_best_score(name, dataset)
        gains = metric.sign * (model_draws - baseline_draws)
        max_gain = metric.sign * (best_score - baseline_draws[0])
        upper_bound = task.get_metric_upper_bound(name)
        fallback_size = task.get_fallback_sample_size(name, min_class_size, unit_count)
        low, high = upper_bound * np.array(
            compute_score_interval(
                metric.scale, model_draws / upper_bound, unit_count, fallback_size
            )
        )
        gain_low, gain_high = compute_difference_interval(gains, unit_count)
        heuristic_draws = draws_by_request.get(
            (name, "heuristic"), np.full_like(model_draws, np.nan)
        )
        over_heuristic_low, over_heuristic_high = compute_difference_interval(
            model_draws - heuristic_draws, unit_count
        )
        statistics = {
            "model": model_draws[0],
            "low": low,
            "high": high,
            "baseline": baseline_draws[0],
            "gain": gains[0],
            "gain_low": gain_low,
            "gain_high": gain_high,
            "share_won": gains[0] / max_gain if max_gain > MIN_POSSIBLE_GAIN else np.nan,
            "best": best_score,
            "training": task.compute_score(name, train_sample, train_output),
            "training_baseline": task.compute_score(
                name, train_sample, train_baselines[name].output
            ),
            "heuristic": heuristic_draws[0],
            "over_heuristic_low": over_heuristic_low,
            "over_heuristic_high": over_heuristic_high,
        }
        scores[name] = Score(
            metric=name,
            rows=len(dataset),
            baseline_name=baselines[name].name,
            unavailable=None if np.isfinite(gains[0]) else metric.undefined_reason,
            **{key: to_finite_or_none(value) for key, value in statistics.items()},
        )
    return scores
