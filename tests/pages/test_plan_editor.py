"""`PlanEditor` invalidates settings according to `OPTION_SPECS`."""

import pytest

from mlcore.findings import Suggestion
from mlcore.option_specs import SUPERVISION
from mlcore.plan import OPTION_SPECS
from pages.state.dataset import TableSource
from pages.state.workspace import Workspace
from tests.pages.tables import build_members_table

RANKING = {"target": "left", "task": "ranking", "top_k": 5, "keep": ["member"], "folds": 3}
ENSEMBLE = {"target": "left", "blend": {"linear": 1, "tree": 1}, "scaler": "robust", "folds": 3}


@pytest.fixture
def workspace():
    workspace = Workspace()
    workspace.try_load_source(TableSource("members", build_members_table()))
    return workspace


@pytest.mark.parametrize(
    ("settings", "option", "value", "expected"),
    [
        (RANKING, "target", "city", {"target": "city", "folds": 3}),
        (RANKING, "target", "left", RANKING),
        (RANKING, "target", None, {"folds": 3}),
        (
            RANKING,
            "task",
            "binary",
            {"target": "left", "task": "binary", "keep": ["member"], "folds": 3},
        ),
        (RANKING, "task", "clustering", {"task": "clustering", "folds": 3}),
        ({"target": "left", "positive": "no"}, "target", "city", {"target": "city"}),
        ({"target": "age", "metric": "mae"}, "yes_if", "<=30", {"target": "age", "yes_if": "<=30"}),
        (
            {"task": "ranking", "population": 9},
            "target",
            "left",
            {"task": "ranking", "population": 9, "target": "left"},
        ),
        (
            {"task": "clustering", "models": ["kmeans"], "scaler": "robust"},
            "task",
            "binary",
            {"task": "binary", "scaler": "robust"},
        ),
        ({"time": "joined"}, "group", "city", {"group": "city"}),
        (ENSEMBLE, "blend", None, {"target": "left", "folds": 3}),
        (ENSEMBLE, "task", "clustering", {"task": "clustering", "folds": 3}),
    ],
    ids=[
        "new target",
        "same target",
        "no target",
        "new task",
        "to clustering",
        "through inferred task",
        "binarized target",
        "task before target",
        "from clustering",
        "mutual reset",
        "removed ensemble",
        "through supervision and ensemble",
    ],
)
def test_set_option_resets_dependent_options(workspace, settings, option, value, expected):
    workspace.plan_editor.replace_settings(settings)
    workspace.plan_editor.set_option(option, value)
    assert workspace.plan_editor.settings == expected


def test_reset_by_names_only_options():
    triggers = {trigger for spec in OPTION_SPECS.values() for trigger in spec.reset_by}
    assert triggers <= {*OPTION_SPECS, SUPERVISION}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"target": "left", "models": ["linear"]}, {"models": ["linear"]}),
        ({"task": "clustering", "models": ["kmeans"], "seed": 0}, {"seed": 0}),
    ],
)
def test_table_with_other_columns_keeps_portable_options(workspace, settings, expected):
    workspace.plan_editor.replace_settings(settings)
    workspace.try_load_source(TableSource("other", build_members_table()[["age", "fee"]]))
    assert workspace.plan_editor.settings == expected


def test_suggestion_moves_column_between_keep_and_drop(workspace):
    plan_editor = workspace.plan_editor
    plan_editor.replace_settings({"keep": ["member", "refund"]})
    suggestion = Suggestion("drop", "refund")
    assert not plan_editor.is_suggestion_applied(suggestion)
    for _ in range(2):
        plan_editor.apply_suggestion(suggestion)
    assert plan_editor.is_suggestion_applied(suggestion)
    assert plan_editor.settings == {"keep": ["member"], "drop": ["refund"]}


def test_settings_are_read_only(workspace):
    with pytest.raises(TypeError):
        workspace.plan_editor.settings["folds"] = 3


def test_unsetting_an_option_keeps_its_dependents(workspace):
    plan_editor = workspace.plan_editor
    plan_editor.replace_settings({"target": "left", "task": "binary", "metric": "f1"})
    plan_editor.unset_option("task")
    assert plan_editor.settings == {"target": "left", "metric": "f1"}
