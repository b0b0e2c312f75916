import pytest

from mlcore.plan import OPTION_SPECS
from mlcore.reporting.text.option_values import format_option_value
from mlcore.tasks.registry import METRICS


def test_every_option_default_and_choice_is_formatted():
    for name, spec in OPTION_SPECS.items():
        for value in (spec.field_info.default, *spec.choices):
            assert isinstance(format_option_value(name, value), str)


def test_metric_is_shown_by_its_registered_label():
    for name, metric in METRICS.items():
        assert format_option_value("metric", name) == metric.label


@pytest.mark.parametrize(
    ("option", "value", "expected"),
    [
        ("scaler", "minmax", "min-max"),
        ("scaler", "unlisted", "unlisted"),
        ("target", "minmax", "minmax"),
        ("success_rate", 0.25, "25"),
        ("drop", (), "not set"),
    ],
)
def test_format_option_value(option, value, expected):
    assert format_option_value(option, value) == expected
