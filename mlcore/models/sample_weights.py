"""Sample weight routing for meta-estimators. A bundle's train.py contains a copy of this function."""

from typing import Any

from sklearn import config_context
from sklearn.utils.validation import has_fit_parameter


def fit_weighted(model: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """Fit `model`, routing `sample_weight` to every nested predictor and to no transformer."""
    with config_context(enable_metadata_routing=True):
        for estimator in [model, *model.get_params().values()]:
            if hasattr(estimator, "set_fit_request") and has_fit_parameter(
                estimator, "sample_weight"
            ):
                estimator.set_fit_request(sample_weight=hasattr(estimator, "predict"))
        return model.fit(X, y, sample_weight=sample_weight)
