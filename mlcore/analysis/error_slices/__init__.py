"""Find the data slices on which the model has the highest error.

Slices are found on out-of-fold predictions and confirmed on the test set. Some rows are hard for
any model, such as those with a probability near 0.5, so a slice is compared with rows of equal
estimated difficulty.
"""

from mlcore.analysis.error_slices.group_errors import error_by
from mlcore.analysis.error_slices.search import SliceSearch, check_weak_slices, weak_slices

__all__ = ["SliceSearch", "check_weak_slices", "error_by", "weak_slices"]
