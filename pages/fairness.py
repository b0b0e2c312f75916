"""The Fairness page: group metrics, error slices, proxies and mitigation."""

from pages.components.elements import render_run_tabs
from pages.components.layout import render_run_header
from pages.components.navigation import FAIRNESS_PAGE, render_next_page_link
from pages.state.session import get_active_run
from pages.views.fairness_tabs import (
    render_error_slices_tab,
    render_group_metrics_tab,
    render_mitigation_comparison,
    render_mitigation_tab,
    render_proxies_tab,
)

run = render_run_header(FAIRNESS_PAGE)
if baseline := get_active_run().mitigation_baseline:
    render_mitigation_comparison(baseline, run)
tab_renderers = {"Groups": render_group_metrics_tab}
if run.task.is_supervised:
    tab_renderers["Where it fails"] = render_error_slices_tab
tab_renderers["Proxies"] = render_proxies_tab
if run.task.is_supervised:
    tab_renderers["Remedies"] = render_mitigation_tab
render_run_tabs(run, tab_renderers, "fairness_tab")
render_next_page_link(FAIRNESS_PAGE)
