"""Plain-text descriptions of a run's results."""

import numpy as np

from mlcore.analysis.inspection.partial_dependence import PartialDependence
from mlcore.analysis.learning_curve import LearningCurve
from mlcore.analysis.score_differences import compute_best_trial_margin
from mlcore.data.profiling import format_value_label
from mlcore.findings import FindingCode
from mlcore.models.registry import get_model_spec
from mlcore.reporting.text.score_tables import list_ensemble_weights
from mlcore.run import PreparedData, Run, TrialResult, TrialStatus
from mlcore.runtime.formatting import format_count, join_items, quote_value

_MAX_LISTED_MEMBERS = 12
_SPLIT_DESCRIPTIONS = {
    "stratified": "at random, keeping the class shares",
    "plain": "at random",
    "grouped": "at random, in whole groups",
    "time": "as the latest in time",
    "given": "as the split column says",
}


def describe_split(prepared_data: PreparedData) -> str:
    fold_count = len(prepared_data.split.folds)
    train_count = len(prepared_data.train_set)
    test_count = len(prepared_data.test_set)
    cv_text = f"{fold_count}-fold cross-validation"
    if any(finding.code == FindingCode.THIN_FOLDS for finding in prepared_data.findings):
        cv_text = f"cross-validation, scoring {fold_count} of {prepared_data.plan.folds} folds,"
    if not test_count:
        return f"No rows are held out. Models are compared by {cv_text} on all {train_count:,}."
    strategy_text = _SPLIT_DESCRIPTIONS[prepared_data.split.strategy]
    return (
        f"{format_count(test_count, 'row')} are held out {strategy_text}. Models are compared by "
        f"{cv_text} on the other {train_count:,}."
    )


def describe_leaderboard(run: Run) -> str:
    metric = run.task.metrics[run.prepared_data.selection_metric]
    sentences = [_describe_best_trial(run)]
    if run.scores_were_revised:
        sentences.append("That was before the threshold or budget was changed.")
    if run.model_selection.calibration.method != "none":
        calibrated_text = metric.format_score(run.cross_validation_score)
        if calibrated_text != metric.format_score(run.best_trial.mean):
            sentences.append(f"With its probabilities calibrated, it scores {calibrated_text}.")
    return " ".join(sentences)


def _describe_best_trial(run: Run) -> str:
    best_trial = run.best_trial
    metric = run.task.metrics[run.prepared_data.selection_metric]
    other_trials = [trial for trial in run.leaderboard[1:] if trial.status == TrialStatus.DONE]
    score_text = (
        f"{metric.inline_label} {metric.format_score(best_trial.mean)} ± "
        f"{metric.format_score(best_trial.std)} over the folds"
    )
    if not other_trials or np.isnan(best_trial.mean):
        return f"{best_trial.label} has {score_text}."
    if best_trial.candidate.members:
        return _describe_ensemble(run, score_text, other_trials)
    runner_up = other_trials[0]
    margin = compute_best_trial_margin(run, runner_up)
    if margin.mean < 0:
        margin_text = "chosen in time over"
    elif margin.is_significant:
        margin_text = "ahead of"
    else:
        margin_text = "too close to call against"
    runner_up_label = "a blend" if runner_up.candidate.members else runner_up.label.lower()
    return f"{best_trial.label} won with {score_text}, {margin_text} {runner_up_label}."


def _describe_score_drop(run: Run, trial: TrialResult, note_if_no_drop: str = "") -> str:
    """Describe how much worse `trial` scores than the best trial."""
    metric = run.task.metrics[run.prepared_data.selection_metric]
    margin = compute_best_trial_margin(run, trial)
    if not margin.mean > 0:
        return f"scores at least as well{note_if_no_drop}"
    margin_text = metric.format_score(margin.mean)
    if margin_text == metric.format_score(0):
        margin_text = "next to nothing"
    significance_note = "" if margin.is_significant else ", which could be chance"
    return f"would give up {margin_text}{significance_note}"


def _describe_ensemble(run: Run, score_text: str, single_trials: list[TrialResult]) -> str:
    """Describe the ensemble's members, and the score drop of more interpretable single models."""
    member_texts = [
        f"{weight_text} {get_model_spec(member.model).label.lower()}"
        for member, weight_text in list_ensemble_weights(run.best_trial.candidate)
    ]
    best_single, *other_trials = single_trials
    robustness_note = ""
    if run.prepared_data.plan.is_automatic:
        robustness_note = ", within chance; a blend tends to hold up better on new rows"
    sentences = [
        f"The model is a blend of {join_items(member_texts, _MAX_LISTED_MEMBERS)}, with "
        f"{score_text}.",
        f"The best single model, {best_single.label.lower()}, "
        f"{_describe_score_drop(run, best_single, robustness_note)}.",
    ]
    sentences += [
        f"A plain linear model {_describe_score_drop(run, trial)}."
        for trial in other_trials
        if trial.candidate.model == "linear"
    ]
    return " ".join(sentences)


def describe_learning_curve(run: Run, curve: LearningCurve) -> str:
    if len(curve.points) < 2 or np.isnan(curve.last_doubling_gain):
        return "There are too few rows to tell whether more would help."
    metric = run.task.metrics[run.metric]
    previous_row_count, last_row_count = curve.points["rows"].iloc[-2:]
    verb = "improved" if curve.last_doubling_gain >= 0 else "worsened"
    step_text = (
        f"going from {previous_row_count:,} to {last_row_count:,} rows {verb} "
        f"{metric.inline_label} by {metric.format_score(abs(curve.last_doubling_gain))}"
    )
    return {
        "helps": f"More rows would probably help: {step_text}.",
        "levelled": (
            f"More rows of the same kind would add little: {step_text}. New columns may add more."
        ),
        "unclear": f"It is unclear whether more rows would help: {step_text}, which may be chance.",
    }[curve.verdict]


def describe_partial_dependence(run: Run, result: PartialDependence) -> str:
    curve = result.reportable_average
    format_outcome = run.task.format_outcome
    name = quote_value(result.column)
    missing_value_text = "".join(
        f" Where {name} is missing, it is {format_outcome(value)}."
        for value in result.average[result.average.index.isna()]
    )
    if curve.empty or format_outcome(curve.min()) == format_outcome(curve.max()):
        return (
            f"On average, the {result.output_description} hardly moves with the value of "
            f"{name}.{missing_value_text}"
        )
    argmin_text, argmax_text = (
        quote_value(format_value_label(feature_value))
        if result.column_type == "categorical"
        else format_value_label(feature_value)
        for feature_value in (curve.idxmin(), curve.idxmax())
    )
    rare_category_note = (
        " and rare categories aside" if len(curve) < len(result.average.index.dropna()) else ""
    )
    return (
        f"With all else as it is{rare_category_note}, the average {result.output_description} is "
        f"lowest where {name} is {argmin_text} ({format_outcome(curve.min())}) and highest where "
        f"it is {argmax_text} ({format_outcome(curve.max())}).{missing_value_text}"
    )
