"""The Explain page: permutation importance, partial dependence and SHAP values."""

from mlcore.analysis.inspection.permutation_importance import importance
from mlcore.reporting.presenters.registry import get_presenter
from pages.components.elements import render_lead, render_run_tabs
from pages.components.job_progress import poll_job_done
from pages.components.layout import render_run_header
from pages.components.navigation import EXPLAIN_PAGE, render_next_page_link
from pages.state.session import get_analyses
from pages.views.explanation_tabs import (
    render_importance_tab,
    render_interactions_tab,
    render_partial_dependence_tab,
    render_row_shap_tab,
    render_shap_summary_tab,
)

run = render_run_header(EXPLAIN_PAGE)
if poll_job_done(get_analyses().submit_importance(), "Shuffling each column in turn…"):
    render_lead(get_presenter(run).describe_importances(importance(run)))
    tab_renderers = {
        "What matters": render_importance_tab,
        "One column": render_partial_dependence_tab,
    }
    if len(run.features) > 1:
        tab_renderers["Two columns"] = render_interactions_tab
    tab_renderers |= {"Why this row?": render_row_shap_tab, "Many rows": render_shap_summary_tab}
    render_run_tabs(run, tab_renderers, "explain_tab")
render_next_page_link(EXPLAIN_PAGE)
