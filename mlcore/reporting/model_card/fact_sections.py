"""The model card sections on the model, its data and its intended use."""

from collections.abc import Iterator

from mlcore.analysis.descriptive_statistics import compute_missing_rates
from mlcore.analysis.drift import MIN_DRIFT_DISTANCE
from mlcore.analysis.inspection.permutation_importance import importance
from mlcore.analysis.model_privacy import has_stored_rows
from mlcore.data.dataset import Dataset
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.model_results import describe_split
from mlcore.run import Run
from mlcore.runtime.formatting import (
    format_names,
    format_percent,
    join_items,
    quote_value,
)

_NOT_PROVIDED = "not provided"
_MAX_LISTED_COLUMNS = 60
_MONITORED_FEATURE_COUNT = 3
_FINGERPRINT_LENGTH = 24


def _describe_exported_fit(run: Run) -> str:
    train_count = len(run.prepared_data.train_set)
    if not run.exports_refit:
        return f"the fit on the {train_count:,} training rows, which the scores describe"
    total_count = train_count + len(run.prepared_data.test_set)
    return (
        f"a refit on all {total_count:,} rows. Everything on this card describes the earlier fit "
        f"on {train_count:,} rows, as none were left to score the refit"
    )


def iter_model_details_blocks(run: Run) -> Blocks:
    plan = run.plan
    yield {
        "Name": plan.name or _NOT_PROVIDED,
        "Owner": plan.owner or _NOT_PROVIDED,
        "Question": run.task.describe_objective(),
        "Model": run.best_trial.label,
        "Trained": f"{run.trained_at:%Y-%m-%d %H:%M} UTC",
        "model.joblib holds": _describe_exported_fit(run),
        "Versions": ", ".join(f"{name} {version}" for name, version in run.versions.items()),
    }
    yield (
        "model.joblib needs the versions in requirements.txt. It is a pickle, and loading a pickle "
        "can run code, so open it only if you trust its source. To score a file from the "
        "unpacked bundle, run: python predict.py new_rows.csv --out predictions.csv"
    )


def iter_intended_use_blocks(run: Run) -> Blocks:
    yield {
        "Purpose": run.plan.purpose or _NOT_PROVIDED,
        "Excluded uses": run.plan.excluded_uses or _NOT_PROVIDED,
    }


def iter_factor_blocks(run: Run) -> Blocks:
    unused_columns = [
        name
        for name in run.prepared_data.table.feature_types
        if name not in (*run.features, run.plan.target)
    ]
    feature_names = [feature.name for feature in run.prepared_data.features]
    yield {
        "Inputs": join_items(feature_names, _MAX_LISTED_COLUMNS),
        "Not given to the model": join_items(unused_columns, _MAX_LISTED_COLUMNS) or "none",
        "Groups compared": join_items(run.plan.sensitive) or "none were marked as sensitive",
    }


def _iter_date_ranges(run: Run, dataset: Dataset) -> Iterator[str]:
    table = run.prepared_data.table
    for name, column_type in table.feature_types.items():
        if column_type == "date" and name in (*run.features, run.plan.time):
            dates = table.frame[name].loc[dataset.inputs.index].dropna()
            if len(dates) >= MIN_GROUP_ROWS:
                yield f"{name} from {dates.min():%Y-%m} to {dates.max():%Y-%m}"


def _describe_dataset(run: Run, dataset: Dataset) -> dict[str, str]:
    missing_rate_texts = [
        f"{name} {format_percent(rate)}" for name, rate in compute_missing_rates(dataset).items()
    ]
    return {
        "Rows": f"{len(dataset):,}",
        **get_presenter(run).describe_target_distribution(dataset),
        "Dates": join_items(_iter_date_ranges(run, dataset)) or "no input holds dates",
        "Gaps": join_items(missing_rate_texts) or "none in the inputs",
    }


def iter_training_data_blocks(run: Run) -> Blocks:
    table = run.prepared_data.table
    plan = run.plan
    shape_text = f"{len(table.frame):,} rows and {len(table.feature_types):,} columns"
    fingerprint = table.fingerprint[:_FINGERPRINT_LENGTH]
    filter_texts = [condition.describe(condition.column) for condition in plan.where]
    weight_sources = [plan.weight, plan.reweight and f"evened out by {quote_value(plan.reweight)}"]
    yield {
        "Table": f"{table.name}, {shape_text}",
        "Fingerprint": f"SHA-256 {fingerprint}, of its names and typed values",
        "Target definition": get_presenter(run).describe_target_column(),
        "Row filter": join_items(filter_texts) or "none",
        "Also read as gaps": join_items(plan.gaps) or "no further values",
        "Row weights": join_items(filter(None, weight_sources)) or "none",
        **_describe_dataset(run, run.prepared_data.train_set),
    }


def iter_evaluation_data_blocks(run: Run) -> Blocks:
    yield describe_split(run.prepared_data)
    if run.has_holdout:
        yield _describe_dataset(run, run.prepared_data.test_set)


def _iter_ethics_statements(run: Run) -> Iterator[str]:
    sensitive_columns = run.plan.sensitive
    if input_columns := [name for name in sensitive_columns if name in run.features]:
        yield f"The model is given {format_names(input_columns)}, marked as sensitive."
    if withheld_columns := [name for name in sensitive_columns if name not in run.features]:
        yield (
            f"It is not given {format_names(withheld_columns)}. Other columns can stand in for "
            "what is withheld."
        )
    if not sensitive_columns:
        yield (
            "No column was marked as sensitive. If the rows are people, nobody has checked how "
            "their groups are treated."
        )
    yield "It learns from what was recorded, and so repeats any bias in how that came about."
    if has_stored_rows(run):
        yield "model.joblib holds training rows, in encoded form. Guard it as you would the table."
    yield (
        "Whether this use is lawful and proportionate is for its owner to judge; no figure here "
        "settles that."
    )


def iter_ethics_blocks(run: Run) -> Blocks:
    yield list(_iter_ethics_statements(run))


def _iter_monitoring_steps(run: Run) -> Iterator[str]:
    presenter = get_presenter(run)
    top_features = format_names(importance(run)["column"].head(_MONITORED_FEATURE_COUNT))
    yield (
        f"Compare each batch of new rows with the training rows, above all in {top_features}. Look "
        f"into a column in which over {MIN_DRIFT_DISTANCE:.0%} of the rows have moved, and into "
        "any unseen categories."
    )
    metric = run.task.metrics[run.metric]
    worst_bound = run.score.low if metric.sign > 0 else run.score.high
    if worst_bound is not None:
        yield (
            f"{presenter.rescoring_instruction}. Train again if {metric.inline_label} is clearly "
            f"{'below' if metric.sign > 0 else 'above'} {metric.format_score(worst_bound)}."
        )
    yield from presenter.iter_monitoring_steps()
    if run.plan.sensitive:
        yield f"Compare the groups of {format_names(run.plan.sensitive)} again each time."


def iter_monitoring_blocks(run: Run) -> Blocks:
    if get_presenter(run).is_deployable:
        yield list(_iter_monitoring_steps(run))
    else:
        yield (
            "There is nothing to monitor: a model that does not beat guessing should not be in use."
        )
