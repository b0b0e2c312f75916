"""Select the decision threshold of a binary classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mlcore.runtime.formatting import format_percent

DEFAULT_THRESHOLD = 0.5
ROUNDING_TOLERANCE = 1e-9
THRESHOLD_RULE_LABELS = {
    "share": "As many as are positive",
    "f1": "Best F1",
    "precision": "A required precision",
    "recall": "A required recall",
    "profit": "Best profit",
    "fixed": "By hand",
}
CONFUSION_LABELS = {
    "tp": "Flagged, and rightly",
    "fp": "Flagged by mistake",
    "fn": "Missed",
    "tn": "Left alone, and rightly",
}


@dataclass(frozen=True)
class Decision:
    rule: str = "share"  # A key of THRESHOLD_RULE_LABELS.
    threshold: float = DEFAULT_THRESHOLD
    required: float = 0.8
    worth: Mapping[str, float] = field(default_factory=dict)  # The payoff of tp, fp, fn and tn.
    reason: str = "It was set by hand."
    met: bool = True  # Whether the required precision was reached.

    def compute_profit(self, counts: pd.DataFrame) -> np.ndarray:
        return np.sum([self.worth.get(name, 0) * counts[name] for name in CONFUSION_LABELS], axis=0)


def build_threshold_counts(
    scores: np.ndarray, positive_weights: np.ndarray, negative_weights: np.ndarray
) -> pd.DataFrame:
    """Return tp, fp, fn and tn at each threshold, from no predicted positives to all.

    `scores` are distinct and descending. `positive_weights` and `negative_weights` hold the weight
    of each class at each score.
    """
    tp = np.r_[0, positive_weights.cumsum()]
    fp = np.r_[0, negative_weights.cumsum()]
    # A threshold midway between two scores is robust to rounding.
    thresholds = np.r_[(scores[0] + 1) / 2, (scores[:-1] + scores[1:]) / 2, 0]
    table = pd.DataFrame(
        {"threshold": thresholds, "tp": tp, "fp": fp, "fn": tp[-1] - tp, "tn": fp[-1] - fp}
    )
    return (
        table.iloc[1:] if scores[0] >= 1 else table
    )  # No threshold lies above a probability of 1.


def select_threshold(decision: Decision, counts: pd.DataFrame) -> Decision:
    """Apply `decision.rule` to the out-of-fold `counts` of `build_threshold_counts`."""
    if decision.rule == "fixed":
        return decision
    tp = counts["tp"]
    predicted_positives = counts["tp"] + counts["fp"]
    positive_count = counts["tp"].iloc[-1]
    if not positive_count or not counts["fp"].iloc[-1]:
        return replace(
            decision, threshold=DEFAULT_THRESHOLD, reason="One class is too rare to choose another."
        )
    required_text = format_percent(decision.required)
    is_met = True
    if decision.rule == "f1":
        best_index = (tp / (predicted_positives + positive_count)).idxmax()
        reason = "It gives the best F1"
    elif decision.rule == "recall":
        best_index = (tp >= decision.required * positive_count - ROUNDING_TOLERANCE).idxmax()
        reason = f"It is the highest that finds {required_text} of the class"
    elif decision.rule == "precision":
        precision = tp / predicted_positives
        meets_requirement = precision >= decision.required - ROUNDING_TOLERANCE
        is_met = bool(meets_requirement.any())
        if is_met:
            best_index = tp[meets_requirement].idxmax()
            reason = f"It finds the most while {required_text} of the flags are right"
        else:
            best_index = precision.idxmax()
            reason = f"No threshold has {required_text} precision, and this comes nearest"
    elif decision.rule == "profit":
        best_index = counts.index[decision.compute_profit(counts).argmax()]
        reason = "It gives the best profit"
    else:
        best_index = (predicted_positives - positive_count).abs().idxmin()
        reason = "It flags as many rows as are positive"
    threshold = float(counts.at[best_index, "threshold"])
    return replace(
        decision, threshold=threshold, reason=f"{reason}, judged out of fold.", met=is_met
    )
