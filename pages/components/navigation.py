"""The pages, their order, and the links between them."""

from typing import NamedTuple, NoReturn

import streamlit as st

from mlcore.option_specs import Stage
from mlcore.plan import OPTION_SPECS, list_options
from pages.server._compat import unregister_fragments
from pages.state.session import get_workspace

# The tasks that have a threshold or a budget to set after training.
DECISION_TASKS = frozenset(
    task for option in list_options(Stage.DECIDE) for task in OPTION_SPECS[option].tasks
)


class Page(NamedTuple):
    name: str  # The stem of its script in pages/, which is also its URL path.
    title: str
    icon: str
    tasks: frozenset[str] = frozenset()  # The task names that it applies to. Empty means all.
    needs_model: bool = False

    @property
    def is_available(self) -> bool:
        run = get_workspace().run
        return not self.tasks or (run is not None and run.task.name in self.tasks)

    @property
    def path(self) -> str:
        return f"pages/{self.name}.py"


DATA_PAGE = Page("data", "Data", ":material/table:")
TARGET_PAGE = Page("question", "Question", ":material/help:")
TRAIN_PAGE = Page("train", "Train", ":material/model_training:")
SUMMARY_PAGE = Page("summary", "Summary", ":material/summarize:", needs_model=True)
PERFORMANCE_PAGE = Page("performance", "Performance", ":material/speed:")
THRESHOLD_PAGE = Page("decide", "Decide", ":material/tune:", DECISION_TASKS, needs_model=True)
EXPLAIN_PAGE = Page("explain", "Explain", ":material/lightbulb:", needs_model=True)
FAIRNESS_PAGE = Page("fairness", "Fairness", ":material/balance:")
VALIDATION_PAGE = Page("validation", "Validation", ":material/verified:", needs_model=True)
PREDICT_PAGE = Page("predict", "Predict", ":material/batch_prediction:", needs_model=True)
DOWNLOAD_PAGE = Page("download", "Download", ":material/download:", needs_model=True)
RUNS_PAGE = Page("runs", "Runs", ":material/history:")
PAGES_BY_GROUP = {
    "Build": [DATA_PAGE, TARGET_PAGE, TRAIN_PAGE],
    "Understand": [
        SUMMARY_PAGE,
        PERFORMANCE_PAGE,
        THRESHOLD_PAGE,
        EXPLAIN_PAGE,
        FAIRNESS_PAGE,
        VALIDATION_PAGE,
    ],
    "Use": [PREDICT_PAGE, DOWNLOAD_PAGE, RUNS_PAGE],
}
PAGE_ORDER = [page for pages in PAGES_BY_GROUP.values() for page in pages]
PAGES_BY_NAME = {page.name: page for page in PAGE_ORDER}


def render_navigation() -> tuple[Page, st.Page]:
    """Render the sidebar's links, and return the current page with its runnable script."""
    scripts_by_page = {
        page: st.Page(
            page.path,
            title=page.title,
            icon=page.icon,
            visibility="visible" if page.is_available else "hidden",
        )
        for page in PAGE_ORDER
    }
    current_script = st.navigation(
        {
            group: [scripts_by_page[page] for page in pages]
            for group, pages in PAGES_BY_GROUP.items()
        }
    )
    return next(pair for pair in scripts_by_page.items() if pair[1] is current_script)


def navigate_to(page: Page) -> NoReturn:
    # A pending fragment timer refers to the old page. If Streamlit handled it, the browser
    # would clear the new page.
    unregister_fragments()
    st.switch_page(page.path)


def render_page_link(page: Page, label: str) -> None:
    st.page_link(page.path, label=label, icon=page.icon)


def render_next_page_link(page: Page) -> None:
    later_pages = PAGE_ORDER[PAGE_ORDER.index(page) + 1 :]
    next_page = next(later_page for later_page in later_pages if later_page.is_available)
    st.divider()
    st.page_link(
        next_page.path,
        label=f"Next: {next_page.title}",
        icon=":material/arrow_forward:",
        icon_position="right",
    )
