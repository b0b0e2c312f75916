"""Edit fitted scikit-learn estimators, where no public interface does the same."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch


def truncate_boosting(estimator: Any, iteration_count: int) -> None:
    """Drop the trees after `iteration_count`. Early stopping keeps those after the best iteration."""
    del estimator._predictors[iteration_count:]


def assemble_fitted_blend(blend: Any, members: list[Any]) -> Any:
    """Set the attributes that `blend.fit` would set, from `members` that were fitted separately."""
    blend.estimators_ = members
    blend.named_estimators_ = Bunch(**dict(zip(blend.named_estimators, members, strict=True)))
    if is_classifier(blend):
        blend.le_ = LabelEncoder().fit(members[0].classes_)
        blend.classes_ = blend.le_.classes_
    return blend
