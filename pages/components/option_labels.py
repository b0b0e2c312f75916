"""The label and the location of each option's widget, by which messages refer to the option."""

from mlcore.option_specs import Section
from mlcore.plan import OPTION_SPECS
from mlcore.runtime.messages import Message, OptionName
from pages.components.navigation import (
    DATA_PAGE,
    DOWNLOAD_PAGE,
    FAIRNESS_PAGE,
    TARGET_PAGE,
    THRESHOLD_PAGE,
    TRAIN_PAGE,
)
from pages.state.dataset import COLUMN_TYPES

PAGES_BY_SECTION = {
    Section.READ: DATA_PAGE,
    Section.TARGET: TARGET_PAGE,
    Section.TRANSFORMATIONS: TARGET_PAGE,
    Section.COLUMNS: TARGET_PAGE,
    Section.MODELS: TRAIN_PAGE,
    Section.PREPROCESSING: TRAIN_PAGE,
    Section.SEARCH: TRAIN_PAGE,
    Section.VALIDATION: TRAIN_PAGE,
    Section.THRESHOLD: THRESHOLD_PAGE,
    Section.FAIRNESS: FAIRNESS_PAGE,
    Section.DOWNLOAD: DOWNLOAD_PAGE,
}
# The sections whose widgets are all inside one expander, and its title.
EXPANDER_TITLES = {
    Section.TRANSFORMATIONS: "Shape the question",
    Section.PREPROCESSING: "Gaps, scaling and encoding",
    Section.SEARCH: "Search and time",
    Section.VALIDATION: "Validation",
}
COLUMN_ROLE_LABEL = "Use as"
COLUMN_FORMAT_LABEL = "Change the format of"
# The widgets that are not labeled with `OptionSpec.label`, which the run comparison shows.
WIDGET_LABELS = {
    "delimiter": "Between cells",
    "quote": "Around cells",
    "ragged": "Rows of the wrong length",
    "header": "Row of the names (0: none)",
    "footer": "Rows to skip at the end",
    "keep_case": "Keep upper and lower case apart in",
    "decimal": COLUMN_FORMAT_LABEL,
    "date_order": COLUMN_FORMAT_LABEL,
    "name": "Model name",
    "purpose": "What it is for",
    "excluded_uses": "What it must not be used for",
    "refit": "Refit on all rows, the held-out ones too",
}


def _get_section(option: str) -> Section | None:
    # A column's type is a read option, but is set in the table of column roles.
    return Section.COLUMNS if option in COLUMN_TYPES else OPTION_SPECS[option].section


def get_widget_label(option: str) -> str:
    if _get_section(option) is Section.COLUMNS:
        return COLUMN_ROLE_LABEL
    return WIDGET_LABELS.get(option, OPTION_SPECS[option].label)


def describe_widget(option: str) -> str:
    """Return the label and the page of the widget of `option`, or its name if it has no widget."""
    if option not in OPTION_SPECS or (section := _get_section(option)) is None:
        return str(OptionName(option))
    location = f"{PAGES_BY_SECTION[section].title} page"
    if section in EXPANDER_TITLES:
        location += f", under {EXPANDER_TITLES[section]}"
    return f"“{get_widget_label(option)}” ({location})"


def format_for_dashboard(source: object) -> str:
    """Return `source`, a string, template or exception, with each option named by its widget."""
    return Message(source).format_options(describe_widget)
