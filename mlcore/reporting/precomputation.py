"""Precompute the analyses that the pages show first and that the model card does not need."""

from mlcore.analysis.fairness.group_metrics import fairness, list_auditable_columns
from mlcore.analysis.inspection.partial_dependence import dependence
from mlcore.analysis.inspection.permutation_importance import importance
from mlcore.analysis.inspection.what_if_prediction import (
    explain_what_if,
    get_default_what_if_inputs,
    predict_what_if,
)
from mlcore.analysis.leakage_audit.fitted_preprocessing import compute_leaky_fill_values, learned
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.run import Run


def precompute_default_views(run: Run) -> None:
    label = run.task.audited_labels[0]
    get_presenter(run).precompute_views()
    dependence(run, importance(run)["column"].iloc[0], label=label)
    fairness(run, list_auditable_columns(run)[0], label)
    if len(learned(run).imputed_counts):
        compute_leaky_fill_values(run)
    input_values = get_default_what_if_inputs(run)
    predict_what_if(run, input_values)
    explain_what_if(run, input_values)
