"""Formatted tables that the pages, the model card and the command line share."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from mlcore.analysis.performance import compute_per_class_metrics
from mlcore.metrics.base import Metric
from mlcore.models.registry import get_model_spec
from mlcore.run import Candidate, Run, TrialResult, TrialStatus
from mlcore.runtime.formatting import (
    UNAVAILABLE,
    format_names,
    format_number,
    format_percent,
    join_items,
    quote_value,
)
from mlcore.tasks.scoring import Score

ENSEMBLE_WEIGHT_COLUMN = "Share of the blend"
# A choice that is not listed is shown as its value.
PREPROCESSING_OPTION_LABELS = {
    "most_frequent": "most frequent",
    "neighbours": "nearest neighbours",
    "minmax": "min-max",
    "onehot": "one-hot",
    "mixed": "one-hot, or target for many categories",
    "missing": "a category of their own",
}
# With a time column, ordinal encoding replaces target encoding.
_TIME_SPLIT_ENCODER_LABELS = {
    "target": "ordinal",
    "mixed": "one-hot, or ordinal for many categories",
}


def get_preprocessing_label(choice: str) -> str:
    return PREPROCESSING_OPTION_LABELS.get(choice, choice)


def format_metric_heading(metric: Metric) -> str:
    return f"{metric.label} {'↑' if metric.sign > 0 else '↓'}"


def format_metric_interval(metric: Metric, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return UNAVAILABLE
    return f"{metric.format_score(low)} to {metric.format_score(high)}"


def _format_with_interval(
    metric: Metric, value: float | None, low: float | None, high: float | None
) -> str:
    if low is None or high is None:
        return metric.format_score(value)
    return f"{metric.format_score(value)} ({format_metric_interval(metric, low, high)})"


def format_model_score(metric: Metric, score: Score) -> str:
    """Format the model's score with its confidence interval."""
    return _format_with_interval(metric, score.model, score.low, score.high)


def build_score_table(run: Run) -> pd.DataFrame:
    """Return each metric for the model and the baseline, on the scored and the training rows."""
    rows = []
    for name in dict.fromkeys([run.metric, *run.scores]):
        score = run.scores[name]
        metric = run.task.metrics[name]
        row = {
            "Measure": format_metric_heading(metric),
            "Model": format_model_score(metric, score),
            "Baseline": metric.format_score(score.baseline),
            "Gain": _format_with_interval(metric, score.gain, score.gain_low, score.gain_high),
            "Won": "" if score.share_won is None else format_percent(score.share_won),
            "Training: model": metric.format_score(score.training),
            "Training: baseline": metric.format_score(score.training_baseline),
        }
        if score.heuristic is not None:
            row["Today's rule"] = metric.format_score(score.heuristic)
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


def list_score_notes(run: Run) -> list[str]:
    """Return the score table's notes: the rows, each baseline, and why a score is unavailable."""
    metrics_by_baseline: dict[str, list[str]] = {}
    unavailable_notes = []
    for name, score in run.scores.items():
        metric = run.task.metrics[name]
        metrics_by_baseline.setdefault(score.baseline_name, []).append(metric.inline_label)
        if score.unavailable:
            baseline_suffix = "" if score.model is None else " for the baseline"
            unavailable_notes.append(
                f"{metric.label} is unavailable{baseline_suffix}. {score.unavailable}"
            )
    return [
        f"On {run.score.rows:,} {run.scored_on}, with 95% intervals. ↑ higher is better; ↓ lower "
        "is better. Won is the share of the way from the baseline to a perfect score.",
        *(
            f"The baseline is {name} for {join_items(labels)}."
            for name, labels in metrics_by_baseline.items()
        ),
        *unavailable_notes,
    ]


def build_leaderboard_table(trials: Sequence[TrialResult], metric: Metric) -> pd.DataFrame:
    rows = []
    for trial in trials:
        row = {"Model": trial.label, metric.label: trial.status.capitalize()}
        ensemble_weights = [
            weight_text
            for ensemble in trials
            for member, weight_text in list_ensemble_weights(ensemble.candidate)
            if member == trial.candidate
        ]
        if trial.status == TrialStatus.DONE:
            row[metric.label] = metric.format_score(trial.mean)
            row["Spread"] = f"± {metric.format_score(trial.std)}"
            if ensemble_weights:
                row[ENSEMBLE_WEIGHT_COLUMN] = ensemble_weights[0]
            row["Folds' training rows"] = metric.format_score(trial.training_mean)
            row["Folds"] = " · ".join(map(metric.format_score, trial.scores))
            row["Seconds"] = f"{trial.seconds:.1f}"
        if trial.reason:
            row["Reason"] = trial.reason
        rows.append(row)
    table = pd.DataFrame(rows).fillna("")
    leading_columns = ("Model", metric.label, "Spread", ENSEMBLE_WEIGHT_COLUMN)
    return table[sorted(table, key=lambda name: name not in leading_columns)]


def list_ensemble_weights(candidate: Candidate) -> list[tuple[Candidate, str]]:
    """Return each ensemble member with its formatted weight fraction, by descending weight.

    Each member's `weight` is reset to 1.0, so that it equals its candidate on the leaderboard.
    """
    total_weight = sum(member.weight for member in candidate.members)
    return [
        (replace(member, weight=1.0), f"{member.weight / total_weight:.0%}")
        for member in sorted(candidate.members, key=lambda member: -member.weight)
    ]


def build_class_metrics_table(run: Run) -> pd.DataFrame:
    table = compute_per_class_metrics(run)
    percentages = (
        table[["precision", "recall", "f1"]].map(format_percent).rename(columns=str.capitalize)
    )
    return percentages.assign(Rows=table["rows"].map("{:,}".format)).reset_index(names="Class")


def _describe_numeric_imputer(run: Run) -> str:
    preprocessing = run.best_trial.candidate.preprocessing
    if preprocessing.imputer == "none":
        return "left to the model"
    if preprocessing.imputer == "constant":
        text = format_number(run.plan.fill_value)
    else:
        text = get_preprocessing_label(preprocessing.imputer)
    return f"{text}, with indicators" if preprocessing.indicators else text


def _describe_encoder(run: Run) -> str:
    encoder = run.best_trial.candidate.preprocessing.encoder
    text = get_preprocessing_label(encoder)
    if run.plan.time:
        text = _TIME_SPLIT_ENCODER_LABELS.get(encoder, text)
    if run.plan.order:
        text += f"; in the given order for {format_names(run.plan.order)}"
    return text


def describe_pipeline_steps(run: Run) -> dict[str, str]:
    """Describe the steps of the best trial's pipeline that apply to its column types."""
    plan = run.plan
    candidate = run.best_trial.candidate
    column_types = {feature.column_type for feature in run.prepared_data.features}
    steps = {}
    if column_types & {"numeric", "date"}:
        steps["Gaps in numbers"] = _describe_numeric_imputer(run)
        steps["Scaling"] = get_preprocessing_label(candidate.preprocessing.scaler)
    if "categorical" in column_types:
        steps["Gaps in categories"] = get_preprocessing_label(plan.category_imputer)
        steps["Encoding"] = _describe_encoder(run)
    if "date" in column_types:
        steps["Dates"] = "parts of the calendar and the hour, where they vary"
    if plan.reweight:
        steps["Reweighting"] = f"by the groups of {quote_value(plan.reweight)}, for the fit only"
    if not candidate.members:
        return steps | {"Model": f"{run.best_trial.label} ({_format_hyperparameters(candidate)})"}
    steps["Model"] = "the weighted mean of the models below"
    for member, weight_text in list_ensemble_weights(candidate):
        model_label = get_model_spec(member.model).label
        steps[model_label] = f"{weight_text} of the blend ({_format_hyperparameters(member)})"
    return steps


def _format_hyperparameters(candidate: Candidate) -> str:
    return ", ".join(f"{name} = {value}" for name, value in candidate.parameters.items())
