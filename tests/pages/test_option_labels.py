"""Messages name each option by the label and the page of its widget."""

import pytest

from mlcore.option_specs import Section
from mlcore.plan import OPTION_SPECS
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import OptionName
from pages.components.option_labels import PAGES_BY_SECTION, format_for_dashboard


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("target", "“Column to predict” (Question page)"),
        ("keep", "“Use as” (Question page)"),
        ("numeric", "“Use as” (Question page)"),
        ("delimiter", "“Between cells” (Data page)"),
        ("holdout", "“Share held out” (Train page, under Validation)"),
        ("features", "'features'"),  # It has no widget.
        ("out", "'out'"),  # It is no option of a plan.
    ],
)
def test_option_is_named_by_its_widget(option, expected):
    error = InputError(t"Set {OptionName(option)}.")
    assert format_for_dashboard(t"a.csv: {error}") == f"a.csv: Set {expected}."


def test_every_section_has_a_page():
    assert set(PAGES_BY_SECTION) == set(Section)


def test_user_text_that_looks_like_an_option_is_unchanged():
    assert format_for_dashboard("Column 'keep' is empty.") == "Column 'keep' is empty."


def test_finding_refers_to_page_control(members_session):
    assert "bring it back with “Use as” (Question page)" in members_session.text
    assert "'keep'" not in members_session.text


def test_read_error_refers_to_page_control(members_session):
    label = members_session.open("Data").get_widget("read_header").label
    assert f"“{label}” (Data page)" in members_session.set("read_header", 999).errors[0]


def test_job_error_refers_to_page_control(members_session):
    def raise_input_error():
        raise InputError(t"Lower {OptionName('folds')}.")

    members_session.workspace.submit_training(raise_input_error)
    assert members_session.wait_for_jobs().open("Train").errors == [
        f"Lower “{OPTION_SPECS['folds'].label}” (Train page, under Validation)."
    ]
