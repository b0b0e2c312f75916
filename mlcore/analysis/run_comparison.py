"""Compare two runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlcore.metrics.bootstrap import compute_unit_codes
from mlcore.metrics.confidence_intervals import compute_difference_interval
from mlcore.option_specs import Stage
from mlcore.plan import list_options
from mlcore.run import Run
from mlcore.tasks.scoring import compute_bootstrap_scores

# These define the task. The threshold is omitted, as it is part of the fitted solution.
TASK_DEFINITION_KEYS = ("task", "target", "positive", "top_k", "population")


@dataclass(frozen=True)
class RunComparison:
    """`score_difference` is positive if the second run is better by the first run's metric."""

    differences: dict[str, tuple[Any, Any]]  # Between the resolved plans.
    incomparability_reason: str = ""  # Why the scores cannot be compared.
    score_difference: float = np.nan
    low: float = np.nan
    high: float = np.nan


def describe_incomparability(first: Run, second: Run) -> str:
    """Return why the scores of `first` and `second` cannot be compared, or "" if they can."""
    first_metadata = first.task.get_prediction_metadata()
    second_metadata = second.task.get_prediction_metadata()
    if any(first_metadata.get(key) != second_metadata.get(key) for key in TASK_DEFINITION_KEYS):
        return "they answer different questions"
    if not first.task.is_supervised:
        return "groups have no right answer to be nearer to"
    first_dataset, _ = first.scored_results
    second_dataset, _ = second.scored_results
    is_same_table = first.prepared_data.table.fingerprint == second.prepared_data.table.fingerprint
    if not (
        is_same_table
        and first_dataset.inputs.index.equals(second_dataset.inputs.index)
        and np.array_equal(first_dataset.y_true, second_dataset.y_true)
    ):
        return "they were scored on different rows"
    if not np.allclose(first_dataset.effective_weights, second_dataset.effective_weights):
        return "their rows are weighted differently"
    return ""


def compare(first: Run, second: Run) -> RunComparison:
    """Compare the plans and the scores of two runs.

    Parameters
    ----------
    first, second : Run
        The runs to compare. The metric is that of `first`.

    Returns
    -------
    RunComparison
        The plan options that differ, and either the score difference with its paired bootstrap
        interval, or the reason why the scores cannot be compared.
    """
    first_options, second_options = (
        run.plan.model_dump(mode="json", exclude=set(list_options(Stage.EXPORT)))
        for run in (first, second)
    )
    differences = {
        name: (value, second_options[name])
        for name, value in first_options.items()
        if value != second_options[name]
    }
    if reason := describe_incomparability(first, second):
        return RunComparison(differences, reason)
    dataset = first.scored_results[0]
    metric = first.metric
    # The same seed gives both runs the same resamples, so the bootstrap is paired.
    first_scores, second_scores = (
        compute_bootstrap_scores(run.task, dataset, [(metric, run.scored_results[1])], 0)[0]
        for run in (first, second)
    )
    score_differences = first.task.metrics[metric].sign * (second_scores - first_scores)
    if np.isnan(score_differences[0]):
        return RunComparison(differences, "the score is undefined on these rows")
    low, high = compute_difference_interval(
        score_differences, compute_unit_codes(dataset).max() + 1
    )
    return RunComparison(differences, score_difference=score_differences[0], low=low, high=high)
