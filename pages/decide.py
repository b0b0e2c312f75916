"""The Decide page: set a binary classifier's threshold or a ranking's budget."""

from pages.components.elements import render_fragment
from pages.components.layout import render_run_header
from pages.components.navigation import THRESHOLD_PAGE, render_next_page_link
from pages.views.task_views import get_task_views

run = render_run_header(THRESHOLD_PAGE)
render_fragment(get_task_views(run).render_decision_controls, run)
render_next_page_link(THRESHOLD_PAGE)
