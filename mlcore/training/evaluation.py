"""Score a fitted model, and derive findings from its scores."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
from sklearn.pipeline import Pipeline

from mlcore.findings import Finding, FindingCode, sort_by_severity
from mlcore.option_specs import Stage
from mlcore.parallel.thread_limits import configure_threads
from mlcore.plan import Plan, list_options
from mlcore.run import ModelSelectionResult, PreparedData, Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_names, format_percent, quote_value
from mlcore.tasks.base import Task
from mlcore.tasks.classification import Binary
from mlcore.tasks.ranking import Ranking
from mlcore.tasks.scoring import Score, compute_all_scores
from mlcore.training.plan_resolution import build_resolved_plan
from mlcore.training.post_fit import FittedModel
from mlcore.training.task_resolution import apply_decision_options, validate_task_options


class Evaluation(TypedDict):
    """The fields of a `Run` that depend on the decision rule."""

    plan: Plan
    task: Task
    pipeline: Pipeline
    test_output: np.ndarray
    scores: Mapping[str, Score]
    findings: tuple[Finding, ...]


def evaluate_model(model: FittedModel) -> Evaluation:
    """Tune the decision rule on out-of-fold predictions, and only then score the test set."""
    prepared_data = model.prepared_data
    test_set = prepared_data.test_set
    task = model.task.tune_decision(prepared_data.out_of_fold_set, model.out_of_fold)
    pipeline = model.pipeline
    if (estimator := task.wrap_with_decision(pipeline[-1])) is not pipeline[-1]:
        pipeline = Pipeline([*pipeline.steps[:-1], ("model", estimator)])
    with configure_threads(test_set.inputs.size):
        if len(test_set):
            test_output = task.compute_output(pipeline, test_set.inputs)
            scored_results = (test_set, test_output)
        else:
            test_output = model.out_of_fold[:0]
            scored_results = (prepared_data.out_of_fold_set, model.out_of_fold)
        scores = compute_all_scores(
            task, pipeline, prepared_data.train_set, *scored_results, prepared_data.plan.seed
        )
    selection = model.model_selection
    score_findings = _check_scores(prepared_data, task, selection, scores)
    return Evaluation(
        plan=build_resolved_plan(prepared_data, task, selection),
        task=task,
        pipeline=pipeline,
        test_output=test_output,
        scores=scores,
        findings=sort_by_severity([*prepared_data.findings, *selection.findings, *score_findings]),
    )


def revise(run: Run, **options: Any) -> Run:
    """Apply another threshold or top-k budget to `run`, without refitting.

    Parameters
    ----------
    run : Run
        A trained or loaded run.
    **options
        Threshold options (`threshold`, `decide_by`, `required`, `worth`) or budget options
        (`top_k`, `population`, `action_cost`, `hit_worth`, `success_rate`). An omitted option
        is reset to its default.

    Returns
    -------
    Run
        A run with the same fitted model, and recomputed scores and findings.
    """
    revisable_options = list_options(Stage.DECIDE)
    if unsupported_options := [name for name in options if name not in revisable_options]:
        raise InputError(
            f"Changing {format_names(unsupported_options)} requires a new fit. Train again."
        )
    prepared_data = run.prepared_data
    plan = prepared_data.plan.with_options(**dict.fromkeys(revisable_options) | options)
    validate_task_options(run.task.name, plan)
    task = apply_decision_options(
        run.task, plan, len(prepared_data.test_set or prepared_data.train_set)
    )
    prepared_data = replace(prepared_data, plan=plan, task=task)
    model = FittedModel(prepared_data, task, run.model_selection, run.model, run.out_of_fold)
    return replace(run, prepared_data=prepared_data, **evaluate_model(model))


def has_signal(run: Run) -> bool:
    """Return whether the model clearly beats its baseline or, for clustering, null data."""
    return _has_signal(run.task, run.metric, run.model_selection, run.scores)


def _has_signal(
    task: Task, metric: str, selection: ModelSelectionResult, scores: Mapping[str, Score]
) -> bool:
    if selection.structure is not None:
        return selection.structure.is_significant
    # A baseline with no positive predictions has undefined precision and zero recall.
    if scores[metric].gain is not None and metric not in ("precision", "recall", "f1"):
        return scores[metric].beats_baseline
    fallback_score = scores[task.fallback_metric]
    ranking_score = scores.get("roc_auc", fallback_score)
    return (fallback_score if ranking_score.gain is None else ranking_score).beats_baseline


def _check_scores(
    prepared_data: PreparedData,
    task: Task,
    selection: ModelSelectionResult,
    scores: Mapping[str, Score],
) -> Iterator[Finding]:
    score = scores[prepared_data.metric]
    if np.isnan(selection.leaderboard[0].mean):
        metric = task.metrics[prepared_data.selection_metric]
        fallback_metric = task.metrics[task.fallback_metric]
        yield Finding(
            FindingCode.METRIC_UNDEFINED,
            "medium",
            f"{metric.label} is undefined in every fold, so the models were compared by "
            f"{fallback_metric.inline_label}.",
            "Gather more rows, above all of any rare class.",
        )
    if not _has_signal(task, prepared_data.metric, selection, scores):
        if task.is_supervised:
            message = f"The model is not clearly better than {score.baseline_name}."
            remedy = (
                "Do not act on it. Look for columns that bear on the target, or gather more rows."
            )
        else:
            message = (
                "The groups are not clearly tighter than those found in like tables that have none."
            )
            remedy = "Treat them as convenient cuts through one cloud of rows, not as a discovery."
        yield Finding(FindingCode.NO_SIGNAL, "high", message, remedy)
    beats_heuristic = (score.over_heuristic_low or 0) > 0
    if isinstance(task, Ranking) and score.heuristic is not None and not beats_heuristic:
        yield Finding(
            FindingCode.HEURISTIC_AS_GOOD,
            "medium",
            f"The model is not clearly better than sorting by {quote_value(task.heuristic)}.",
            "Keep today's rule until more rows show a gain.",
            (str(task.heuristic),),
        )
    if isinstance(task, Binary) and not task.decision.met:
        yield Finding(
            FindingCode.PRECISION_UNREACHABLE,
            "high",
            f"No threshold reaches a precision of {format_percent(task.decision.required)}.",
            "Require less, or improve the model.",
        )
    if not len(prepared_data.test_set):
        yield Finding(
            FindingCode.OPTIMISTIC,
            "medium",
            "No rows were held out. The scores come from the rows that also chose the model, so "
            "they are optimistic.",
            "Hold out some rows before quoting a score.",
        )
