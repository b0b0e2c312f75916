"""Text and tables that explain the model's predictions."""

import numpy as np
import pandas as pd

from mlcore.analysis.cluster_profile import SUPPRESSED_TEXT, cluster_profile
from mlcore.analysis.inspection.importance_methods import ImportanceViews
from mlcore.analysis.inspection.permutation_importance import select_importance_metric
from mlcore.analysis.inspection.row_explanations import (
    RowExplanation,
    RowSelection,
    explain_table_rows,
    find_notable_rows,
)
from mlcore.analysis.inspection.shapley import ShapleyValues
from mlcore.analysis.inspection.top_features import (
    normalize_importances,
    select_significant_contributions,
)
from mlcore.data.profiling import format_value_label
from mlcore.run import Run
from mlcore.runtime.formatting import format_number, format_percent, join_items, quote_value

IMPORTANCE_METHOD_LABELS = {
    "coefficients": "Coefficients",
    "impurity": "Impurity",
    "permutation": "Permutation",
    "shapley": "Shapley",
}
CAUSALITY_NOTE = "Importance shows what the model uses, not what causes what."
_IMPURITY_BIAS_NOTE = "Impurity favours columns with many different values, even useless ones."
_MIN_IMPORTANCE_DISAGREEMENT = 0.1  # A difference between two methods' normalized importances.
_MIN_INTERACTION_STRENGTH = 0.05
_MAX_LISTED_INTERACTIONS = 3
_MIN_CLUSTER_CONTRAST = 0.3  # A standardized difference from all rows.


def describe_importance_disagreement(views: ImportanceViews) -> str:
    table = normalize_importances(views).rename(columns={"shapley": "Shapley value"})
    table = table.loc[:, table.sum() > 0]
    if table.shape[1] < 2:
        return "Fewer than two views find any column important, so there is nothing to compare."
    top_features = table.idxmax()
    opening = "The views differ on which column comes first."
    if top_features.nunique() == 1:
        opening = f"Every view puts {quote_value(top_features.iloc[0])} first."
    ranges = table.max(axis=1) - table.min(axis=1)
    if ranges.max() < _MIN_IMPORTANCE_DISAGREEMENT:
        return f"{opening} On every column they are within ten points of each other."
    row = table.loc[ranges.idxmax()]
    return (
        f"{opening} They disagree most on {quote_value(row.name)}: {format_percent(row.max())} of "
        f"the total by {row.idxmax()}, and {format_percent(row.min())} by {row.idxmin()}."
    )


def describe_importance_caveats(views: ImportanceViews) -> str:
    bias_notes = [_IMPURITY_BIAS_NOTE] if "impurity" in views.table else []
    return " ".join([*views.unavailable_reasons.values(), *bias_notes])


def build_related_importance_table(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    format_metric = run.task.metrics[select_importance_metric(run)].format_score
    return pd.DataFrame(
        {
            "Related columns": table["columns"].map(", ".join),
            "Shuffled together": table["together"].map(format_metric),
            "One at a time, added up": table["apart"].map(format_metric),
        }
    )


def build_coefficient_table(table: pd.DataFrame) -> pd.DataFrame:
    column_labels = {
        "per_unit": "Per unit or category",
        "per_sd": "Per standard deviation",
        "odds_ratio": "Odds ratio",
    }
    formatted_values = table.filter(list(column_labels)).map(
        lambda value: "" if np.isnan(value) else format_number(value)
    )
    return (
        table[["column", "category"]]
        .rename(columns=str.capitalize)
        .join(formatted_values.rename(columns=column_labels))
    )


def describe_interactions(table: pd.DataFrame) -> str:
    strong_interactions = table[table["strength"] >= _MIN_INTERACTION_STRENGTH]
    if strong_interactions.empty:
        return "The leading columns hardly interact. Each has its effect whatever the others are."
    pairs = (
        f"{quote_value(row.first)} with {quote_value(row.second)}"
        for row in strong_interactions.head(_MAX_LISTED_INTERACTIONS).itertuples()
    )
    return f"The effect of one column depends most on another for {join_items(pairs)}."


def describe_shap_precision(run: Run, result: ShapleyValues) -> str:
    rows_text = f"{len(result.inputs):,} {'held-out' if run.has_holdout else 'training'} rows"
    if result.is_exact:
        return f"Exact Shapley values for {rows_text}."
    error_text = run.task.format_outcome_change(float(np.median(result.error)))
    return (
        f"Sampled Shapley values for {rows_text}, with a standard error of typically {error_text} "
        "or less."
    )


def list_top_contributions(run: Run, explanation: RowExplanation, max_count: int = 3) -> list[str]:
    top_contributions = select_significant_contributions(explanation).head(max_count)
    return [
        f"{quote_value(name)} at {format_value_label(explanation.input_values[name])} "
        f"{'raises' if contribution > 0 else 'lowers'} it by "
        f"{run.task.format_outcome_change(abs(contribution))}"
        for name, contribution in top_contributions.items()
    ]


def describe_row_explanation(run: Run, explanation: RowExplanation) -> str:
    format_outcome = run.task.format_outcome
    contributions_text = join_items(list_top_contributions(run, explanation))
    opening = (
        f"For row {explanation.row_number:,} the {explanation.output_description} is "
        f"{format_outcome(explanation.prediction)}, against {format_outcome(explanation.base)} on "
        "average."
    )
    if not contributions_text:
        return f"{opening} No column stands out."
    return f"{opening} Above all, {contributions_text}."


def build_top_ranked_table(run: Run) -> pd.DataFrame:
    explanations = explain_table_rows(
        run, tuple(find_notable_rows(run)[RowSelection.HIGHEST_PREDICTION])
    )
    rows = [
        (
            str(rank),
            f"{explanation.row_number:,}",
            run.task.format_outcome(explanation.prediction),
            join_items(list_top_contributions(run, explanation, max_count=2)),
        )
        for rank, explanation in enumerate(explanations, start=1)
    ]
    return pd.DataFrame(rows, columns=["Rank", "Row", "Score", "Why"])


def describe_cluster_traits(run: Run, max_traits: int = 3) -> list[str]:
    profile = cluster_profile(run)
    lines = []
    for cluster, contrast in profile.standardized_differences.items():
        if (profile.typical_values[cluster] == SUPPRESSED_TEXT).any() and not contrast.any():
            lines.append(f"Group {cluster} has too few rows to describe.")
            continue
        top_contrasts = contrast.abs().nlargest(max_traits)
        traits = [
            f"{quote_value(name)} ({profile.typical_values.at[name, cluster]}, against "
            f"{profile.typical_values.at[name, 'all']} in all rows)"
            for name in top_contrasts[top_contrasts >= _MIN_CLUSTER_CONTRAST].index
        ]
        if traits:
            lines.append(f"Group {cluster} stands out in {join_items(traits)}.")
        else:
            lines.append(f"Group {cluster} is close to the average.")
    return lines
