"""The Predict page: what-if predictions for one row, and batch predictions for a file."""

from pages.components.elements import render_note, render_run_tabs
from pages.components.layout import render_run_header
from pages.components.navigation import PREDICT_PAGE, render_next_page_link
from pages.state.session import get_workspace
from pages.views.batch_prediction import render_batch_prediction_tab
from pages.views.task_views import get_task_views
from pages.views.what_if import render_what_if_tab

BATCH_TAB_TITLE = "A file of new rows"

run = render_run_header(PREDICT_PAGE)
train_row_count = len(run.prepared_data.train_set)
if run.exports_refit:
    row_count = train_row_count + len(run.prepared_data.test_set)
    render_note(
        f"Predictions come from the refit on all {row_count:,} rows, which is the model that you "
        "download. The scores describe the earlier fit."
    )
else:
    render_note(
        f"Predictions come from the fit on the {train_row_count:,} training rows, which is the "
        "model that you download."
    )
has_new_rows = get_workspace().batch_scoring.source is not None
opens_on_batch_tab = has_new_rows or get_task_views(run).opens_on_batch_prediction
tab_renderers = {"What if": render_what_if_tab, BATCH_TAB_TITLE: render_batch_prediction_tab}
render_run_tabs(run, tab_renderers, "predict_tab", BATCH_TAB_TITLE if opens_on_batch_tab else None)
render_next_page_link(PREDICT_PAGE)
