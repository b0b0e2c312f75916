"""Train, evaluate, explain and export scikit-learn models on tabular data."""

import importlib
from typing import Any

# Imported lazily, so that the CLI and the first page start without loading scikit-learn.
_MODULES_BY_NAME = {
    "InputError": "runtime.exceptions",
    "Undecided": "runtime.exceptions",
    "Finding": "findings",
    "Table": "runtime.table",
    "read_table": "runtime.reader",
    "sample": "data.sample_datasets",
    "Plan": "plan",
    "Run": "run",
    "train": "training.trainer",
    "refit": "training.trainer",
    "save": "storage.serialization",
    "load": "storage.serialization",
    "compare": "analysis.run_comparison",
    "drift": "analysis.drift",
    "new_scores": "analysis.drift",
    "revise": "training.evaluation",
    "importance": "analysis.inspection.permutation_importance",
    "dependence": "analysis.inspection.partial_dependence",
    "learning_curve": "analysis.learning_curve",
    "related_importance": "analysis.inspection.permutation_importance",
    "importance_views": "analysis.inspection.importance_methods",
    "coefficients": "analysis.inspection.importance_methods",
    "pair_dependence": "analysis.inspection.partial_dependence",
    "interactions": "analysis.inspection.partial_dependence",
    "contributions": "analysis.inspection.shapley",
    "error_by": "analysis.error_slices",
    "weak_slices": "analysis.error_slices",
    "group_gaps": "analysis.fairness.disparities",
    "favourable_ratio": "analysis.fairness.disparities",
    "ordered_list": "analysis.decision_curves",
    "threshold_table": "analysis.decision_curves",
    "proxies": "analysis.fairness.proxy_detection",
    "remedies": "analysis.fairness.mitigation",
    "learned": "analysis.leakage_audit.fitted_preprocessing",
    "learn_preprocessing": "analysis.leakage_audit.fitted_preprocessing",
    "prove": "analysis.leakage_audit.holdout_isolation",
    "compare_preprocessing": "analysis.leakage_audit.preprocessing_ablation",
    "cluster_profile": "analysis.cluster_profile",
    "cluster_map": "analysis.cluster_profile",
    "cluster_stability": "analysis.cluster_profile",
    "fairness": "analysis.fairness.group_metrics",
    "group_rates": "analysis.fairness.group_metrics",
    "report": "reporting.json_report",
    "export": "bundle.writer",
}
__all__ = sorted(_MODULES_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'mlcore' has no attribute '{name}'")
    return getattr(importlib.import_module(f"mlcore.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
