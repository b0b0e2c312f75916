"""The headline result of a run, with its bar chart."""

from dataclasses import dataclass, field

from mlcore.runtime.formatting import format_number

MODEL_BAR_LABEL = "With the model"
RANDOM_BAR_LABEL = "At random"
# Bar labels are integers if the largest value is in [min, max).
_INTEGER_LABEL_MIN = 20
_INTEGER_LABEL_MAX = 1_000


@dataclass(frozen=True)
class BenefitSummary:
    headline_text: str
    uncertainty_text: str
    axis_label: str = ""
    bars: dict[str, float] = field(default_factory=dict)  # The value of each bar, by label.
    profit_text: str = ""

    @property
    def axis_max(self) -> float:
        return max(self.bars.values(), default=0) or 1

    def is_baseline(self, bar_label: str) -> bool:
        return MODEL_BAR_LABEL in self.bars and bar_label != MODEL_BAR_LABEL

    def format_value(self, value: float) -> str:
        if _INTEGER_LABEL_MIN <= self.axis_max < _INTEGER_LABEL_MAX:
            return f"{value:,.0f}"
        return format_number(value, 3)
