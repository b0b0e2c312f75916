"""Build the content of report.json, which is shared widely and so holds aggregates only."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.fairness.disparities import favourable_ratio
from mlcore.analysis.fairness.proxy_detection import proxies
from mlcore.analysis.inspection.importance_methods import importance_views
from mlcore.analysis.inspection.permutation_importance import (
    importance,
    related_importance,
    select_importance_metric,
)
from mlcore.formats.records import FindingRecord, dump_record
from mlcore.formats.report import REPORT_FORMAT, LeaderboardRecord, Report
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.redaction import (
    list_public_findings,
    list_public_labels,
    select_public_disparities,
    select_public_groups,
)
from mlcore.run import Run


def _build_fairness_report(run: Run, column: str) -> dict[str, Any]:
    proxy_result = proxies(run, column)
    ratio = favourable_ratio(run, column)
    return {
        "classes": [
            {
                "class": label,
                "groups": select_public_groups(run, column, label).reset_index(),
                "gaps": select_public_disparities(run, column, label),
            }
            for label in list_public_labels(run)
        ],
        "favourable": run.plan.favourable,
        "four_fifths": asdict(ratio) if ratio else None,
        "proxies": {"auc": proxy_result.auc, "by_column": proxy_result.auc_by_column.to_dict()},
    }


def report(run: Run) -> dict[str, Any]:
    """Return the content of a bundle's report.json.

    Parameters
    ----------
    run : Run
        A trained run whose pipeline is loaded.

    Returns
    -------
    dict
        The scores, explanations, fairness tables and findings, as plain JSON values.
    """
    prepared_data = run.prepared_data
    views = importance_views(run)
    nested_scores = run.model_selection.nested
    content: dict[str, Any] = {
        "format": REPORT_FORMAT,
        **run.task.get_prediction_metadata(),
        "metric": run.metric,
        "features": run.features,
        "rows": {"train": len(prepared_data.train_set), "test": len(prepared_data.test_set)},
        "split": {"kind": prepared_data.split.strategy, "folds": len(prepared_data.split.folds)},
        "scored_on": run.scored_on,
        "scores": {name: asdict(score) for name, score in run.scores.items()},
        "leaderboard": [
            dump_record(LeaderboardRecord, trial, mean=trial.mean, spread=trial.std)
            for trial in run.leaderboard
        ],
        "compared_by": prepared_data.selection_metric,
        "search": {"kind": prepared_data.plan.search, "trials": len(run.model_selection.trials)},
        "nested": asdict(nested_scores) if nested_scores else None,
        "importance_metric": select_importance_metric(run),
        "importance": importance(run),
        "related_importance": related_importance(run),
        "importance_views": {
            "columns": views.table.reset_index(),
            "absent": views.unavailable_reasons,
        },
        "fairness": {column: _build_fairness_report(run, column) for column in run.plan.sensitive},
        "findings": [dump_record(FindingRecord, finding) for finding in list_public_findings(run)],
        "data": {"name": prepared_data.table.name, "fingerprint": prepared_data.table.fingerprint},
        "card": run.plan.get_card_metadata(),
        "trained_at": run.trained_at.isoformat(timespec="seconds"),
        "versions": run.versions,
        **get_presenter(run).build_report_fields(),
    }
    content = _convert_to_json(content)
    Report.model_validate(content, by_alias=True, by_name=False)
    return {key: content[key] for key in Report.model_fields if key in content}  # In schema order.


def _convert_to_json(value: Any) -> Any:
    """Return `value` in plain JSON types, with None for a number that is not finite."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping):
        return {key: _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
