"""A field of `Plan` gets its widget on the Train page from its metadata alone."""

from typing import Literal

import pytest

from mlcore.option_specs import Section, Stage, build_option_specs, define_option
from mlcore.plan import OPTION_SPECS, Plan
from pages.state import plan_editor


class ExtendedPlan(Plan):
    warm_start: bool = define_option(False, "Warm start", "Help.", Stage.FIT, Section.MODELS)
    bin_count: int = define_option(
        8, "Bins", "Help.", Stage.FIT, Section.PREPROCESSING, ge=2, lt=65
    )
    tolerance: float | None = define_option(
        None, "Tolerance", "Help.", Stage.FIT, Section.SEARCH, ge=0, le=1
    )
    sampler: Literal["uniform", "smote"] = define_option(
        "uniform",
        "Sampler",
        "Help.",
        Stage.FIT,
        Section.VALIDATION,
        tasks=("binary",),
        reset_by=("task",),
        choice_labels={"smote": "SMOTE"},
    )


@pytest.fixture
def extended_session(members_session, monkeypatch):
    monkeypatch.setattr(plan_editor, "Plan", ExtendedPlan)
    for name, spec in build_option_specs(ExtendedPlan.model_fields).items():
        monkeypatch.setitem(OPTION_SPECS, name, spec)
    return members_session.open("Train")


def test_new_fields_get_widgets_that_set_them(extended_session):
    values = {"warm_start": True, "bin_count": 16, "tolerance": 0.5, "sampler": "smote"}
    widgets = [extended_session.get_widget(option) for option in values]
    assert [(widget.type, widget.label, widget.value) for widget in widgets] == [
        ("toggle", "Warm start", False),
        ("number_input", "Bins", 8),
        ("number_input", "Tolerance", None),
        ("selectbox", "Sampler", "uniform"),
    ]
    assert (widgets[1].min, widgets[1].max) == (2, 64)
    assert widgets[3].options == ["SMOTE", "Uniform"]
    for option, value in values.items():
        extended_session.set(option, value)
    assert extended_session.plan.to_dict() == {"target": "left"} | values


def test_new_field_is_reset_and_hidden_for_another_task(extended_session):
    extended_session.set("sampler", "smote").open("Question").set("target", "fee").open("Train")
    assert "sampler" not in extended_session.settings
    assert "Sampler" not in [selectbox.label for selectbox in extended_session.app.selectbox]


def test_options_that_findings_refer_to_have_widgets(members_session):
    members_session.open("Train").set("most_rows", 100)
    assert len(members_session.prepared_data.train_set) == 100
    assert members_session.set("thin_folds", False).plan.thin_folds is False
