"""The one dispatch by task: what each task adds to the result pages."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from mlcore.reporting.text.decisions import describe_ranking_scope
from mlcore.reporting.text.explanations import build_top_ranked_table, describe_cluster_traits
from mlcore.run import Run
from mlcore.tasks.classification import Binary
from mlcore.tasks.ranking import Ranking
from pages.components.elements import (
    RunRenderer,
    render_bullet_list,
    render_lead,
    render_section_heading,
    render_table,
)
from pages.views import performance_tabs
from pages.views.campaign_budget import render_campaign_budget
from pages.views.threshold_controls import render_threshold_controls


def _render_nothing(run: Run) -> None:
    pass


@dataclass(frozen=True)
class TaskViews:
    performance_tabs: Mapping[str, RunRenderer]  # By title.
    render_decision_controls: RunRenderer = _render_nothing
    render_importance_preface: RunRenderer = _render_nothing
    render_row_shap_appendix: RunRenderer = _render_nothing
    render_usage_preface: RunRenderer = _render_nothing
    iter_next_steps: Callable[[Run], Iterable[str]] = lambda run: ()  # For the Summary page.
    opens_on_batch_prediction: bool = False


def _iter_binary_next_steps(run: Run) -> Iterator[str]:
    assert isinstance(run.task, Binary)
    if run.plan.sensitive and run.plan.favourable is None:
        yield "To complete the audit, say on Fairness which outcome is favourable."
    if not any(run.task.decision.worth.values()):
        yield "To see the result as money, say on Decide what each outcome is worth."


def _iter_ranking_next_steps(run: Run) -> Iterator[str]:
    assert isinstance(run.task, Ranking)
    if not run.task.economics.hit_worth:
        yield "To see the result as money, say on Decide what acting costs and gains."
    yield "Get the list to act on from Predict."


def _render_top_ranked_rows(run: Run) -> None:
    render_section_heading("Why these come first")
    render_table(build_top_ranked_table(run))


def _render_ranking_scope(run: Run) -> None:
    assert isinstance(run.task, Ranking)
    render_lead(f"{describe_ranking_scope(run.task)} The list to act on is on Predict.")


def _render_cluster_traits(run: Run) -> None:
    render_section_heading("What sets each group apart")
    render_bullet_list(describe_cluster_traits(run))


_CLASSIFICATION_TABS = {
    "Predictions": performance_tabs.render_confusion_matrix_tab,
    "Curves": performance_tabs.render_roc_pr_tab,
    "Probabilities": performance_tabs.render_calibration_tab,
}
VIEWS_BY_TASK = {
    "binary": TaskViews(
        _CLASSIFICATION_TABS,
        render_decision_controls=render_threshold_controls,
        iter_next_steps=_iter_binary_next_steps,
    ),
    "multiclass": TaskViews(_CLASSIFICATION_TABS),
    "regression": TaskViews({"Predictions": performance_tabs.render_regression_tab}),
    "ranking": TaskViews(
        {"The list": performance_tabs.render_ranking_tab},
        render_decision_controls=render_campaign_budget,
        render_row_shap_appendix=_render_top_ranked_rows,
        render_usage_preface=_render_ranking_scope,
        iter_next_steps=_iter_ranking_next_steps,
        opens_on_batch_prediction=True,
    ),
    "clustering": TaskViews(
        {"The groups": performance_tabs.render_clusters_tab},
        render_importance_preface=_render_cluster_traits,
    ),
}


def get_task_views(run: Run) -> TaskViews:
    return VIEWS_BY_TASK[run.task.name]
